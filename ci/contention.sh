#!/usr/bin/env bash
# Does a replay show what one lock costs two threads? Compares glibc with and without arena_max=1, live
# and replayed, for docs/method.md. It takes four minutes, and wants two idle cores.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc jq
enter_scratch_with_unheap
cc -O2 -Wall -Wextra -Werror -fno-builtin -pthread -o jobs "$root/ci/jobs.c"

for work in 0 1000; do
    for pattern in small trees paths; do
        # The machine changes from second to second, so live runs and replays take turns.
        for _ in 1 2 3; do
            unheap record -o jobs.uht -- ./jobs $pattern $work &>/dev/null
            live=$(for _ in 1 2 3; do
                echo "[$(./jobs $pattern $work), $(GLIBC_TUNABLES=glibc.malloc.arena_max=1 ./jobs $pattern $work)]"
            done | jq --slurp .)
            unheap compare jobs.uht -b system -b system:arena_max=1 --pass time --json - 2>/dev/null |
                jq --argjson live "$live" '{replay: [.results[].ns_per_op], $live}'
        done | jq --slurp '
            def median: sort | .[length / 2 | floor];
            def figure(of; $ratio; $ns): [map(.replay | of), map(.live[] | of)] | map(median) | {
                is_near: ((.[0] - .[1] | fabs) <= $ns or min > 0 and max / min <= $ratio),
                text: "\(.[0] | round) ns against \(.[1] | round) live"};
            {lock: figure(.[1] - .[0]; 1.5; 15), call: figure(.[0]; 1.25; 3)}' >row.json
        for figure in lock call; do
            # Live, the work cannot be told from the calls.
            [[ $figure == lock || $work == 0 ]] || continue
            judge "$pattern with work $work, a $figure: $(jq --raw-output ".$figure.text" row.json)" \
                jq --exit-status ".$figure.is_near" row.json
        done
    done
done
conclude
