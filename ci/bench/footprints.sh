#!/usr/bin/env bash
# Clock and page writes
#
# A footprint depends on when an allocator's purge timers fire, and on when the game writes its
# pages. Each scene here is a small C program that depends on one of the two. The scene is recorded
# under glibc. Its peak anonymous RSS is then measured once live and once in a replay, on glibc and
# on Debian's mimalloc and jemalloc.
#
# | Scene | What the program does |
# |---|---|
# | `idle` | 2 threads each load 96 MiB and free it, with 11 s between them in which purge timers fire |
# | `streaming` | reserves the next level early, and fills it after the last level is freed |
# | `overlapping` | fills the next level just before the last level is freed |
# | `decommit` | gives a level's pages back with `madvise`, and fills another level |
# | `headers` | writes only the first byte of each 15,000-byte block |
#
# Usage: [SCENES='idle streaming overlapping decommit headers'] ci/bench/footprints.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev libmimalloc2.0 libjemalloc2

compile peak
cc -O1 -Wall -Werror -fno-builtin -pthread -DUNHEAP_ENABLE -DLEVEL_MIB=96 -I "$root/harness/record/include" \
    -o game "$root/harness/cli/tests/cli/programs/pages.c"

table Scene Allocator 'Live run, s:' 'Replay, s:' 'Live peak, MiB:' 'Replayed peak, MiB:' Target Met
for scene in ${SCENES:-idle streaming overlapping decommit headers}; do
    quietly unheap record -o game.uht -- ./game "$scene"
    for library in libc.so.6 libmimalloc.so.2 libjemalloc.so.2; do
        rm -f live
        played=$(microseconds ./peak live $library ./game "$scene")
        replayed=$(microseconds unheap compare game.uht -b "$(backend_of $library)" --pass memory --json replay.json)
        rows '[$peaks[0], .results[0].peak_footprint_bytes | mib] as [$live, $replay]
            | ["`\($scene)`", ($library | title), ($times[] / 1e6 | fixed(1)), ($live, $replay | fixed(1)),
                "within 5% + 2 MiB", ($replay - $live | fabs) <= 0.05 * $live + 2]' \
            --arg scene "$scene" --arg library $library --argjson times "[$played, $replayed]" \
            --slurpfile peaks live replay.json
    done
done

paragraph "Watching page writes costs most when a game allocates, fills and frees an 8 MiB buffer in each frame." \
    "These are the CPU times of such a game, as medians of 5 rounds."
table 'Alone, ms a frame:' 'Recorded, ms a frame:' Ratio: Target Met
for _ in {1..5}; do
    alone=$(./game scratch)
    recorded=$(unheap record -o game.uht -- ./game scratch 2>/dev/null)
    echo "{\"alone\": $alone, \"recorded\": $recorded}"
done | rows '(map(.recorded / .alone) | median) as $ratio
    | [(map(.alone), map(.recorded) | median | fixed(2)), ($ratio | fixed(2)), "2 or less", $ratio <= 2]' --slurp
finish
