#!/usr/bin/env bash
# Opens the exports of `unheap top` in Go's pprof and in speedscope. The tests give them to inferno.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

command -v go >/dev/null || install_packages golang-go
install_browser_tools
profile=dev
enter_scratch_with_unheap
record_holders game.uht 300 150 2000
unheap top game.uht --folded game.folded --pprof game.pb.gz >/dev/null

# Usage: pprof_shows PATTERN OPTION...
pprof_shows() {
    go tool pprof -top -nodefraction=0 "${@:2}" game.pb.gz >pprof.txt && grep -E "$1" pprof.txt
}

judge "pprof has the bytes at the peak" pprof_shows ' 3670016B .* load_textures$' -unit=B
judge "pprof has each line" pprof_shows ' 524288B .* load_textures .*holders.c:22$' -unit=B -lines
judge "pprof has the allocations" pprof_shows ' 2000 .* explode$' -alloc_objects
judge "pprof has the threads" pprof_shows 'accounting for 50,' -alloc_objects -tagfocus=thread=audio
for file in game.folded game.pb.gz; do
    judge "speedscope opens $file" node "$tools/speedscope.js" "$(command -v chromium)" $file load_textures '3,670,016|3.50 MB'
done
conclude
