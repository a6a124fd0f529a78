#!/usr/bin/env bash
# Live games on the heap
#
# Real games run with each allocator preloaded. Nothing is replayed. The allocators take turns, and each
# round begins with the next one. mimalloc is version 3, and jemalloc and tcmalloc are Debian's.
#
# CPU time is user plus system time, for the whole game. The machine's noise only adds to it, so the figure
# is the mean of the faster half of the runs. On a shared virtual machine, a ratio can still move by 10% from one
# run of this script to the next. The peak is the median of the process's peak anonymous RSS.
#
# Does a game do the same work on unheap? It is recorded on unheap and on glibc, and the counts of
# allocations are compared. OpenTTD pauses itself under the recorder. So each of its timed runs saves the
# game at the end, and each save on unheap should be the one that glibc gives most often.
#
# Usage: [ROUNDS=40] [GAMES='freeciv minetest openttd godot'] [TURNS=30] ci/bench/preloaded.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev libjemalloc2 libtcmalloc-minimal4

declare -ri rounds=${ROUNDS:-40}
export TURNS=${TURNS:-30}
declare -a games
read -ra games <<<"${GAMES:-freeciv minetest openttd godot}"
install_games "${games[@]}"
write_mallocs
compile peak
declare -ra libraries=(libc.so.6 "$PWD/libmimalloc.so.3" libjemalloc.so.2 libtcmalloc_minimal.so.4 "$PWD/libunheap_malloc.so")

# Usage: allocations GAME LIBRARY
allocations() {
    rm -f run.uht
    play "$1" "$scratch/bin/unheap" record --no-touch -o "$PWD/run.uht" -- env "LD_PRELOAD=$2"
    stat_of run.uht allocations
}

for game in "${games[@]}"; do
    for ((turn = 0; turn < rounds * ${#libraries[@]}; turn++)); do
        library=${libraries[(turn + turn / ${#libraries[@]}) % ${#libraries[@]}]}
        CHECKSUMS=$PWD/$game.${library##*/}.saves play "$game" "$PWD/peak" "$PWD/$game.${library##*/}" "$library"
    done
    for library in "${libraries[@]##*/}"; do
        query '{peak: median, cpu: ($cpu | sort | .[:(length + 1) / 2 | floor] | add / length)}' \
            --slurp --slurpfile cpu "$game.$library.cpu" "$game.$library"
    done | jq --slurp --arg game "$game" '{$game, results: .}'
done >games.json

paragraph "Rounds: $rounds. Each ratio is unheap's figure, divided by the lowest figure of the others."
table Game Figure glibc: mimalloc: jemalloc: tcmalloc: unheap: Ratio: Target Met
rows 'def row_of($name; figure; $most): (.results | map(figure)) as $figures | ($figures[-1] / ($figures[:-1] | min)) as $ratio
        | [(.game | title), $name, ($figures[] | three_digits), ($ratio | fixed(3)), "\($most) or less", $ratio <= $most];
    row_of("CPU time, ms"; .cpu / 1000; 1.03), row_of("peak, MiB"; .peak | mib; 1.08)' games.json
table Game 'Its work' Target Met
for game in "${games[@]}"; do
    if [[ -e $game.libc.so.6.saves ]]; then
        rows '($glibc | group_by(.) | max_by(length)[0]) as $usual | (map(select(. == $usual)) | length) as $same
            | [($game | title), "the same save as on glibc in \($same) of \(length) runs", "all", $same == length]' \
            --slurp --arg game "$game" --slurpfile glibc "$game.libc.so.6.saves" "$game.libunheap_malloc.so.saves"
    else
        for library in "${libraries[-1]}" libc.so.6; do allocations "$game" "$library"; done |
            rows '(.[0] / .[1]) as $ratio | [($game | title), "\($ratio | fixed(3))× the allocations on glibc", "within 1%",
                ($ratio - 1 | fabs) <= 0.01]' --slurp --arg game "$game"
    fi
done
finish
