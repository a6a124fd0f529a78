#!/usr/bin/env bash
# Lints the HTML report's script, and tries reports of every kind in headless Chromium and Firefox.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages firefox-esr jq
install_browser_tools

cd "$root"
html=harness/report/src/render/html
prettier --print-width 100 --log-level warn --check "$html"/{scripts,styles} ci/fixtures/browser/*.js
eslint --config "$tools/eslint.config.js" "$html/scripts" ci/fixtures/browser/*.js
tsc --project "$tools"

profile=dev
enter_scratch_with_unheap

# For the commands whose findings do not matter here.
run() {
    unheap "$@" >/dev/null || (($? == 1))
}

# A hundred frames, of which frame 70 makes 1,500 allocations.
awk 'BEGIN {
    print "op,id,size"
    for (frame = 0; frame < 100; frame++) {
        for (n = 0; n < (frame == 70 ? 1500 : 10); n++) print "alloc," ++id "," 100 + n
        print "free," id ",\nframe,,"
    }
}' >game.csv
grep -v frame game.csv >frameless.csv
declare -ra quickly=(--runs 1 --pass 'time,latency,memory')

run compare game.csv -b system -b mimalloc -b arena "${quickly[@]}" --frame-budget 1ms --json saved.json
jq '.results[0].peak_footprint_bytes = 30 * 1048576 | .results[1].peak_footprint_bytes = 2 * 1073741824
    | .results[2].peak_footprint_bytes = 900 * 1024' saved.json >game.json
run report game.json --html game.html

jq '(.. | objects | (.trace, .backend) | strings) |= "</script><mark>\u202e\"'\''" + .' saved.json >hostile.json
run report hostile.json --html hostile.html

run compare "$root/corpora/doom.uht" -b system -b jemalloc "${quickly[@]}" --html corpus.html
run compare frameless.csv -b system -b tlsf:heap=64k -b null --pass memory --html sparse.html

run fit game.csv -b system -b tlsf --budget 1MiB --json fit.json
run soak game.csv -b system -b arena --time 1s --json soak.json
run diff saved.json game.json --json diff.json
run report diff.json soak.json fit.json saved.json --html nightly.html

run tune game.csv -b system -b arena --time 1s --html tuned.html
run confirm -b system -b arena --runs 3 --html live.html -- true

record_holders old.uht 5000 3001 2000
record_holders new.uht 5000 3001 9000
run compare new.uht -b system -b arena "${quickly[@]}" --html stacks.html
run top new.uht --json top.json --html top.html
run advise new.uht --top 4 --json advice.json --html advice.html
jq '.sites = [.sites[0] + {advice: "pool", pool: {capacity: 1, block_bytes: 64200, spill_rate: 0, is_shared: false}},
    .sites[0] + {advice: "inline", inline: {buffer_bytes: 9120, spill_rate: 0, escape_share: 0}}]' advice.json >sizes.json
run report sizes.json --html sizes.html
run diff old.uht new.uht --html change.html
jq '(.. | objects | (.function, .name, .title) | strings) |= "</script><mark>\u202e\"" + .' top.json >names.json
run report names.json --html names.html
run report top.json saved.json --html passing.html

# A spike that only the pale series has, 3 frames from a lower one in the other.
jq '.results[0] |= (.frame_time.series_ns = {first: 0, end: 1000, step: 1, highest: [range(1000) | if . == 503 then 9e4 else 1e3 end]}
    | .frame_time_touched.series_ns = (.frame_time.series_ns | .highest[500] = 8e5))' saved.json >pale.json
run report pale.json --html pale.html

node "$tools/run.js" chrome "$(command -v chromium)"
node "$tools/run.js" firefox "$(command -v firefox-esr)"
