#!/usr/bin/env bash
# Harness accuracy
#
# These cases measure the harness itself, because their right answers are known.
#
# Usage: [REPEATS=3] ci/bench/calibrate.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev

declare -ri repeats=${REPEATS:-3}

paragraph "The \`null\` back end does no work and has no memory. Its figures are what the harness adds to every allocator's."
table Trace Calls: Threads: 'Time per call, ns:' 'Peak footprint, KiB:' 'Slowest call, ns:' 'With noise left in, ns:'
ln -s "$root/corpora/freeciv.uht" .
unheap compare freeciv.uht paths -b null --frames all --json - | rows '[.traces, .results] | transpose[]
    | [(.[0] | (.trace | title), (.allocations + .frees | whole), .threads), (.[1] | (.ns_per_op | fixed(1)),
        (.peak_footprint_bytes / 1024, .latency_ns.max, (.latency_runs_ns | map(.max) | max) | whole))]'

paragraph "A plug-in spins for 2 µs in each allocation, and half of the calls are frees." \
    "Its time per call should not depend on the number of threads that take turns to call it."
table Threads: 'Time per call, ns:' 'Against 1 thread:'
cc -shared -fPIC -O1 -DTHREAD_SAFE '-DON_ALLOC=spin(2000)' -o spin.so "$root/harness/cli/tests/cli/programs/plugin.c"
for threads in 1 8 64; do
    awk -v threads=$threads 'BEGIN { print "thread,op,id,size"
        for (n = 0; n < 50000; n++) { t = n % threads; print t ",alloc," t ",64\n" t ",free," t "," } }' >$threads.csv
done
unheap compare {1,8,64}.csv -b plugin:spin.so --pass time --runs 5 --frames all --json - | rows '.results
    | .[0].ns_per_op as $one | .[] | [(.trace | rtrimstr(".csv")), (.ns_per_op | whole), (.ns_per_op / $one | fixed(2)) + "×"]'

paragraph "An allocator is compared with itself, on 60 frames of \`paths\`. The verdict should be to change nothing."
table Allocator Comparisons: 'Verdicts to change:' Target Met
for backend in system mimalloc jemalloc arena; do
    for ((repeat = 0; repeat < repeats; repeat++)); do
        unheap compare paths:frames=60 -b $backend -b $backend --pass time,latency,memory --json -
    done | rows 'count(.traces[0].recommendation.is_change) as $changes
        | [.[0].results[0].backend, length, $changes, "none", $changes == 0]' --slurp
done
finish
