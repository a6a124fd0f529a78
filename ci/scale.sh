#!/usr/bin/env bash
# Shows how each command's time and own memory grow with a trace. It judges nothing: run it on an
# idle machine.
# Usage: [COMMANDS='stat compare ...'] ci/scale.sh TRACE...     Files, from the shortest.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

declare -a traces=()
for trace in "${@:?usage: $0 TRACE...}"; do
    traces+=("$(realpath "$trace")")
done
install_packages jq
enter_scratch_with_unheap

declare -rA options=(
    [stat]='' [convert]='-o copy.uht' [advise]='' [fit]='-b system' [check]='-b system'
    [compare]='-b system --runs 1 --html report.html' [soak]='-b system --time 20s'
)

# Usage: run COMMAND TRACE     Leaves the peak resident KiB in `peak`. That of `time` would include
# the workers, which hold the game's own blocks.
run() {
    local -a arguments
    read -ra arguments <<<"${options[$1]-}"
    [[ $1 != diff ]] || arguments=("$2")
    unheap "$1" "$2" "${arguments[@]}" &
    local -ri process=$!
    while grep VmHWM "/proc/$process/status" >sample; do
        mv sample peak
        sleep 0.02
    done 2>/dev/null
    wait "$process" || (($? == 1))
}

printf '%s\t' command events 'live blocks' 'ns an event'
echo 'peak MiB'
for trace in "${traces[@]}"; do
    unheap stat "$trace" --json stat.json >/dev/null
    for command in ${COMMANDS:-stat convert diff compare fit advise check soak}; do
        time=$(microseconds run "$command" "$trace")
        read -r _ kib _ <peak
        jq --raw-output --arg command "$command" --argjson time "$time" --argjson kib "$kib" \
            '[$command, .events, .peak_live_blocks, ($time * 1000 / .events, $kib / 1024 | round)] | @tsv' stat.json
    done
done
