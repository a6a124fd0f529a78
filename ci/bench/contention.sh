#!/usr/bin/env bash
# Contention
#
# Does a replay show what one lock costs 2 threads? A C program allocates on 2 threads at once. It
# runs under glibc as it is, and with `arena_max=1`, which makes both threads share one lock. The
# cost of the lock is the difference in time per call, measured live and in a replay.
#
# The `small` pattern replaces blocks of up to 500 bytes, `trees` builds and drops 50,000 blocks,
# and `paths` grows vectors with `realloc`. Work is the number of multiplications after each
# allocation. A live run cannot tell that work from the calls, so the time of a call is compared
# only where there is no work.
#
# On a virtual machine, the same call takes twice as long from one second to the next, and a cache
# line may take 5 times as long to reach the other core. So live runs and replays take turns. Each
# round has 1 run of the replay, with a live run before it and after it. Each recording serves
# 4 rounds. The figures are the means of the middle half of the runs. This needs 2 idle cores.
#
# Usage: [ROUNDS=12] [PATTERNS='small trees paths'] [WORK='0 1000'] ci/bench/contention.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq gcc libc6-dev

declare -ri rounds=${ROUNDS:-12}
compile jobs

# Usage: run_live PATTERN WORK
run_live() {
    local apart shared
    apart=$(./jobs "$@")
    shared=$(GLIBC_TUNABLES=glibc.malloc.arena_max=1 ./jobs "$@")
    echo "{\"apart\": $apart, \"shared\": $shared}"
}

paragraph "Rounds: $rounds."
table Pattern Work: Figure 'Live, ns a call:' 'Replayed, ns a call:' Target Met
for work in ${WORK:-0 1000}; do
    for pattern in ${PATTERNS:-small trees paths}; do
        for ((round = 0; round < rounds; round++)); do
            ((round % 4)) || quietly unheap record -o jobs.uht -- ./jobs "$pattern" "$work"
            run_live "$pattern" "$work" >live.json
            quietly unheap compare jobs.uht -b system -b system:arena_max=1 --pass time --runs 1 --json replay.json
            run_live "$pattern" "$work" >>live.json
            query '{$live, replay: (.results | {apart: .[0].ns_per_op, shared: .[1].ns_per_op})}' \
                --slurpfile live live.json replay.json
        done >rounds.json
        rows 'def compared($name; figure; $ratio; $ns): [map(.live[] | figure), map(.replay | figure) | middle_mean]
                | ["`\($pattern)`", $work, $name, (.[] | fixed(1)), "within \($ratio)× or \($ns) ns",
                    (max - min <= $ns or min > 0 and max / min <= $ratio)];
            compared("cost of the lock"; .shared - .apart; 1.5; 15),
            (select($work == 0) | compared("time of a call"; .apart; 1.25; 3))' \
            --slurp --arg pattern "$pattern" --argjson work "$work" rounds.json
    done
done
finish
