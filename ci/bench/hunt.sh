#!/usr/bin/env bash
# Worst cases found by hunt
#
# `unheap hunt` searches each built-in allocator for the trace that fragments it most, and for the
# trace that stalls it longest. `unheap compare` then measures each saved trace again, and measures
# the built-in workloads beside it. A hunt should find a case that is worse than every workload.
#
# Fragmentation here is peak footprint divided by peak live bytes. A stall is the slowest call, where
# each call counts with its least time in 3 runs, because a busy machine only adds to it.
#
# Each figure is a lower bound on the worst case, and so does not rank the allocators. Seeds can differ
# severalfold, and a longer hunt finds more.
#
# Usage: [HUNT_SECONDS=15] [SEEDS=1] [BACKENDS='system mimalloc jemalloc arena'] ci/bench/hunt.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq

declare -ri seconds=${HUNT_SECONDS:-15} seeds=${SEEDS:-1}
declare -rA passes=([fragmentation]=memory [latency]=latency)
declare -rA figures=([fragmentation]='.peak_footprint_bytes / .peak_live_bytes' [latency]='.latency_ns.max / 1e6')
declare -a workloads
mapfile -t workloads < <(unheap list | sed -n '/^Workloads/,$p' | awk '/^  [a-z]/ && $1 != "name" { print $1 }')

# Usage: worst GOAL BACKEND TRACE...
worst() {
    unheap compare "${@:3}" -b "$2" --pass "${passes[$1]}" --runs 1 --frames all --json - |
        query ".results | map(${figures[$1]}) | max"
}

# Usage: hunt GOAL FILTER
# The filter makes a row's last cells from the hunt's result, its `measured` figure and the workloads' `usual` one.
hunt() {
    local backend usual took measured
    local -i seed
    for backend in ${BACKENDS:-system mimalloc jemalloc arena}; do
        usual=$(worst "$1" "$backend" "${workloads[@]}")
        for ((seed = 1; seed <= seeds; seed++)); do
            took=$(microseconds unheap hunt -b "$backend" --for "$1" --seed $seed --time ${seconds}s -o worst.uht --json hunt.json)
            measured=$(worst "$1" "$backend" worst.uht)
            rows "(${figures[$1]}) as \$claimed | [.backend, .seed, (\$took / 1e6 | fixed(1)), (.events | whole)] + ($2)" \
                --argjson took "$took" --argjson usual "$usual" --argjson measured "$measured" hunt.json
        done
    done
}

paragraph "Seeds: $seeds, with $seconds s for each hunt."
paragraph 'Fragmentation. The trace must also reach 8 MiB live, and `compare` must agree with the hunt within 10%.'
table Allocator Seed: 'Hunt, s:' Events: 'Peak live, MiB:' 'Worst workload:' 'By `hunt`:' 'By `compare`:' Target Met
hunt fragmentation '(if .backend == "system" then [$usual, 10] | max else $usual end) as $target
    | [(.peak_live_bytes | mib | fixed(1)), ($usual, $claimed, $measured | fixed(2) + "×"), "over \($target | fixed(2))×",
        $measured > $target and ($measured / $claimed - 1 | fabs) < 0.1 and (.peak_live_bytes | mib) >= 8]'

paragraph Stalls.
table Allocator Seed: 'Hunt, s:' Events: 'Worst workload, ms:' 'By `hunt`, ms:' 'By `compare`, ms:' Target Met
hunt latency '[($usual, $claimed, $measured | fixed(2)), "over \($usual | fixed(2)) ms", $measured > $usual]'
finish
