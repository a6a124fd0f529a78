#!/usr/bin/env bash
# Is a replay true to the game's clock, and to when it wrote its pages? Compares the peaks of small games,
# live and replayed, for docs/method.md. It takes three minutes, and wants an idle machine.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc jq libmimalloc2.0 libjemalloc2
enter_scratch_with_unheap
cc -O2 -Wall -Werror -o peak "$root/ci/peak.c"
cc -O1 -Wall -Werror -fno-builtin -pthread -DUNHEAP_ENABLE -DLEVEL_MIB=96 -I "$root/harness/record/include" \
    -o game "$root/harness/cli/tests/cli/programs/pages.c"

for scene in idle streaming overlapping decommit headers; do
    unheap record -o game.uht -- ./game $scene 2>/dev/null
    for library in libc.so.6 libmimalloc.so.2 libjemalloc.so.2; do
        rm -f live
        backend=preload:$library
        [[ $library != libc.so.6 ]] || backend=system
        played=$(microseconds ./peak live $library ./game $scene)
        replayed=$(microseconds unheap compare game.uht -b "$backend" --pass memory --json replay.json)
        jq --slurpfile live live --argjson time "$((100 * replayed / played))" '
            [.results[0].peak_footprint_bytes, $live[0]] | map(. / 1048576) as [$replay, $live]
            | {is_near: (($replay - $live | fabs) <= 0.05 * $live + 2),
               text: "\($replay | round) MiB against \($live | round) live, in \($time)% of the time"}' replay.json >row.json
        judge "$scene, $library: $(jq --raw-output .text row.json)" jq --exit-status .is_near row.json
    done
done

for _ in {1..5}; do
    echo "$(unheap record -o game.uht -- ./game scratch 2>/dev/null) $(./game scratch)"
done | awk '{ printf "%.2f\n", $1 / $2 }' | sort --numeric-sort | sed -n 3p >ratio
judge "recording a scratch buffer takes $(<ratio) times its CPU" jq --exit-status '. <= 2' ratio
conclude
