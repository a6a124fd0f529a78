#!/usr/bin/env bash
# The gate on unchanged and changed games
#
# Each game gets a folder with an `unheap.toml` and a baseline. `unheap gate` then runs it again and again, unchanged.
# The threaded example engine is also rebuilt with one more allocation in each frame, among 96.
#
# A game must do the same work in each run. OpenTTD does not, and so fails: it pauses itself when a thread is late.
#
# Usage: [GAMES='doom freeciv godot'] [TURNS=30] [RUNS=20] ci/bench/nightly.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start g++ jq

declare -ri runs=${RUNS:-20}
declare -ix TURNS=${TURNS:-30}
declare -a games
read -ra games <<<"${GAMES-doom freeciv godot}"
install_games "${games[@]}"

# Usage: count_runs NAME BUILD STATUS WORD     Counts the runs that end with this status, and have this word.
count_runs() {
    local -i right=0 run status
    for ((run = 0; run < runs; run++)); do
        status=0
        unheap gate &>log || status=$?
        if ((status == $3)) && grep -q "$4" unheap-reports/summary.md; then right+=1; else cat log >&2; fi
    done
    rows '[$name, $build, $runs, $right, "all", $right == $runs]' --null-input \
        --arg name "$1" --arg build "$2" --argjson runs "$runs" --argjson right "$right"
}

# Usage: build_engine SED_SCRIPT
build_engine() {
    sed "/UNHEAP_CAPTURE_NEW/d; $1" "$root/docs/guides/examples/engine.cpp" >engine.cpp
    c++ -O2 -g -pthread -DUNHEAP_ENABLE "-I$root/harness/record/include" engine.cpp -o engine
}

table Game Build Runs: 'Right verdicts:' Target Met
printf '%s\n' '[[scenario]]' 'name = "level"' 'command = ["./engine", "100"]' 'budget = "64MiB"' >unheap.toml
build_engine ''
quietly unheap gate --update
count_runs 'The example engine' unchanged 0 Pass
build_engine 's/^int main/void draw_label() { char *volatile text = new char[40]; delete[] text; }\n&/; s/arena.reset();/draw_label(); &/'
count_runs 'The example engine' 'one more site, which must be named' 1 draw_label

for game in "${games[@]}"; do
    # The launcher makes the game's namespace, in which the recorder must run too.
    jq --null-input --raw-output --arg launcher "$bench/games/$game.sh" --arg trace "$PWD/$game.uht" '"[[scenario]]",
        "name = \"level\"", "capture = \($trace | tojson)",
        "command = \(["bash", $launcher, "unheap", "record", "--stacks", "--output", $trace, "--"])"' >unheap.toml
    quietly unheap gate --update
    count_runs "$(query '$name | title' --null-input --arg name "$game")" unchanged 0 Pass
done
finish
