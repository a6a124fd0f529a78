#!/usr/bin/env bash
# What does the default comparison cost? Measures it against a bare loop over the same calls, and against
# a game of short threads, for docs/speed.md. It takes five minutes, and wants an idle machine.
# Usage: [GAMES=...] ci/comparison.sh FOLDER, as described in games.sh.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

# Over 10 million events each.
export TURNS=${TURNS:-110} TICKS=${TICKS:-8000}

for game in ${GAMES:-freeciv openttd}; do
    record "$game"
    loop=$(cd "$root" && cargo bench --quiet --locked --package unheap-replay --bench speed -- --loop "$scratch/$game.uht")
    took=$(microseconds unheap compare "$game.uht" --json result.json)
    about=$(jq --raw-output '.traces[0] | "\(.events) events, picks \(.recommendation.backend)"' result.json)
    judge "$game, $about: $((took / loop)) bare loops of $((loop / 1000)) ms" test $((took / loop)) -le 60
done

cc -O2 -Wall -Werror -o peak "$root/ci/peak.c"
for TICKS in 4000 40000; do
    record openttd
    ./peak peaks libc.so.6 unheap compare openttd.uht -b system --json result.json &>/dev/null
    echo "        $(jq '.traces[0].events' result.json) events take $(($(tail -1 peaks) >> 20)) MiB"
done
judge "ten times the length takes under 1.5 times the memory" jq --slurp --exit-status '.[1] < 1.5 * .[0]' peaks

cc -O2 -Wall -Wextra -Werror -fno-builtin -pthread -o jobs "$root/ci/jobs.c"
unheap record -o short.uht -- ./jobs short 0 2>/dev/null
played=$(for _ in 1 2 3; do microseconds ./jobs short 0; done | sort --numeric-sort | sed -n 2p)
took=$(microseconds unheap compare short.uht)
judge "20,000 short threads: $((took / played)) times the game's $((played / 1000)) ms" test $((took / played)) -le 30
conclude
