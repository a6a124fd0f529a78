#!/usr/bin/env bash
# Cost of recording
#
# How much longer does a game take under `unheap record`? Each ratio is the time of the whole command,
# with its finishing pass, divided by the game's own time in the same round. The figures are medians.
# heaptrack is there for comparison. Its raw mode takes call stacks and names their functions later,
# whereas `--stacks` names them at once.
#
# The treadmill is a program that only allocates and multiplies, tuned to about 7 million calls a
# second. At that rate the recorder uses most of a second core.
#
# Minetest's server ends on a step of 0.5 s, so its ratios move in steps. OpenTTD pauses itself when
# it is slowed, so a recording with under 90% of the allocations of the fullest is left out.
#
# Usage: [ROUNDS=3] [GAMES='freeciv minetest openttd treadmill'] [TURNS=10] [RADIUS=200] [TICKS=2000] ci/bench/overhead.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev heaptrack

declare -ri rounds=${ROUNDS:-3} calls=7000000
declare -ix TURNS=${TURNS:-10} RADIUS=${RADIUS:-200} TICKS=${TICKS:-2000}
declare -a games
read -ra games <<<"${GAMES:-freeciv minetest openttd treadmill}"
install_games "${games[@]}"

# Scales the work between calls so that they take 1 s.
compile treadmill
took=$(microseconds ./treadmill $calls 100)
echo "\"\$@\" $PWD/treadmill $calls $((100 * 1000000 / took))" >treadmill.sh

# Usage: measured WAY MICROSECONDS TRACE
measured() {
    unheap stat "$3" --json - 2>/dev/null | query '{$way, ratio: ($took / $alone), $alone, $bytes, events, allocations, frees}' \
        --arg way "$1" --argjson took "$2" --argjson alone "$alone" --argjson bytes "$(stat -c %s "$3")"
}

for game in "${games[@]}"; do
    for ((round = 0; round < rounds; round++)); do
        alone=$(microseconds play "$game")
        for way in '' --no-touch '--stacks --no-touch'; do
            read -ra options <<<"$way"
            took=$(microseconds record "$game" "${options[@]}")
            measured "$way" "$took" "$game.uht"
        done
        rm -f heaptrack.*
        took=$(microseconds play "$game" heaptrack --raw -o "$PWD/heaptrack")
        measured heaptrack "$took" heaptrack.*
    done | query '(map(select(.way != "heaptrack").allocations) | max * 0.9) as $least
        | {$game, runs: map(select(.allocations >= $least))}' --slurp --arg game "$game"
done >games.json

declare -r median_of='def median_of($way; figure; format):
    .runs | map(select(.way == $way) | figure) | if . == [] then "paused" else median | format end;'

paragraph "Rounds: $rounds. Freeciv runs $TURNS turns, Minetest a radius of $RADIUS, and OpenTTD $TICKS ticks."
table Game 'Alone, s:' 'Million calls a second:' Default: '`--no-touch`:' '`--stacks --no-touch`:' '`heaptrack --raw`:'
rows "$median_of"'[(.game | title), (.runs | map(.alone / 1e6), map((.allocations + .frees) / .alone) | median | fixed(2)),
    median_of("", "--no-touch", "--stacks --no-touch", "heaptrack"; .ratio; fixed(2) + "×")]' games.json

paragraph "The size of the traces, and a check of their counts. Minetest and OpenTTD differ a little from run to run."
table Game Allocations: 'Allocations by heaptrack:' 'Trace, KiB:' 'Bytes an event:' 'With `--stacks --no-touch`:'
rows "$median_of"'[(.game | title), median_of("", "heaptrack"; .allocations; whole), median_of(""; .bytes / 1024; whole),
    median_of("", "--stacks --no-touch"; .bytes / .events; fixed(2))]' games.json
finish
