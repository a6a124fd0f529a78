#!/usr/bin/env bash
# Measures how well verdicts repeat on real games, for docs/verdict.md and docs/diff.md: 20 default
# comparisons of one recording, and diffs of 20 fresh recordings against it. It takes about 30
# minutes, and wants a machine with nothing else to do.
#
# Usage: [GAMES='freeciv openttd'] ci/verdicts.sh FOLDER     FOLDER needs godot-server.sh too.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

install_packages godot3-server
declare -ri repeats=20

allocations() {
    unheap stat "$1.uht" --json - | jq .allocations
}

# OpenTTD pauses itself if one of its threads is late, and then plays half as much. Such a run is
# another workload, so it is counted and made again.
record_whole() {
    record "$1" --stacks
    while (($(allocations "$1") < most * 9 / 10)); do
        paused+=1
        record "$1" --stacks
    done
}

for game in ${GAMES:-godot-server freeciv openttd}; do
    declare -i most paused=0 diffs=0
    most=$(for _ in 1 2 3 4; do record "$game" && allocations "$game"; done | sort --numeric-sort | tail -1)
    record_whole "$game"
    mv "$game.uht" first.uht
    for ((repeat = 0; repeat < repeats; repeat++)); do
        record_whole "$game"
        if unheap diff first.uht "$game.uht" >diff.txt; then diffs+=1; else cat diff.txt; fi
    done
    judge "$game: $diffs of $repeats diffs pass; $paused more runs paused" test $diffs -eq $repeats

    for ((repeat = 0; repeat < repeats; repeat++)); do
        unheap compare first.uht --json - | jq --raw-output '.traces[0].recommendation.backend'
    done | sort | uniq --count | sort --numeric-sort --reverse >picks
    read -r count backend <picks
    judge "$game: $count of $repeats comparisons pick $backend" test "$count" -ge $((repeats - 1))
done
conclude
