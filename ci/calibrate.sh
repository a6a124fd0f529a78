#!/usr/bin/env bash
# Measures the harness itself, on cases whose right answer is known, and prints the figures that
# docs/method.md gives. It is a benchmark and judges nothing: run it on an idle machine.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc jq
enter_scratch_with_unheap

echo "The null back end: calls, ns per call, peak footprint in bytes, de-noised and raw max in ns"
unheap compare "$root/corpora/freeciv.uht" paths -b null --frames all --json - | jq -r '
    [.traces, .results] | transpose[] | .[1] as $row | [(.[0] | .allocations + .frees),
    ($row | (.ns_per_op * 10 | round / 10), .peak_footprint_bytes, .latency_ns.max,
    (.latency_runs_ns | map(.max) | max))] | @tsv'

echo "A plug-in that spins 2 µs in each allocation: threads, ns per call, ratio to one thread"
cc -shared -fPIC -O1 -DTHREAD_SAFE '-DON_ALLOC=spin(2000)' -o spin.so "$root/harness/cli/tests/cli/programs/plugin.c"
for threads in 1 8 64; do
    awk -v threads=$threads 'BEGIN { print "thread,op,id,size"
        for (n = 0; n < 50000; n++) { t = n % threads; print t ",alloc," t ",64\n" t ",free," t "," } }' >$threads.csv
done
unheap compare {1,8,64}.csv -b plugin:spin.so --pass time --frames all --json - | jq -r '
    .results | .[0].ns_per_op as $one | .[]
    | [(.trace | rtrimstr(".csv")), (.ns_per_op | round), (.ns_per_op / $one * 100 | round / 100)] | @tsv'

echo "A back end against itself, 20 times: how often each verdict came"
for backend in system mimalloc jemalloc arena; do
    for _ in {1..5}; do
        unheap compare paths:frames=60 -b $backend -b $backend --pass time,latency,memory --json - |
            jq -r '.traces[0].recommendation | if .is_change then "change" else "keep" end'
    done
done | sort | uniq -c

echo "The default comparison, in seconds"
for trace in "$root/corpora/minetest.uht" paths; do
    SECONDS=0
    unheap compare "$trace" >/dev/null
    echo "$(basename "$trace") $SECONDS"
done
