#!/usr/bin/env bash
# Replays five publicly reported allocator pathologies, and checks the figures against those of C
# programs that did the same on Debian 12: glibc 2.36, mimalloc 2.0.9, jemalloc 5.3, tcmalloc 2.10,
# with two cores. Other versions and core counts rightly give other figures.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages jq libmimalloc2.0 libjemalloc2 libtcmalloc-minimal4
enter_scratch_with_unheap

declare -ra names=(glibc mimalloc jemalloc tcmalloc)
declare -ra backends=(-b system -b preload:libmimalloc.so.2 -b preload:libjemalloc.so.2
    -b preload:libtcmalloc_minimal.so.4)
# The C programs' figures leave out what an allocator holds at start-up, and unheap's do not.
declare -ra start_up_mib=(0 0 0 4)

# Knuth's MMIX generator, from which the C programs took their sizes.
declare -i state random
roll() {
    state=$((state * 6364136223846793005 + 1442695040888963407))
    random=$(((state >> 33) & 0x7fffffff))
}

# A large over-aligned buffer is cycled between small survivors.
memalign() {
    local -i n
    for ((n = 0; n < 300; n++)); do
        roll
        printf '0,alloc,buffer,4194304,256\n0,alloc,%d,%d,8\n0,free,buffer\n' $n $((32 + random % 1000))
    done
}

# A level is freed, and one later block survives.
unload() {
    local -i n
    for ((n = 0; n < 20000; n++)); do
        roll
        echo "0,alloc,$n,$((4096 + random % 16384)),8"
    done
    echo 0,alloc,survivor,20000,8
    seq -f 0,free,%.0f 0 19999
}

# Twelve threads each burst once, in turn, and then idle.
turns() {
    local thread
    for thread in {1..12}; do
        seq -f "$thread,alloc,%.0f,4000,8" 8000
        echo "$thread,alloc,survivor$thread,4000,8"
        seq -f "$thread,free,%.0f" 8000
    done
}

# An 8 MiB buffer is allocated, written and freed, over and over.
big8() {
    printf '0,alloc,buffer,8388608,8\n0,free,buffer\n%.0s' {1..300}
}

# Two million small blocks are freed in scattered order, and then comes one malloc.
consolidate() {
    seq -f 0,alloc,%.0f,48,8 0 1999999
    awk 'BEGIN { for (n = 0; n < 2e6; n++) printf "0,free,%d\n", n * 1000003 % 2e6 }'
    echo 0,alloc,last,4096,8
}

# Usage: replay PATTERN PASS
replay() {
    state=1
    { echo thread,op,id,size,align && "$1"; } >trace.csv
    unheap compare trace.csv "${backends[@]}" --pass "$2" --frames all --json - | jq .results >rows.json
}

# Usage: footprints PATTERN KEY MIB..., where each is a number or LOW-HIGH. Allows 10% or 6 MiB.
footprints() {
    local -ra wanted=("${@:3}")
    local index mib
    replay "$1" memory
    for index in "${!names[@]}"; do
        mib=$(jq ".[$index].$2 / 1048576 | round" rows.json)
        judge "$1, ${names[index]}: $2 is $mib MiB, against ${wanted[index]} + ${start_up_mib[index]}" \
            jq --null-input --exit-status "($mib - ${start_up_mib[index]}) as \$net
                | ${wanted[index]%-*} as \$low | ${wanted[index]#*-} as \$high
                | \$net >= ([\$low * 0.9, \$low - 6] | min) and \$net <= ([\$high * 1.1, \$high + 6] | max)"
    done
}

footprints memalign peak_footprint_bytes 136-172 4 4 5
footprints unload end_footprint_bytes 234 256 82 258
footprints turns peak_footprint_bytes 368 376 260 68

replay big8 memory
judge "big8: page faults are $(jq -c 'map(.page_faults)' rows.json), against 617000 for jemalloc alone" \
    jq --exit-status 'map(.page_faults) | (.[2] / 617000 - 1 | fabs) < 0.1 and (del(.[2]) | max) < 7000' rows.json

replay consolidate latency
judge "consolidate: slowest calls are $(jq -c 'map(.latency_ns.max)' rows.json) ns, glibc's being the last" \
    jq --exit-status '.[0].slowest_calls[0].event == 4000001
        and (map(.latency_ns.max) | .[0] > 100 * (.[1:] | max))' rows.json
conclude
