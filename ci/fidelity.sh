#!/usr/bin/env bash
# Does a replay predict the live game? Records each game under glibc, and replays that
# against four other allocators. Then runs the game itself under each, several times.
#
# The error is how far the predicted difference from glibc in peak footprint lies outside the range
# of the live differences, as a share of the live peak under glibc.
# Minetest's threads make every run differ, and a recording is one run. So it is recorded as often as
# it is played, and the median prediction is judged. The worst one's error is shown beside it.
# Usage: [RUNS=5] [GAMES=...] ci/fidelity.sh FOLDER, as described in games.sh.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

install_packages libmimalloc2.0 libjemalloc2 libtcmalloc-minimal4 libtbbmalloc2
cc -O2 -Wall -Werror -o peak "$root/ci/peak.c"
declare -ra libraries=(libmimalloc.so.2 libjemalloc.so.2 libtcmalloc_minimal.so.4 libtbbmalloc_proxy.so.2)

for game in ${GAMES:-doom freeciv minetest}; do
    for ((run = 0; run < ${RUNS:-5}; run++)); do
        if ((run == 0)) || [[ $game == minetest ]]; then
            record "$game"
            unheap compare "$game.uht" -b system "${libraries[@]/#/--backend=preload:}" \
                --pass memory --json - >>"$game.json"
        fi
        for library in libc.so.6 "${libraries[@]}"; do
            play "$game" "$scratch/peak" "$scratch/$game.$library" "$library"
        done
    done
    for library in "${libraries[@]}"; do
        jq --slurp --arg backend "preload:$library" \
            --slurpfile glibc "$game.libc.so.6" --slurpfile live "$game.$library" '
            def median: sort | .[length / 2 | floor];
            def mib: . / 1048576 * 10 | round / 10;
            [($live | min) - ($glibc | max), ($live | max) - ($glibc | min)] as [$low, $high]
            | def miss: [$low - ., . - $high, 0] | max / ($glibc | median) * 1000 | round / 10;
            map(.results | (.[] | select(.backend == $backend)).peak_footprint_bytes - .[0].peak_footprint_bytes)
            | {error: (median | miss), text: ("\(median | mib) MiB against \($low | mib) to \($high | mib) live, "
                + "of \($glibc | median | mib): \(median | miss)%, at worst \(map(miss) | max)%")}
            ' "$game.json" >row.json
        judge "$game, $library: $(jq --raw-output .text row.json)" jq --exit-status '.error <= 3' row.json
    done
done
conclude
