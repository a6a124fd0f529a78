#!/usr/bin/env bash
# Hunts in each built-in allocator for a minute, for each goal and on three seeds, and prints the
# table of docs/hunt.md. Every figure is what `compare` measures afresh. It takes 25 minutes.
# Usage: ci/hunt.sh [FOLDER], where the traces and their reports are then kept.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

kept=${1:+$(mkdir -p "$1" && realpath "$1")}
install_packages jq
enter_scratch_with_unheap
cd "${kept:-.}"

declare -ra goals=(fragmentation latency) backends=(system mimalloc jemalloc arena) seeds=(1 2 3)
declare -rA passes=([fragmentation]=memory [latency]=latency)
declare -rA comparisons=([fragmentation]=1 [latency]=3)
declare -rA units=([fragmentation]=× [latency]=" ms")
# A row's figure, to two decimals.
declare -rA figures=(
    [fragmentation]='(.peak_footprint_bytes / .peak_live_bytes * 100 | round / 100)'
    [latency]='(.latency_ns.max / 1e4 | round / 100)'
)
mapfile -t workloads < <(unheap list | sed -n '/^Workloads/,$p' | awk '/^  [a-z]/ && $1 != "name" { print $1 }')

holds() {
    jq --null-input --exit-status "$1"
}

# Usage: worst GOAL BACKEND TRACE... A busy machine only adds to a stall, so the least of several counts.
worst() {
    for _ in $(seq "${comparisons[$1]}"); do
        unheap compare "${@:3}" -b "$2" --pass "${passes[$1]}" --frames all --json - |
            jq ".results | map(${figures[$1]}) | max"
    done | jq --slurp min
}

# Usage: hunt GOAL BACKEND SEED WORST_WORKLOAD. Adds a cell to `row`.
hunt() {
    local -r goal=$1 backend=$2 name=$1-$2-$3 began=$SECONDS
    local claimed measured
    unheap hunt -b "$backend" --for "$goal" --seed "$3" -o "$name.uht" --json "$name.json" >"$name.txt"
    judge "$name: took $((SECONDS - began)) s" holds "$SECONDS - $began <= 63"
    claimed=$(jq "${figures[$goal]}" "$name.json")
    measured=$(worst "$goal" "$backend" "$name.uht")
    row+=" $measured${units[$goal]} |"
    judge "$name: $measured (the hunt said $claimed) is worse than any workload's $4" holds "$measured > $4"
    [[ $goal == fragmentation ]] || return 0
    judge "$name: the two agree within 10%" holds "($measured / $claimed - 1 | fabs) < 0.1"
    judge "$name: 8 MiB or more is live" jq --exit-status '.peak_live_bytes >= 8388608' "$name.json"
    [[ $backend != system ]] || judge "$name: it is 10 times or more" holds "$measured >= 10"
}

table="| Goal | Back end | Worst workload |$(printf ' Seed %s |' "${seeds[@]}")"
table+=$'\n'"|---|---|--:|$(printf -- '--:|%.0s' "${seeds[@]}")"
for goal in "${goals[@]}"; do
    for backend in "${backends[@]}"; do
        usual=$(worst "$goal" "$backend" "${workloads[@]}")
        row="| $goal | \`$backend\` | $usual${units[$goal]} |"
        for seed in "${seeds[@]}"; do
            hunt "$goal" "$backend" "$seed" "$usual"
        done
        table+=$'\n'$row
    done
done
echo "$table"
conclude
