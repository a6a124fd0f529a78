#!/usr/bin/env bash
# Allocators on real games
#
# One `unheap compare` replays the 4 recorded games in `corpora/`, and the `paths` and `spikes`
# workloads, on 7 allocators. Every table here comes from that one comparison. The winner changes
# with the game, so record your own.
#
# Times cover play, without loading and shutdown. `system` is glibc. The recordings declare no
# lifetimes, so `arena` serves them as a general heap. The 2 workloads declare lifetimes, which only
# `arena` can use. Doom makes so few calls that page faults decide its times.
#
# The lowest figure of each column is bold. `tlsf` is not thread-safe, so it gets all calls on one
# thread, and it cannot win on a trace with threads.
#
# Usage: [RUNS=9] [TRACES='doom freeciv minetest openttd paths spikes'] ci/bench/allocators.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq libtcmalloc-minimal4 libtbbmalloc2

declare -ri runs=${RUNS:-9}
declare -a traces=() columns
for name in ${TRACES:-doom freeciv minetest openttd paths spikes}; do
    if [[ -e $root/corpora/$name.uht ]]; then
        name+=.uht
        ln -s "$root/corpora/$name" .
    fi
    traces+=("$name")
done
allowing_findings unheap compare "${traces[@]}" --runs $runs --json result.json -b system -b mimalloc -b jemalloc \
    -b preload:libtcmalloc_minimal.so.4 -b preload:libtbbmalloc_proxy.so.2 -b arena -b tlsf >/dev/null

# For each trace, its results. `can_win` marks those that the verdict would rank.
query '.results as $results | .traces | map(. as $trace | .results = ($results | map(select(.trace == $trace.trace)
    | .can_win = (.status == "ok" and (.thread_safe or $trace.threads == 1)))))' result.json >traces.json
mapfile -t columns < <(query '.[].trace | title + ":"' traces.json)

paragraph "Runs of the time pass: $runs." \
    "Versions: $(query '.[0].results | map(.version | split("/") | last) | join(", ")' traces.json)."
table Trace Calls: Threads: 'Peak live, MiB:' 'Peak written, MiB:'
rows '.[] | [(.trace | title), (.allocations + .frees | whole), .threads,
    (.peak_live_bytes, .peak_touched_bytes | mib | three_digits)]' traces.json

paragraph '### Verdicts'
paragraph 'Each verdict is for a game that uses `system` now. A gain that is too small for a player to notice changes nothing.'
table Trace Verdict
rows '.[] | [(.trace | title), (.verdict[0] | gsub("(?<name>preload:[a-z_]+\\.so\\.[0-9])"; .name | title))]' traces.json

paragraph '### `arena` against the best of the others'
paragraph "Each cell is the figure of \`arena\` divided by the lowest figure of the others. Within 5% is a tie."
table Trace 'Time per call' 'With first writes' 'Peak footprint' 'Slowest call'
rows 'def against_best(figure):
        (.[] | select(.backend == "arena")) as $arena
        | (map(select(.can_win and .backend != "arena")) | min_by(figure)) as $best
        | if $arena.status != "ok" then $arena.status else ($arena | figure) / ($best | figure)
            | "\(if . < 0.95 then "win" elif . > 1.05 then "loss" else "tie" end): \(fixed(2))× \($best.backend | title)" end;
    .[] | [(.trace | title), (.results | against_best(.ns_per_op), against_best(.ns_per_op_touched),
        against_best(.peak_footprint_bytes), against_best(.latency_touched_ns.max))]' traces.json

# Usage: by_allocator HEADING TEXT FIGURE
by_allocator() {
    paragraph "### $1"
    paragraph "$2"
    table Allocator "${columns[@]}"
    rows "def figure: $3;"'
        map(.results | (map(select(.can_win) | figure) | min) as $lowest | map(.cell =
            if .status != "ok" then .status
            elif .can_win and figure == $lowest then "**\(figure | three_digits)**"
            else figure | three_digits end))
        | transpose[] | [(.[0].backend | title), .[].cell]' traces.json
}

by_allocator 'Time per call' 'Nanoseconds in the calls alone.' .ns_per_op
by_allocator 'Time per call, with first writes' \
    'Nanoseconds, with the page faults of the first write to each block. The verdict uses this time.' .ns_per_op_touched
by_allocator 'Peak footprint' 'MiB of anonymous RSS. Huge pages count in full.' '.peak_footprint_bytes | mib'
by_allocator 'Slowest call' "Microseconds, with the call's page faults, and with the machine's noise removed." \
    '.latency_touched_ns.max / 1000'

paragraph '### Out of memory'
paragraph "The share of a hard cap that the trace's own blocks fill, and the share that they fill again after all" \
    "are freed. \"Play stops\" means that the allocator then refused the trace's normal calls."
table Allocator "${columns[@]}"
rows 'map(.results) | transpose[] | [(.[0].backend | title), (.[].oom
    | if .outcome != "refused" then .outcome
      else "\(.delivered | percent), then \(.recovered | if . then percent else "-" end)"
        + if .can_play_on == false then "; play stops" else "" end end)]' traces.json
finish
