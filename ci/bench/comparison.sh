#!/usr/bin/env bash
# Cost of a comparison
#
# How long does the default `unheap compare` take, and how much memory does it need? The default
# runs all 4 passes on 4 allocators.
#
# Machines differ, so the time is also given in bare loops. A bare loop makes the trace's calls to
# glibc from a decoded array, on one thread, and is the least that one replay could cost. Its time
# is the median of 11 runs, just before each comparison.
#
# The default makes few runs of a long trace. Its pick is checked against that of a comparison with
# `--runs 7`, which also makes 3 runs of the latency and memory passes.
#
# Usage: [REPEATS=3] [GAMES='freeciv openttd'] [TURNS=110] [TICKS=8000] [THREADS=20000] ci/bench/comparison.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev

# Over 10 million events each.
declare -ix TURNS=${TURNS:-110} TICKS=${TICKS:-8000}
declare -ri threads=${THREADS:-20000} repeats=${REPEATS:-3}
declare -a games
read -ra games <<<"${GAMES:-freeciv openttd}"
install_games "${games[@]}" openttd
compile peak
compile jobs

# Usage: record_openttd TICKS
# OpenTTD pauses itself when one of its threads is late. A whole run has over 2,000 events a tick.
record_openttd() {
    local -i try
    for ((try = 0; try < 5; try++)); do
        TICKS=$1 record openttd
        (($(stat_of openttd.uht events) < 2000 * $1)) || return 0
    done
    echo "OpenTTD paused in 5 runs in a row. Is the machine busy?" >&2
    false
}

paragraph "Freeciv runs $TURNS turns, and OpenTTD $TICKS ticks. The figures are medians of $repeats comparisons."
table Game Events: 'Comparison, s:' 'Bare loop, ms:' 'Comparison, in bare loops:' Picks 'Pick with 7 runs' Target Met
for game in "${games[@]}"; do
    if [[ $game == openttd ]]; then record_openttd "$TICKS"; else record "$game"; fi
    trace=$PWD/$game.uht
    for ((repeat = 0; repeat < repeats; repeat++)); do
        loop=$(cd "$root" && cargo bench --quiet --locked --package unheap-replay --bench speed -- --loop "$trace")
        took=$(microseconds unheap compare "$game.uht" --json result.json)
        query '{$took, $loop, pick: .traces[0].recommendation.backend}' \
            --argjson took "$took" --argjson loop "$loop" result.json
    done >default.json
    quietly unheap compare "$game.uht" --runs 7 --json thorough.json
    rows '.traces[0] | .recommendation.backend as $pick | ($runs | map(.took / .loop) | median) as $loops
        | [(.trace | title), (.events | whole), ($runs | map(.took / 1e6) | median | fixed(1)),
            ($runs | map(.loop / 1e3) | median | whole), ($runs | map(.took / .loop) | "\($loops | whole) (\(span(whole)))"),
            ($runs | map("`\(.pick)`") | unique | join(", ")), "`\($pick)`", "60 or fewer, and the same pick",
            ($loops <= 60 and all($runs[]; .pick == $pick))]' --slurpfile runs default.json thorough.json
done

paragraph "Memory should follow the live blocks, and not the length of the trace. This is the peak anonymous RSS of" \
    "\`unheap compare -b system\` itself, on OpenTTD. A replay's worker process also holds the game's blocks."
table Ticks: Events: 'Comparison, s:' 'Peak, MiB:' 'Against the shorter:' Target Met
for ticks in $((TICKS / 2)) $((TICKS * 5)); do
    record_openttd $ticks
    took=$(microseconds ./peak peaks libc.so.6 unheap compare openttd.uht -b system --json result.json)
    rows '($peaks | last / first) as $ratio
        | [($ticks, .traces[0].events | whole), ($took / 1e6, ($peaks | last | mib) | fixed(1))]
        + if $peaks | length == 1 then [null, null, null] else [($ratio | fixed(2)) + "×", "under 1.5×", $ratio < 1.5] end' \
        --argjson ticks $ticks --argjson took "$took" --slurpfile peaks peaks result.json
done

paragraph "A replay starts real threads, so many short threads are its worst case. In this program each thread makes" \
    "40 calls and ends. The program's time is the median of 3 runs before the comparison, and 3 after it."
table Threads: 'Program, s:' 'Comparison, s:' Ratio: Target Met
quietly unheap record -o short.uht -- ./jobs short $threads
for _ in 1 2 3; do microseconds ./jobs short $threads; done >played.json
took=$(microseconds unheap compare short.uht)
for _ in 1 2 3; do microseconds ./jobs short $threads; done >>played.json
rows 'median | [($threads | whole), (., $took | . / 1e6 | fixed(2)), ($took / . | fixed(1)), "30 or less", $took / . <= 30]' \
    --slurp --argjson threads $threads --argjson took "$took" played.json
finish
