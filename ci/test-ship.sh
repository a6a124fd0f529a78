#!/usr/bin/env bash
# Follows "How to ship it" for each kind of back end, in C++ and in Rust. Then runs the game, and
# checks that the back end serves it and that its settings took effect.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages g++ cmake jq libjemalloc2
profile=dev
enter_scratch_with_unheap
printf 'op,id,size\nalloc,a,8\n' >trace.csv
declare -r fixtures=$root/ci/fixtures/ship

# Usage: recommend API BACKEND     Moves to a new game's folder.
recommend() {
    cd "$(mktemp -d -p "$scratch")"
    unheap compare ../trace.csv --api "$1" --pass memory -b null -b "$2" --json result.json >/dev/null
}

# Usage: lines PLACE
lines() {
    jq --raw-output --arg place "$1" '.traces[0].recommendation.ship[] | select(.place == $place).lines[]' result.json
}

# Usage: shows WORDS...     Starts the game as it was told to.
shows() {
    local words start
    start=$(lines environment)
    sh -c "${start:-./game}" &>output
    for words in "$@"; do
        grep -qF -- "$words" output || { echo "no \"$words\" in:" && tail output && return 1; } >&2
    done
}

# Usage: in_cpp BACKEND WORDS...
in_cpp() (
    recommend malloc "$1"
    sh -c "$(lines shell)"
    { lines c_source && lines cpp_source; } >added.cpp
    flags='-O1 -Wall -Wextra -Werror -fvisibility=hidden -std=c++17'
    [[ -z $(lines cpp_source) ]] || flags+=' -DHAS_FIXED_HEAP'
    cp "$fixtures/game.cpp" .
    printf '%s\n' 'cmake_minimum_required(VERSION 3.13)' 'project(game CXX)' 'add_executable(game game.cpp added.cpp)' \
        "$(lines cmake)" >CMakeLists.txt
    sh -c "c++ $flags game.cpp added.cpp -o game $(lines link)" && shows "${@:2}" && rm game &&
        cmake . "-DCMAKE_CXX_FLAGS=$flags" && cmake --build . && shows "${@:2}"
)

# Usage: in_rust BACKEND WORDS...     With this workspace's profile, the allocators are built already.
in_rust() (
    recommend rust "$1"
    mkdir src third_party
    ln -s "$root" third_party/unheap
    cp "$root/Cargo.lock" .
    { cat "$fixtures/game.rs" && lines rust_source; } >src/main.rs
    [[ $1 != tlsf* ]] || sed -i 's/^fn main() {/&\n    let (mut heap, half) = (new_heap(), std::alloc::Layout::new::<[u8; 4 << 20]>());\
    if heap.allocate(half).is_some() \&\& heap.allocate(half).is_none() { println!("the heap is full") }/' src/main.rs
    printf '%s\n' '[workspace]' 'exclude = ["third_party"]' '[package]' 'name = "game"' 'edition = "2024"' '[dependencies]' \
        "$(lines cargo)" "$(sed -n '/^\[profile.dev\]/,$p' "$root/Cargo.toml" | grep -v '^[a-z].*\.opt-level')" >Cargo.toml
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
    cargo build --quiet --offline --config "$root/.cargo/config.toml" &&
        mv "$CARGO_TARGET_DIR/debug/game" . && shows "${@:2}"
)

rustfmt --edition 2024 --config-path "$root" --check "$fixtures/game.rs"
clippy-driver --edition 2024 -D warnings --emit metadata "$fixtures/game.rs"
declare -r mimalloc=mimalloc:verbose=1,purge_delay=77 jemalloc=jemalloc:narenas=3,stats_print=true
for language in cpp rust; do
    other=another
    judge "$language: glibc's tunables" "in_$language" system:mmap_max=0 'no mapped blocks'
    [[ $language == rust ]] || other=libunheap_mimalloc
    judge "$language: mimalloc" "in_$language" "$mimalloc" "$other" "'purge_delay': 77"
    [[ $language == rust ]] || other=libunheap_jemalloc
    judge "$language: jemalloc" "in_$language" "$jemalloc" "$other" 'opt.narenas: 3'
    [[ $language == rust ]] || other=libunheap_malloc
    judge "$language: arena" "in_$language" arena "$other" 'huge pages'
    judge "$language: arena with small pages" "in_$language" arena:huge_pages=off "$other" 'small pages'
    judge "$language: a preloaded library" "in_$language" preload:libjemalloc.so.2,MALLOC_CONF=narenas:3,stats_print:true \
        'opt.narenas: 3'
done
judge "cpp: a fixed heap" in_cpp arena:heap=6MiB 'the heap is full'
judge "rust: a fixed heap" in_rust arena:heap=32MiB another 'the heap is full'
judge "rust: tlsf" in_rust tlsf:heap=6MiB 'the heap is full'
conclude
