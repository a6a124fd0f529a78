#!/usr/bin/env bash
# Builds the engine examples in Rust, C and C++, records each or has it capture itself, and checks what
# it reported.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages clang g++ jq
profile=dev
cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --example engine --example capture
enter_scratch_with_unheap
cp "$(dirname "$(command -v unheap)")/examples/engine" rust
declare -ra flags=(-O2 -Wall -Wextra -Wpedantic -Werror -DUNHEAP_ENABLE "-I$root/harness/record/include")
cc "${flags[@]}" -std=c99 "$root/harness/record/examples/engine.c" -o c
c++ "${flags[@]}" -x c++ "$root/harness/record/examples/engine.c" -o c++

# Usage: reports EXAMPLE ALIGN
reports() {
    "./$1" && unheap record -- "./$1" 2>/dev/null && unheap convert "$1.uht" -o "$1.csv" 2>/dev/null &&
        unheap stat "$1.uht" --json - | jq --exit-status '.frames == 60 and .warnings == []' &&
        (($(grep -c ",alloc,[0-9]*,64,$2,[0-9]*,particles," "$1.csv") == 60)) &&
        (($(grep -c ',scope_end,' "$1.csv") == 60)) && grep -q ',ui,' "$1.csv"
}

# Usage: captures COMPILER [FLAG...]     The example has 10 entities, 20 sprites and 66 paths' buffers a frame.
captures() {
    "$@" "${flags[@]}" -pthread "$root/docs/guides/examples/engine.cpp" -o engine && ./engine 30 &&
        unheap stat unheap.uhc --json - 2>/dev/null |
        jq --exit-status '[.allocations, .frees, .frames, .threads] == [30 * (2 * 10 + 20 + 66) + 3, .allocations, 30, 3]'
}

has_every_form_of_new() {
    c++ "${flags[@]}" -std=c++17 "$root/ci/fixtures/capture/forms.cpp" -o forms && ./forms &&
        unheap convert unheap.uhc -o forms.csv &&
        [[ $(grep -oP ',alloc,\d*,\K77,\d*' forms.csv | sort | uniq -c | xargs) == '6 77, 6 77,256' ]] &&
        unheap stat unheap.uhc --json - | jq --exit-status '.end_live_bytes == 0 and .warnings == []'
}

rust_captures() {
    local -r example=$(dirname "$(command -v unheap)")/examples/capture
    "$example" && unheap symbolise game.uhc --symbols "$example" -o named.uht 2>/dev/null &&
        unheap top named.uht --by allocations --json - 2>/dev/null |
        jq --exit-status '[.sites[:2][] | (.function | endswith("find_path")), .allocations] == [true, 560, true, 560]'
}

judge "a capture of C++11, with no exceptions" captures c++ -std=c++11 -fno-exceptions
judge "a capture with stacks, by clang" captures clang++ -std=c++20 -DUNHEAP_CAPTURE_STACKS=8
judge "a capture of every form of new" has_every_form_of_new
judge "a capture of Rust" rust_captures
judge "the Rust example" reports rust 64
judge "the C example" reports c 8
judge "the C example, as C++" reports c++ 8
conclude
