#!/usr/bin/env bash
# Joins the results that one or more runs of ci/nightly.sh have left in a folder, as report.md,
# report.html, compare.csv and soak.xml.
#
# Usage: ci/nightly-merge.sh REPORTS
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

reports=$(realpath "${1:?name the folder of the results}")
enter_scratch_with_unheap
cd "$reports"
shopt -s nullglob
declare -a soaks=(soak-*.json) comparisons=(compare-*.json) forms=(--markdown report.md --html report.html)
((${#soaks[@]} == 0)) || forms+=(--junit soak.xml)
((${#comparisons[@]} == 0)) || forms+=(--csv compare.csv)
unheap report diff-*.json "${soaks[@]}" check-*.json fit-*.json "${comparisons[@]}" "${forms[@]}" >/dev/null
echo "The reports are in $reports."
