#!/usr/bin/env bash
# The heap on live threads
#
# Does the heap gain from every thread? A C program runs with `libunheap_malloc.so` preloaded, and with
# mimalloc 3. The 2 take turns, and the ratio is the median over those rounds. A time is from the
# threads' start to their end, divided by all their calls, and includes page faults.
#
# | Pattern | What the threads do |
# |---|---|
# | `small` | replace blocks of 16 to 500 bytes among 200 |
# | `trees` | build and drop 50,000 blocks |
# | `search` | build a search tree of 50,000 random keys, and drop it in the order of its keys |
# | `paths` | grow vectors with `realloc`, and drop them |
# | `buffers` | replace buffers of 40 to 400 KiB among 16, and write the first byte of each |
# | `written` | the same, and write to every page |
# | `pairs` | half of them allocate, and each passes its blocks to another, which frees them |
# | `fan` | one allocates, and all the others free |
#
# Times on a few cores cannot show what would happen on many. So the last 3 columns count what threads
# share, for each 1,000 calls of a second lap. A shared lock is one that all threads use. A shard's lock
# belongs to one thread. A shared write is an atomic write that passes freed blocks to another thread.
#
# Usage: [ROUNDS=9] [THREADS='1 2 8'] ci/bench/threads.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev

declare -ri rounds=${ROUNDS:-9}
declare -rA millions=([small]=40 [trees]=16 [search]=1 [paths]=20 [buffers]=2 [written]=1 [pairs]=8 [fan]=8)
write_mallocs
compile threads -I sdk/include

table Pattern Threads: 'mimalloc, ns a call:' 'unheap, ns a call:' Ratio: 'Shared locks:' 'Shard locks:' \
    'Shared writes:' Target Met
for pattern in small trees search paths buffers written pairs fan; do
    for threads in ${THREADS:-1 2 8}; do
        for ((round = 0; round < rounds; round++)); do
            for library in libmimalloc.so.3 libunheap_malloc.so; do
                LD_PRELOAD=$PWD/$library ./threads $pattern "$threads" "${millions[$pattern]}000000"
            done | jq --slurp .
        done | rows '(map(.[1] / .[0]) | median) as $ratio | transpose | map(median)
            | ["`\($pattern)`", $threads, (.[0, 1] | three_digits), ($ratio | fixed(2)), (.[2:][] | three_digits),
                "1.1 or less", $ratio <= 1.1]' --slurp --arg pattern $pattern --arg threads "$threads"
    done
done
finish
