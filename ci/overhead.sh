#!/usr/bin/env bash
# Measures what recording costs: the whole command's time, the finishing pass included, as a
# multiple of the game's own in the same round. It prints the median over the rounds, and judges
# nothing: run it on an idle machine.
# Usage: [ROUNDS=5] [GAMES=...] ci/overhead.sh FOLDER, as described in games.sh.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

install_packages heaptrack

# Minetest ends on a step of half a second, which would swamp its usual run of one.
export RADIUS=${RADIUS:-240}

# No game here makes 7 million calls a second, so a program is tuned to that rate.
cc -O2 -Wall -Werror -o treadmill "$root/ci/treadmill.c"

declare -ri work=$((100 * 2000000 / $(microseconds ./treadmill 14000000 100)))
echo "\"\$@\" $scratch/treadmill 14000000 $work" >treadmill.sh

# Usage: recording GAME [OPTION...]. Prints its microseconds and its calls.
recording() {
    local time
    time=$(microseconds record "$@")
    unheap stat "$1.uht" --json - | jq --argjson time "$time" '[$time, .allocations + .frees]'
}

printf '%s\t' game seconds 'M calls/s' --no-touch default '--stacks --no-touch'
echo 'heaptrack --raw'
for game in ${GAMES:-doom freeciv minetest openttd treadmill}; do
    for ((round = 0; round < ${ROUNDS:-5}; round++)); do
        microseconds play "$game"
        recording "$game" --no-touch
        recording "$game"
        recording "$game" --stacks --no-touch
        microseconds play "$game" heaptrack --raw -o "$scratch/$game.heaptrack"
    done >timings
    # OpenTTD pauses itself when it is slowed, so a recording with too few calls is left out.
    jq --slurp --raw-output --arg game "$game" '
        def median: sort | .[length / 2 | floor];
        (map(arrays[1]) | max) as $calls
        | map(if type == "array" then (if .[1] > 0.9 * $calls then .[0] else null end) else . end)
        | [range(0; length; 5) as $first | .[$first:$first + 5]] | (map(.[0]) | median) as $own
        | [$own / 1e6, $calls / $own, (range(1; 5) as $way | map((.[$way] | numbers) / .[0]) | median)]
        | [$game] + map((numbers | . * 100 | round / 100) // "paused") | @tsv' timings
done
