#!/usr/bin/env bash
# From a recording to a live gain
#
# Each game is recorded once on glibc, and tuned for each goal. `unheap confirm` then runs the live game on
# glibc and on the pick. The predicted change is the replay's, and the live one is the mean over the rounds,
# with its 99.5% interval. CPU time covers the whole game and its launcher.
#
# A replay sees only the allocator's own time. The live game also gains or loses through its caches.
#
# Usage: [ROUNDS=30] [GAMES='freeciv openttd minetest godot'] [GOALS=speed] [TURNS=30] [TICKS=200] ci/bench/live.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq

declare -ri rounds=${ROUNDS:-30}
declare -ix TURNS=${TURNS:-30} TICKS=${TICKS:-200}
declare -a games
read -ra games <<<"${GAMES:-freeciv openttd minetest godot}"
install_games "${games[@]}"

for game in "${games[@]}"; do
    record "$game" --frame-interval 16ms
    for goal in ${GOALS:-speed}; do
        quietly unheap tune "$game.uht" --for "$goal" --json tuned.json
        quietly unheap confirm --from tuned.json -b system -b "$(query .recommendation.backend tuned.json)" \
            --runs $rounds --json live.json -- bash "$bench/games/$game.sh"
        jq --arg game "$game" '.game = $game' live.json
    done
done >results.json

table Game Goal 'Pick of `tune`' Rounds: 'Verdict of `confirm`'
rows '[(.game | title), .priority, "`\(.results[1].backend)`", .rounds,
    if .recommendation.is_change then "ship it" else "keep glibc" end]' results.json
table Game Goal Figure 'On glibc:' 'Predicted change:' 'Live change:' 'Its interval:' 'Live result'
rows 'def signed: (if . > 0 then "+" else "" end) + three_digits;
    def row_of($name; $now; $predicted; $change): [(.game | title), .priority, $name, ($now | three_digits),
        ($predicted, $change.share * $now | signed), ([$change.low, $change.high] | map(. * $now | signed) | join(" to ")),
        if $change.is_clear | not then "not clear" elif $change.share < 0 then "gain" else "**loss**" end];
    .results as [$glibc, $pick]
    | row_of("CPU time, ms"; $glibc.cpu_ns / 1e6; $pick.predicted.cpu_change_ns / 1e6; $pick.changes.cpu),
      row_of("peak, MiB"; $glibc.peak_footprint_bytes | mib; $pick.predicted.peak_change_bytes | mib; $pick.changes.peak)' results.json
finish
