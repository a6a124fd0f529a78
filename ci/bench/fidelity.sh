#!/usr/bin/env bash
# Replay against live games
#
# Does a replay predict the memory that the live game uses? Each game is recorded under glibc, and
# the recording is replayed on 4 of Debian's allocators. Then the game itself runs several times
# under each allocator. The figure is the change in peak anonymous RSS from glibc.
#
# The error is how far the predicted change lies outside the range of the live changes, as a share
# of the game's peak under glibc.
#
# A recording is one run, and Minetest's threads make every run differ. So Minetest is recorded once
# for each live run, and the median prediction is judged. Record a threaded game more than once
# before you act on a small gap.
#
# Usage: [RUNS=5] [GAMES='doom freeciv minetest'] ci/bench/fidelity.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev libmimalloc2.0 libjemalloc2 libtcmalloc-minimal4 libtbbmalloc2

declare -ri runs=${RUNS:-5}
declare -ra libraries=(libmimalloc.so.2 libjemalloc.so.2 libtcmalloc_minimal.so.4 libtbbmalloc_proxy.so.2)
declare -a games
read -ra games <<<"${GAMES:-doom freeciv minetest}"
install_games "${games[@]}"
compile peak

paragraph "Live runs under each allocator: $runs."
table Game Allocator 'Peak under glibc, MiB:' 'Predicted change, MiB:' 'Live change, MiB:' \
    'Error of the worst recording:' Error: Target Met
for game in "${games[@]}"; do
    for ((run = 0; run < runs; run++)); do
        if ((run == 0)) || [[ $game == minetest ]]; then
            record "$game"
            unheap compare "$game.uht" -b system "${libraries[@]/#/--backend=preload:}" \
                --pass memory --json - >>"$game.json"
        fi
        for library in libc.so.6 "${libraries[@]}"; do
            play "$game" "$PWD/peak" "$PWD/$game.$library" "$library"
        done
    done
    for library in "${libraries[@]}"; do
        rows '[($live | min) - ($glibc | max), ($live | max) - ($glibc | min)] as [$low, $high]
            | def miss: [$low - ., . - $high, 0] | max / ($glibc | median) * 100;
            map(.results | (.[] | select(.backend == "preload:" + $library)).peak_footprint_bytes - .[0].peak_footprint_bytes)
            | [($game, $library | title), (($glibc | median), median | mib | fixed(1)), ([$low, $high] | span(mib | fixed(1))),
                ((map(miss) | max), (median | miss) | fixed(1) + "%"), "3% or less", (median | miss) <= 3]' \
            --slurp --arg game "$game" --arg library "$library" \
            --slurpfile glibc "$game.libc.so.6" --slurpfile live "$game.$library" "$game.json"
    done
done

paragraph "A replay covers only the heap. This table splits each process's memory, in the game's last recording."
table Game 'Process, MiB:' 'Explained by the trace:' 'Static data:' Stacks: 'Drivers and JITs:' Unexplained: Target Met
for game in "${games[@]}"; do
    unheap stat "$game.uht" --json - | rows '[(.trace | title),
        (.process_memory | .total_bytes as $total | ($total | mib | whole),
            (.heap_bytes, .static_bytes, .stack_bytes, .driver_and_jit_bytes, .unexplained_bytes | . / $total | percent)),
        "the trace is not partial", .is_partial == false]'
done
finish
