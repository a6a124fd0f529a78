#!/usr/bin/env bash
# Measures how well `fit`, `soak` and `diff` tell good from bad, for the manual. It takes about
# 15 minutes, and wants a machine with nothing else to do.
#
# Usage: ci/gates.sh [fit] [soak] [diff]     all three by default
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc jq
enter_scratch_with_unheap

exits_with() {
    local -i status=0
    "${@:2}" || status=$?
    ((status == $1))
}

# Usage: plant NAME [FLAG...]     Builds a plug-in over malloc, with a cost.
plant() {
    cc -O2 -Wall -Wextra -Werror -shared -fPIC -I "$root/allocators/backends/include" "${@:2}" \
        "$root/ci/costly.c" -o "$1.so"
}

gate_fit() {
    local trace backend
    local -i least
    for trace in "$root"/corpora/*.uht; do
        for backend in tlsf arena:heap=1GiB; do
            local -a fit=(unheap fit "$trace" -b "$backend")
            least=$("${fit[@]}" --json - | jq '.results[0].min_budget_bytes')
            judge "${trace##*/}, $backend: passes in $least" "${fit[@]}" --budget $least
            judge "${trace##*/}, $backend: fails in 5% less" \
                exits_with 1 "${fit[@]}" --budget $((least * 95 / 100))
        done
    done
}

gate_soak() {
    plant leaky -DLOSES_ONE_IN=500
    unheap soak churn -b plugin:leaky.so -b system -b mimalloc -b jemalloc -b arena -b tlsf \
        --time 1m --json soak.json || true
    judge "a loss of one block in 500 is growing" jq -e '.results[0].verdict == "growing"' soak.json
    judge "the built-in back ends are stable" jq -e 'all(.results[1:][]; .verdict == "stable" and .is_conclusive)' soak.json
}

gate_diff() {
    local -ra compare=(unheap compare "$root/corpora/minetest.uht" --json)
    local -i repeat
    "${compare[@]}" old.json >/dev/null
    for ((repeat = 1; repeat <= 20; repeat++)); do
        "${compare[@]}" new.json >/dev/null
        judge "repeat $repeat is no regression" unheap diff old.json new.json
    done
    local -ra of_plugin=(unheap compare churn -b plugin:mine.so --pass "time,memory" --json)
    local flag figure
    plant mine
    "${of_plugin[@]}" old.json >/dev/null
    for flag in "-DPADS_PERCENT=13 peak footprint" "-DREPEATS_CALLS time per call"; do
        figure=${flag#* }
        plant mine "${flag%% *}"
        "${of_plugin[@]}" new.json >/dev/null
        unheap diff old.json new.json --json diff.json | grep "Worse: $figure of" || true
        judge "more $figure is caught" \
            jq -e "any(.changes[]; .figure == \"$figure\" and .outcome == \"regression\")" diff.json
    done
}

declare -a gates=("$@")
((${#gates[@]})) || gates=(fit soak diff)
for gate in "${gates[@]}"; do "gate_$gate"; done
conclude
