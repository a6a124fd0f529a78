#!/usr/bin/env bash
# Does a replay show what one lock costs two threads? Compares glibc with and without arena_max=1, live
# and replayed, for docs/method.md. It takes two minutes, and wants two idle cores.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc jq
enter_scratch_with_unheap
cc -O2 -Wall -Wextra -Werror -fno-builtin -pthread -o jobs "$root/ci/jobs.c"

for work in 0 1000; do
    for pattern in small trees paths; do
        for _ in {1..5}; do
            echo "[$(./jobs $pattern $work), $(GLIBC_TUNABLES=glibc.malloc.arena_max=1 ./jobs $pattern $work)]"
        done >live.json
        unheap record -o jobs.uht -- ./jobs $pattern $work &>/dev/null
        unheap compare jobs.uht -b system -b system:arena_max=1 --pass time --json - |
            jq --slurpfile live live.json '
            def median: sort | .[length / 2 | floor];
            def figure($ratio; $ns): {
                is_near: ((.[0] - .[1] | fabs) <= $ns or min > 0 and max / min <= $ratio),
                text: "\(.[0] | round) ns against \(.[1] | round) live"};
            [.results[].ns_per_op] as [$free, $locked]
            | {lock: ([$locked - $free, ($live | map(.[1] - .[0]) | median)] | figure(1.5; 15)),
               call: ([$free, ($live | map(.[0]) | median)] | figure(1.25; 3))}' >row.json
        for figure in lock call; do
            # Live, the work cannot be told from the calls.
            [[ $figure == lock || $work == 0 ]] || continue
            judge "$pattern with work $work, a $figure: $(jq --raw-output ".$figure.text" row.json)" \
                jq --exit-status ".$figure.is_near" row.json
        done
    done
done
conclude
