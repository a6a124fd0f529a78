#!/usr/bin/env bash
# False alarms and cost of confirm
#
# `unheap confirm` races glibc against itself, with its default settings. It should find no difference. One
# program marks frames, so that all 6 figures can raise a false alarm. The other is a real game.
#
# What `confirm` adds to a game is far below this machine's noise. So each cost is measured by itself, as
# the least time under `confirm` less the least time without it:
#
# - The start is that of OpenTTD, which only prints its help.
# - A frame's cost comes from a million empty frames.
# - The watcher is the CPU time of `unheap` itself, for each second that a game sleeps.
#
# Calls of `malloc` cost nothing, since nothing stands in their way.
#
# Usage: [TRIALS=20] [TICKS=50] ci/bench/confirming.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev hyperfine

declare -ri trials=${TRIALS:-20}
declare -ix TICKS=${TICKS:-50}
install_games openttd
compile frames

# Usage: against_itself NAME ARGUMENT...
against_itself() {
    local -i trial
    for ((trial = 0; trial < trials; trial++)); do
        unheap confirm -b system -b system --json - "${@:2}" 2>/dev/null
    done | rows 'count(.verdict[0] | contains("no difference")) as $same
        | [$name, "\($same) of \(length)", "19 in 20", $same >= length * 0.95]' --slurp --arg name "$1"
}

# Usage: added_ms COMMAND...
added_ms() {
    hyperfine --shell=none --runs 20 --export-json plain.json "$*" &>/dev/null
    unheap confirm -b system -b system -b system -b system --runs 5 --frame-symbol end_frame --json live.json -- "$@" &>/dev/null
    query '([.[1].results[].runs[].wall_ns] | min) / 1e6 - .[0].results[0].min * 1e3' --slurp plain.json live.json
}

# Usage: own_cpu_ms FRAMES     `confirm` runs the game twice.
own_cpu_ms() {
    local -r TIMEFORMAT='%3U %3S'
    { time unheap confirm -b system --runs 1 --frame-symbol end_frame --json live.json -- ./frames "$1" 0 16667 &>/dev/null; } 2>cpu
    query 'add * 1e3 - 2 * $live[0].results[0].cpu_ns / 1e6' --slurp --slurpfile live live.json cpu
}

table Program 'Said "no difference":' Target Met
against_itself 'a loop with frames' --frame-symbol end_frame -- ./frames 200 10000 0
against_itself OpenTTD -- bash "$bench/games/openttd.sh"

start_ms=$(added_ms /usr/games/openttd --help)
frame_ns=$(added_ms ./frames 1000000 0 0)
watcher_ms=$(jq --null-input "($(own_cpu_ms 600) - $(own_cpu_ms 1)) / 20")
table 'Start, ms:' 'Each frame, ns:' 'Watcher, ms in each second:' 'Share of a 10 s game at 60 Hz:' Target Met
rows '(($start + 600 * $frame / 1e6 + 10 * $watcher) / 100) as $percent
    | [($start, $frame, $watcher | three_digits), "\($percent | fixed(2))%", "under 1%", $percent < 1]' \
    --null-input --argjson start "$start_ms" --argjson frame "$frame_ns" --argjson watcher "$watcher_ms"
finish
