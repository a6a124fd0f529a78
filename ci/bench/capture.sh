#!/usr/bin/env bash
# Cost of an in-game capture
#
# A program does nothing but allocate and free, with and without a capture to a file. The cost is the time that a
# capture adds to each call of one thread, in the best of 7 runs. All threads share one lock, so threads that
# allocate without a pause wait for each other.
#
# Usage: [CALLS=4000000] ci/bench/capture.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start g++ jq

declare -ri calls=${CALLS:-4000000}
build() { c++ -O2 -Wall -Wextra -Werror -pthread "-I$root/harness/record/include" "$bench/programs/capture.cpp" -o "$@"; }
build plain
build captured -DUNHEAP_CAPTURE_NEW
build stacks-1 -DUNHEAP_CAPTURE_NEW -DUNHEAP_CAPTURE_STACKS=1
build stacks-16 -DUNHEAP_CAPTURE_NEW -DUNHEAP_CAPTURE_STACKS=16
cargo new --quiet --vcs none rust
cp "$bench/programs/capture.rs" rust/src/main.rs
echo "unheap-record.path = '$root/harness/record'" >>rust/Cargo.toml
cargo build --quiet --release --manifest-path rust/Cargo.toml --target-dir built

# Usage: measure DESCRIPTION TARGET_NS PLAIN CAPTURED THREADS CALLS [KIND]
measure() {
    for _ in {1..7}; do
        echo "[$("$3" "${@:5}"), $(UNHEAP_CAPTURE_FILE=c.uhc "$4" "${@:5}")]"
    done >times.json
    rows '(transpose | map(min)) as [$plain, $captured] | [$name, $threads, ($plain, $captured - $plain, $bytes / $calls | three_digits)]
        + if $target > 0 then ["at most \($target)", $captured - $plain <= $target] else [null, null] end' \
        --slurp times.json --arg name "$1" --argjson target "$2" --argjson threads "$5" \
        --argjson bytes "$(stat --format %s c.uhc)" --argjson calls "$(unheap stat c.uhc --json - 2>/dev/null | jq '.allocations + .frees - (.allocators[0].allocations // 0)')"
}

table Calls Threads: 'With no capture, ns:' 'A capture adds, ns:' 'Bytes a call:' Target Met
measure 'C++ `new` and `delete`' 30 ./plain ./captured 1 "$calls" new
measure 'C++ `UNHEAP_ALLOC_IN`' 30 ./plain ./captured 1 "$calls" arena
measure 'Rust `Recorded`' 30 built/release/rust built/release/rust 1 "$calls"
measure 'C++ `new` and `delete`' 30 ./plain ./captured 2 "$calls" new
measure 'Rust `Recorded`' 30 built/release/rust built/release/rust 2 "$calls"
measure 'C++, with 1 return address' 0 ./plain ./stacks-1 1 "$calls" new
measure 'C++, with up to 16' 0 ./plain ./stacks-16 1 $((calls / 10)) new
finish
