#!/usr/bin/env bash
# top against heaptrack
#
# heaptrack records each game. `unheap top --direct` and `heaptrack_print` then rank the same file. A site agrees
# if it has the same name, and the same figure to the digits that heaptrack prints. Both take a module's
# unnamed code for one site. A time is the least of
# 10 runs, each with default options.
#
# Then a program with a steady heap is recorded with stacks, at one length and at 10 times that. `top` should
# need about the same memory for both.
#
# Usage: [GAMES='doom freeciv openttd'] [FILES=] [TURNS=30] [TICKS=200] ci/bench/top.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
declare -a games files
read -ra files <<<"${FILES-}"
((${#files[@]} == 0)) || mapfile -t files < <(realpath "${files[@]}")
start jq heaptrack zstd hyperfine time gcc libc6-dev

declare -ix TURNS=${TURNS:-30} TICKS=${TICKS:-200}
if ((${#files[@]} == 0)); then
    read -ra games <<<"${GAMES:-doom freeciv openttd}"
    install_games "${games[@]}"
    for game in "${games[@]}"; do
        play "$game" heaptrack --output "$PWD/$game"
        files+=("$game".*)
    done
fi

# Usage: agreeing FILE MEASURE OPTION...     Prints how many of heaptrack's first 10 sites `top` has too.
agreeing() {
    heaptrack_print --file "$1" --peak-limit 10 --sub-peak-limit 0 --print-temporary 0 "${@:3}" >theirs.txt
    unheap top "$1" --direct --by "$2" --json ours.json >/dev/null
    query 'def stem: sub("[(<].*"; "") | sub("^0x.*"; "unnamed");
        [$theirs | capture("\n(?<figure>[0-9.]+)(?<unit>[BKMG]?) (calls to|peak memory)[^\n]* from\n(?<name>[^\n]*)"; "g")] as $sites
        | (.sites | map({name: (if .function == (.module // "" | sub(".*/"; "")) then "unnamed" else .function | stem end),
             figure: (if $by == "peak" then .bytes else .allocations end)})) as $ours
        | [$sites | to_entries[] | .key as $rank | .value | (.figure | tonumber) as $figure
            | ({K: 1e3, M: 1e6, G: 1e9}[.unit] // 1) as $scale | (.name | stem) as $name
            | def is_close: (.figure / $scale - $figure | fabs) <= 0.0051;
            select(($ours[$rank] | is_close) and any($ours[]; .name == $name and is_close))]
        | length' --rawfile theirs theirs.txt --arg by "$2" ours.json
}

table File Allocations: 'Largest 10 that agree:' 'Busiest 10 that agree:' 'heaptrack_print, ms:' 'top, ms:' 'Times as fast:' Target Met
for file in "${files[@]}"; do
    largest=$(agreeing "$file" peak --print-allocators 0)
    busiest=$(agreeing "$file" allocations --print-peaks 0)
    hyperfine --shell=none --runs 10 --export-json times.json "heaptrack_print $file" "unheap top $file" &>/dev/null
    rows '(.results | map(.min * 1e3)) as [$theirs, $ours]
        | [$name, ($count | whole), $largest, $busiest, ($theirs, $ours, $theirs / $ours | three_digits), "all, and 2",
            $largest + $busiest == 20 and $theirs >= 2 * $ours]' times.json --arg name "$(basename "$file")" \
        --argjson count "$(stat_of "$file" allocations)" --argjson largest "$largest" --argjson busiest "$busiest"
done

compile frames -g
for frames in 3000 30000; do
    quietly unheap record --stacks --frame-symbol end_frame -o steady.uht -- ./frames $frames 400 0
    /usr/bin/time --format %M --output kib unheap top steady.uht >/dev/null
    echo "$(stat_of steady.uht events) $(<kib)"
done >memory.json
table Events: 'Peak RSS, MiB:' 'Events at 10 times the length:' 'Its peak RSS, MiB:' Ratio: Target Met
rows '[(.[0] | whole), (.[1] / 1024 | three_digits), (.[2] | whole), (.[3] / 1024, .[3] / .[1] | three_digits), "under 1.5", .[3] < 1.5 * .[1]]' \
    --slurp memory.json
finish
