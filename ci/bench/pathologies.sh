#!/usr/bin/env bash
# Known pathologies
#
# Does a replay show the ways in which allocators are known to go wrong? A C program makes 5 publicly
# reported patterns. Each pattern is recorded under glibc, and then measured both live and in a
# replay, on glibc and on 3 of Debian's allocators.
#
# | Pattern | What the program does |
# |---|---|
# | `aligned` | allocates and frees an over-aligned 4 MiB buffer, between small blocks that survive |
# | `unload` | frees a level of 20,000 blocks, while one later block survives |
# | `bursts` | 12 threads each allocate and free 32 MB in turn, and then idle |
# | `buffer` | allocates, fills and frees an 8 MiB buffer 300 times |
# | `consolidate` | frees 2 million small blocks in scattered order, and then calls `malloc` once |
#
# A replay lists only its 10 slowest calls. If the last call of `consolidate` is not among them, the
# 10th slowest stands in for it as an upper bound.
#
# Some peaks are chaotic: one small block that is allocated first can change them by half or more. So
# each live run starts 64 bytes further into its heap, and a target is a distance from the runs' range.
#
# Usage: [RUNS=3] ci/bench/pathologies.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev libmimalloc2.0 libjemalloc2 libtcmalloc-minimal4

declare -ri runs=${RUNS:-3}
declare -ra libraries=(libc.so.6 libmimalloc.so.2 libjemalloc.so.2 libtcmalloc_minimal.so.4)
compile peak
compile pathologies

# Usage: measure PATTERN PASS NAME FIGURE RATIO MARGIN UNIT
measure() {
    local library
    local -i run
    quietly unheap record -o pattern.uht -- ./pathologies "$1"
    for library in "${libraries[@]}"; do
        for ((run = 0; run < runs; run++)); do
            rm -f peak.json
            ./peak peak.json "$library" ./pathologies "$1" $((run * 64)) >run.json
            query '.peak_footprint_bytes = $peak[0]' --slurpfile peak peak.json run.json
        done >live.json
        # The static table of blocks is large, and can make the recorder suspect an allocator that it missed.
        unheap compare pattern.uht -b "$(backend_of "$library")" --pass "$2" --runs 1 --frames all --allow-partial --json - |
            rows "def figure: $4;"'(.results[0] | figure) as $replay | $live | map(figure)
                | def format: if $unit == "ms" then fixed(2) else whole end;
                ["`\($pattern)`", $name, ($library | title), span(format), ($replay | format),
                    "within \($ratio)× or \($margin | whole) \($unit)",
                    $replay >= ([min / $ratio, min - $margin] | min) and $replay <= ([max * $ratio, max + $margin] | max)]' \
                --slurpfile live live.json --arg library "$library" --arg pattern "$1" --arg name "$3" \
                --argjson ratio "$5" --argjson margin "$6" --arg unit "$7"
    done
}

paragraph "Live runs: $runs."
table Pattern Figure Allocator Live: Replayed: Target Met
measure aligned memory 'peak footprint, MiB' '.peak_footprint_bytes | mib' 1.1 6 MiB
measure unload memory 'last footprint, MiB' '.end_footprint_bytes | mib' 1.1 6 MiB
measure bursts memory 'peak footprint, MiB' '.peak_footprint_bytes | mib' 1.1 6 MiB
# The margin is 6 MiB of pages.
measure buffer memory 'page faults' .page_faults 1.1 1536 faults
measure consolidate latency 'the last call, ms' \
    '.slowest_calls | (map(select(.size == 4096))[0] // last).ns / 1e6' 2 1 ms
finish
