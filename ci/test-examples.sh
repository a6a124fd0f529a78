#!/usr/bin/env bash
# Builds the engine examples in Rust, C and C++, records each, and checks what it reported.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages g++ jq
profile=dev
cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --example engine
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

judge "the Rust example" reports rust 64
judge "the C example" reports c 8
judge "the C example, as C++" reports c++ 8
conclude
