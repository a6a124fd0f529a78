#!/usr/bin/env bash
# Measures the harness on real games, each figure as a ratio within interleaved rounds: the time pass
# against a bare loop, `stat` against heaptrack_print, and the size of a recording. It judges nothing:
# run it on an idle machine.
# Usage: [GAMES=...] ci/speed.sh FOLDER [TRACE...], as described in games.sh. Any traces are raced too.
declare -a traces=()
for trace in "${@:2}"; do
    traces+=("$(realpath "$trace")")
done
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

install_packages heaptrack libmimalloc2.0 libjemalloc2
# Long enough that no process's start-up counts.
export TURNS=${TURNS:-100} RADIUS=${RADIUS:-240}

for game in ${GAMES:-freeciv minetest openttd}; do
    record "$game"
    traces+=("$scratch/$game.uht")
    unheap stat "$game.uht" --json - | jq --raw-output --argjson bytes "$(stat -c %s "$game.uht")" \
        '"\(.trace): \(.events) events, \($bytes / .events * 100 | round / 100) bytes each"'

    play "$game" heaptrack -o "$scratch/$game.heaptrack"
    for _ in {1..9}; do
        microseconds heaptrack_print "$game".heaptrack.*
        microseconds unheap stat "$game".heaptrack.*
    done 2>/dev/null | jq --slurp --raw-output '
        [range(0; length; 2) as $round | .[$round] / .[$round + 1]] | sort[length / 2 | floor]
        | "  stat is \(. * 10 | round / 10) times as fast as heaptrack_print"'
done

cd "$root"
cargo bench --quiet --locked --package unheap-replay --bench speed -- \
    -b system -b preload:libmimalloc.so.2 -b preload:libjemalloc.so.2 "${traces[@]}"
