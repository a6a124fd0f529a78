#!/usr/bin/env bash
# Measures what recording costs: the whole command's time, the finishing pass included, as a
# multiple of the game's own in the same round. It prints the median over the rounds, and judges
# nothing: run it on an idle machine.
# Usage: [ROUNDS=5] [GAMES=...] ci/overhead.sh FOLDER, as described in games.sh.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

install_packages heaptrack

# No game here makes 7 million calls a second, so a program is tuned to that rate.
cc -O2 -Wall -Werror -o treadmill "$root/ci/treadmill.c"

# Usage: microseconds COMMAND...
microseconds() {
    local -ri start=${EPOCHREALTIME/[.,]/}
    "$@"
    echo $((${EPOCHREALTIME/[.,]/} - start))
}

declare -ri work=$((100 * 2000000 / $(microseconds ./treadmill 14000000 100)))
echo "\"\$@\" $scratch/treadmill 14000000 $work" >treadmill.sh

printf '%s\t' game seconds 'M calls/s' --no-touch default '--stacks --no-touch'
echo 'heaptrack --raw'
for game in ${GAMES:-doom freeciv minetest openttd treadmill}; do
    for ((round = 0; round < ${ROUNDS:-5}; round++)); do
        microseconds play "$game"
        microseconds record "$game" --no-touch
        microseconds record "$game"
        microseconds record "$game" --stacks --no-touch
        microseconds play "$game" heaptrack --raw -o "$scratch/$game.heaptrack"
    done >timings
    jq --slurp --raw-output --arg game "$game" --argjson stat "$(unheap stat "$game.uht" --json -)" '
        def median: sort | .[length / 2 | floor];
        [range(0; length; 5) as $first | .[$first:$first + 5]] | (map(.[0]) | median) as $own
        | [$own / 1e6, ($stat.allocations + $stat.frees) / $own, (range(1; 5) as $way | map(.[$way] / .[0]) | median)]
        | [$game] + map(. * 100 | round / 100) | @tsv' timings
done
