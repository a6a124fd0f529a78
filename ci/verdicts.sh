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

for game in ${GAMES:-godot-server freeciv openttd}; do
    record "$game" --stacks
    mv "$game.uht" first.uht
    declare -i passed=0
    for ((repeat = 0; repeat < repeats; repeat++)); do
        record "$game" --stacks
        if unheap diff first.uht "$game.uht" >/dev/null; then passed+=1; fi
    done
    judge "$game: $passed of $repeats diffs pass" test $passed -eq $repeats

    for ((repeat = 0; repeat < repeats; repeat++)); do
        unheap compare first.uht --json - | jq --raw-output '.traces[0].recommendation.backend'
    done | sort | uniq --count | sort --numeric-sort --reverse >picks
    read -r count backend <picks
    judge "$game: $count of $repeats comparisons pick $backend" test "$count" -ge $((repeats - 1))
done
conclude
