#!/usr/bin/env bash
# Tuning against first guesses
#
# Does `unheap tune` find settings as good as a well-informed guess, and does its pick hold? Each row is one
# `tune`, of the 4 usual back ends or of the guess's back end alone. A fresh `compare` then measures the first
# back end, the guess and the pick. Speed is nanoseconds for each call, with first writes. Memory is the peak
# in MiB, and stalls are the worst frame in milliseconds.
#
# The pick matches the guess if its figure is at most 5% higher. It holds if it is the first back end, or
# if another fresh `compare` of just those two recommends it.
#
# Usage: [TIME=2m] [RUNS=15] ci/bench/tuning.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq

declare -r time=${TIME:-2m} runs=${RUNS:-15}
ln -s "$root"/corpora/*.uht .

# Usage: try TRACE GOAL GUESS [BACKEND]
try() {
    local first=${4:-system} pick
    unheap tune "$1" --for "$2" --time "$time" ${4:+-b "$4"} --json tuned.json &>/dev/null
    pick=$(query .recommendation.backend tuned.json)
    local -ra fresh=(compare "$1" --for "$2" --pass 'time,latency,memory' -b "$first" -b "$pick")
    unheap "${fresh[@]}" ${3:+-b "$3"} --runs "$runs" --json figures.json &>/dev/null
    unheap "${fresh[@]}" --json verdict.json &>/dev/null
    rows '.[0] as $tuned | $tuned.recommendation.backend as $pick | .[2].traces[0].recommendation.backend as $fresh
        | .[1].results | map({speed: .ns_per_op_touched, memory: (.peak_footprint_bytes | mib),
            stalls: (.frame_time_touched.worst[0].ns / 1e6)}[$goal])
        | [($tuned.trace.trace | title), $goal, $searched, ($tuned.took_ns / 1e9 | whole), (.[0] | three_digits),
            if .[2] then "`\($guess)`", (.[2] | three_digits) else null, null end,
            "`\($pick)`", (.[1] | three_digits), if .[2] then .[1] <= .[2] * 1.05 else null end, $fresh == $pick]' \
        --slurp --arg goal "$2" --arg guess "$3" --arg searched "${4:-all}" tuned.json figures.json verdict.json
}

# Usage: try_both_ways TRACE GOAL GUESS
try_both_ways() {
    try "$@"
    try "$@" "${3%%:*}"
}

paragraph "Time for each tuning: $time. Runs of the time pass: $runs."
table Trace Goal Searched 'Took, s:' 'First back end:' Guess 'Its figure:' Pick 'Its figure:' Matches Holds
try_both_ways minetest.uht speed jemalloc:narenas=1,thp=always
try_both_ways freeciv.uht speed system:hugetlb=1,tcache_count=1000,mmap_threshold=32MiB,trim_threshold=256MiB
try_both_ways openttd.uht memory mimalloc:allow_thp=0
try doom.uht memory ''
try spikes stalls ''
finish
