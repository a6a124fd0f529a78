#!/usr/bin/env bash
# Gates
#
# Do `fit`, `soak` and `diff` pass what is good and fail what is bad? The bad cases are a budget that
# is too small, and plug-ins over glibc's `malloc` that have a planted fault.
#
# Usage: [GAMES='doom minetest'] [SOAK_TIME=1m] [REPEATS=3] ci/bench/gates.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev

declare -r soak_time=${SOAK_TIME:-1m}
declare -ri repeats=${REPEATS:-3}

# Usage: outcome COMMAND...
outcome() {
    local -ra words=(passes fails)
    local -i status=0
    "$@" >/dev/null || status=$?
    ((status <= 1))
    echo "${words[status]}"
}

# Usage: plant [FLAG...]     Builds the plug-in `costly`.
plant() {
    compile costly -shared -fPIC -I "$root/allocators/backends/include" "$@"
}

paragraph '`fit` finds the smallest fixed heap for games in `corpora/`. That budget should pass, and 5% less should fail.'
table Game Allocator 'Smallest heap, MiB:' 'In that heap' 'In 5% less' Target Met
for game in ${GAMES:-doom minetest}; do
    for backend in tlsf arena:heap=1GiB; do
        declare -a fit=(unheap fit "$root/corpora/$game.uht" -b "$backend")
        least=$("${fit[@]}" --json - | jq --exit-status '.results[0].min_budget_bytes')
        in_least=$(outcome "${fit[@]}" --budget "$least")
        in_less=$(outcome "${fit[@]}" --budget $((least * 95 / 100)))
        rows '[($game | title), $backend, ($least | mib | fixed(1)), $in_least, $in_less,
            "passes, then fails", $in_least == "passes" and $in_less == "fails"]' --null-input --arg game "$game" \
            --arg backend "${backend%:*}" --argjson least "$least" --arg in_least "$in_least" --arg in_less "$in_less"
    done
done

paragraph "\`soak churn --time $soak_time\` shares its time among a leaking plug-in and the built-in allocators."
table Allocator Laps: Verdict Target Met
plant -DLOSES_ONE_IN=500
allowing_findings unheap soak churn -b plugin:./costly -b system -b mimalloc -b jemalloc -b arena -b tlsf \
    --time "$soak_time" --json soak.json >/dev/null
rows '.results[] | (if .verdict == "stable" and (.is_conclusive | not) then "too short" else .verdict end) as $verdict
    | (if .backend | startswith("plugin:") then {name: "a plug-in that loses 1 freed block in 500", target: "growing"}
       else {name: .backend, target: "stable"} end) as {$name, $target}
    | [$name, .laps, $verdict, $target, $verdict == $target]' soak.json

paragraph '`diff` compares two saved results of `compare`.'
table Change Outcome Target Met
declare -ra of_game=(unheap compare "$root/corpora/minetest.uht" --json)
"${of_game[@]}" old.json >/dev/null
for ((repeat = 0; repeat < repeats; repeat++)); do
    "${of_game[@]}" new.json >/dev/null
    outcome unheap diff old.json new.json
done | rows '[inputs] | count(. == "passes") as $passes
    | ["none: Minetest is compared again", "passes \($passes) of \(length)", "all pass", $passes == length]' \
    --null-input --raw-input

declare -ra of_plugin=(unheap compare churn -b plugin:./costly --pass 'time,memory' --json)
plant
"${of_plugin[@]}" old.json >/dev/null

# Usage: regress CHANGE FLAG FIGURE
regress() {
    plant "$2"
    "${of_plugin[@]}" new.json >/dev/null
    allowing_findings unheap diff old.json new.json --json diff.json >/dev/null
    rows '.changes | map(select(.figure == $figure))[0]
        | [$change, "\(.outcome): \($figure) is \(.new / .old | fixed(2))× the old", "regression", .outcome == "regression"]' \
        --arg change "$1" --arg figure "$3" diff.json
}

regress 'a plug-in pads each block by 13%' -DPADS_PERCENT=13 'peak footprint'
regress 'a plug-in makes 3 spare allocations for each' -DREPEATS_CALLS 'time per call'
finish
