#!/usr/bin/env bash
# Measures the `arena` back end against the best of the others, as ratios within one comparison:
# on the recorded games, on any traces that are named, and on workloads with declared lifetimes.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

declare -a traces=("$root"/corpora/{freeciv,minetest,openttd}.uht)
for trace in "$@"; do
    traces+=("$(realpath "$trace")")
done
install_packages jq
enter_scratch_with_unheap

# shellcheck disable=SC2016 # The variables are jq's.
declare -r helpers='
    def two: . * 100 | round / 100;
    def of($name): .[] | select(.backend == $name);
    def against(figure; unit): (of("arena") | figure) as $own
        | (map(select(.backend | IN("arena", "null") | not)) | min_by(figure)) as $best
        | "\($own / unit | two) against \($best | figure / unit | two) for \($best.backend): \($own / ($best | figure) | two)x";
    .results | '

for trace in "${traces[@]}"; do
    basename "$trace"
    unheap compare "$trace" --frames all --pass time,memory --runs 25 --json - | jq --raw-output "$helpers"'
        "  ns per call    " + against(.ns_per_op; 1),
        "  with touches   " + against(.ns_per_op_touched; 1),
        "  peak MiB       " + against(.peak_footprint_bytes; 1048576)'
done

for workload in paths spikes; do
    echo "$workload"
    unheap compare "$workload" -b system -b mimalloc -b jemalloc -b tlsf -b arena -b null \
        --frames all --pass time,latency --runs 25 --json - | jq --raw-output "$helpers"'
        ([of("system", "arena", "null").ns_per_op] as [$system, $own, $null]
            | "  ns, less null  \($own - $null | two) against \($system - $null | two) for system: \(($system - $null) / ($own - $null) | two)x as fast"),
        "  slowest, us    " + against(.latency_ns.max; 1000)'
done
