#!/usr/bin/env bash
# Live games on the heap
#
# Real games run with each allocator preloaded. Nothing is replayed. The allocators take turns, and each
# round begins with the next one. mimalloc is version 3, and jemalloc and tcmalloc are Debian's.
#
# CPU time is user plus system time, for the whole game. The machine's noise only adds to it, so the figure
# is the mean of the faster half of the runs. The peak is the median of the process's peak anonymous RSS.
#
# To check that a game does the same work on unheap, it is also recorded on unheap and on glibc, and
# the counts of allocations are compared. OpenTTD pauses itself when it is slowed, so each count is the
# highest of 3 recordings.
#
# Usage: [ROUNDS=20] [GAMES='freeciv minetest openttd godot'] [TURNS=30] ci/bench/preloaded.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev libjemalloc2 libtcmalloc-minimal4

declare -ri rounds=${ROUNDS:-20}
export TURNS=${TURNS:-30}
declare -a games
read -ra games <<<"${GAMES:-freeciv minetest openttd godot}"
install_games "${games[@]}"
build_mallocs
compile peak
declare -ra libraries=(libc.so.6 "$PWD/libmimalloc.so.3" libjemalloc.so.2 libtcmalloc_minimal.so.4 "$PWD/libunheap_malloc.so")

# Usage: allocations GAME LIBRARY
allocations() {
    for _ in 1 2 3; do
        rm -f run.uht
        play "$1" "$scratch/bin/unheap" record --no-touch -o "$PWD/run.uht" -- env "LD_PRELOAD=$2"
        stat_of run.uht allocations
    done | jq --slurp max
}

for game in "${games[@]}"; do
    for ((turn = 0; turn < rounds * ${#libraries[@]}; turn++)); do
        library=${libraries[(turn + turn / ${#libraries[@]}) % ${#libraries[@]}]}
        play "$game" "$PWD/peak" "$PWD/$game.${library##*/}" "$library"
    done
    for library in "${libraries[@]##*/}"; do
        query '{peak: median, cpu: ($cpu | sort | .[:(length + 1) / 2 | floor] | add / length)}' \
            --slurp --slurpfile cpu "$game.$library.cpu" "$game.$library"
    done | jq --slurp --arg game "$game" --argjson glibc "$(allocations "$game" libc.so.6)" \
        --argjson ours "$(allocations "$game" "${libraries[-1]}")" '{$game, work: ($ours / $glibc), results: .}'
done >games.json

paragraph "Rounds: $rounds. Each ratio is unheap's figure, divided by the lowest figure of the others."
table Game Figure glibc: mimalloc: jemalloc: tcmalloc: unheap: Ratio: Target Met
rows 'def row_of($name; figure; $most): (.results | map(figure)) as $figures | ($figures[-1] / ($figures[:-1] | min)) as $ratio
        | [(.game | title), $name, ($figures[] | three_digits), ($ratio | fixed(3)), "\($most) or less", $ratio <= $most];
    row_of("CPU time, ms"; .cpu / 1000; 1.03), row_of("peak, MiB"; .peak | mib; 1.08)' games.json
table Game 'Allocations, against glibc:' Target Met
rows '[(.game | title), (.work | fixed(3)), "within 2%", (.work - 1 | fabs) <= 0.02]' games.json
finish
