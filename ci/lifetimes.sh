#!/usr/bin/env bash
# An interpreted heaptrack file names only the class of a freed block: its size and stack. This
# measures the two possible guesses against the raw file of the same run, which names the block.
# Usage: ci/lifetimes.sh RAW [INTERPRETED]
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

raw=$(realpath "${1:?usage: $0 RAW [INTERPRETED]}") interpreted=${2:+$(realpath "$2")}
install_packages jq zstd
enter_scratch_with_unheap

# Writes the raw file again as CSV, freeing the youngest or the oldest block of each class, and
# counts how often that is the right one, among the frees that had a choice.
for rule in youngest oldest; do
    zstdcat --force "$raw" | awk -v rule=$rule '
        BEGIN { print "op,id,size" }
        $1 == "+" {
            class = $2 " " $3; class_at[$4] = class; id_at[$4] = NR
            queue[class, end[class]++] = NR; print "alloc," NR ",0x" $2
        }
        $1 == "-" && $2 in class_at {
            class = class_at[$2]; delete class_at[$2]
            has_choice = end[class] - start[class] > 1
            guess = rule == "youngest" ? queue[class, --end[class]] : queue[class, start[class]++]
            choices += has_choice; right += has_choice && guess == id_at[$2]; print "free," guess ","
        }
        END { printf "%s: right in %.0f%% of %d choices\n", rule, 100 * right / choices, choices > "/dev/stderr" }
    ' >$rule.csv
done

echo "Peak footprint against the raw file's, in percent, for system, mimalloc, jemalloc and arena"
unheap compare "$raw" youngest.csv oldest.csv ${interpreted:+"$interpreted"} --pass memory --runs 1 --no-huge-pages \
    --json - 2>/dev/null | jq --raw-output '
    .results | map(.peak_footprint_bytes) as $peaks | ["youngest", "oldest", "as imported"] | .[:($peaks | length) / 4 - 1] | to_entries[]
    | [.value, (range(4) as $backend | $peaks[4 * .key + 4 + $backend] / $peaks[$backend] * 1e4 - 1e4 | round / 100)] | @tsv'
