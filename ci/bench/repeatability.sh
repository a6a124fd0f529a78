#!/usr/bin/env bash
# Repeatability
#
# Does the same game get the same answer? Each game is recorded once, with call stacks. The default
# `unheap compare` then runs many times on that recording, and should pick the same allocator.
# The game is also recorded again many times, and `unheap diff` should find no regression from the
# first recording.
#
# OpenTTD pauses itself when one of its threads is late, and the run is then another workload. So its
# first recording is the fullest of 3. A later one with under 90% of those allocations is counted and
# made again, up to 8 times.
#
# Usage: [REPEATS=20] [GAMES='godot freeciv openttd'] [FRAMES=200] [TURNS=30] [TICKS=2000] ci/bench/repeatability.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq

declare -ri repeats=${REPEATS:-20} most_tries=8
# With fewer ticks, OpenTTD's loading is most of its allocations, and hides a pause.
declare -ix FRAMES=${FRAMES:-200} TURNS=${TURNS:-30} TICKS=${TICKS:-2000}
declare -i allocations tries most_allocations least_allocations paused passes
declare -a games
read -ra games <<<"${GAMES:-godot freeciv openttd}"
install_games "${games[@]}"

record_unpaused() {
    local -i try allocations
    for ((try = 0; try < most_tries; try++)); do
        record "$1" --stacks
        allocations=$(stat_of "$1.uht" allocations)
        ((allocations < least_allocations)) || return 0
        paused+=1
    done
    echo "$1 paused in $most_tries runs in a row, and the last is kept. Is the machine busy?" >&2
}

paragraph "Godot runs $FRAMES frames, Freeciv $TURNS turns and OpenTTD $TICKS ticks."
table Game Events: Command Outcome Target Met
for game in "${games[@]}"; do
    most_allocations=0 paused=0 passes=0 tries=1
    [[ $game != openttd ]] || tries=3
    for ((; tries > 0; tries--)); do
        record "$game" --stacks
        allocations=$(stat_of "$game.uht" allocations)
        if ((allocations > most_allocations)); then
            most_allocations=$allocations
            mv "$game.uht" first.uht
        fi
    done
    least_allocations=0
    [[ $game != openttd ]] || least_allocations=$((most_allocations * 9 / 10))
    events=$(stat_of first.uht events)

    for ((repeat = 0; repeat < repeats; repeat++)); do
        unheap compare first.uht --json - | jq .traces[0].recommendation.backend
    done >picks.json
    for ((repeat = 0; repeat < repeats; repeat++)); do
        record_unpaused "$game"
        if quietly unheap diff first.uht "$game.uht"; then passes+=1; fi
    done

    rows 'length as $repeats | ($repeats * 0.95 | ceil) as $least | (group_by(.) | sort_by(-length)) as $picks
        | [($game | title), ($events | whole)] + (
            ["`compare`", "picks " + ($picks | map("`\(.[0])` in \(length) of \($repeats)") | join(", ")),
                "the same pick in \($least)", ($picks[0] | length >= $least and .[0] != null)],
            ["`diff`", "passes \($passes) of \($repeats)" + if $paused > 0 then "; paused runs: \($paused)" else "" end,
                "all pass", $passes == $repeats])' \
        --slurp --arg game "$game" --argjson events "$events" --argjson passes $passes --argjson paused $paused picks.json
done
finish
