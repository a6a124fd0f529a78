#!/usr/bin/env bash
# Checks `unheap stat` on real logs, before and after conversion to .uht and .csv.
#
# Usage: ci/importers.sh FOLDER
# FOLDER holds the logs and EXPECTED.tsv, which has a header and then, for each log: its path,
# allocations, peak live bytes and live bytes at the end, with - for a figure that is not known.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

folder=$(realpath "${1:?usage: ci/importers.sh FOLDER}")
install_packages jq
enter_scratch_with_unheap

# Usage: matches TRACE ALLOCATIONS PEAK END
matches() {
    unheap stat "$1" --json - 2>/dev/null | jq --exit-status --args '
        [[.allocations, .peak_live_bytes, .end_live_bytes], $ARGS.positional]
        | transpose | all(.[1] == "-" or (.[0] | tostring) == .[1])' "${@:2}"
}

survives() {
    matches "$@" &&
        unheap convert "$1" -o copy.uht 2>/dev/null && matches copy.uht "${@:2}" &&
        unheap convert copy.uht -o copy.csv 2>/dev/null && matches copy.csv "${@:2}"
}

while IFS=$'\t' read -r log allocations peak end _; do
    judge "$log: $allocations, $peak, $end" survives "$folder/$log" "$allocations" "$peak" "$end"
done < <(tail -n +2 "$folder/EXPECTED.tsv")
conclude
