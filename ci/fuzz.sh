#!/usr/bin/env bash
# Usage: ci/fuzz.sh [SECONDS [TARGET...]]
# Builds the fuzz targets, and runs each from its seeds. With no argument it lints them too, and takes
# the quickest build and a brief run. With a time it optimises them, under AddressSanitizer if there is
# a nightly toolchain. New inputs go to fuzz/corpus, and those that fail to fuzz/artifacts.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

seconds=${1:-2}
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: ci/fuzz.sh [SECONDS [TARGET...]]" >&2
    exit 2
fi
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(basename -s .rs fuzz/fuzz_targets/*.rs)
for target in "${targets[@]}"; do
    if [[ ! -f fuzz/fuzz_targets/$target.rs ]]; then
        echo "There is no target $target; see fuzz/fuzz_targets." >&2
        exit 2
    fi
done

install_packages clang g++ make &
cargo fuzz --version >/dev/null 2>&1 ||
    CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --version 0.13.2 cargo-fuzz
wait $!
# cargo-fuzz has no --locked.
cargo fetch --quiet --locked --manifest-path fuzz/Cargo.toml

build=(fuzz build --target-dir fuzz/target)
built=fuzz/target/$(rustc --print host-tuple)/release
if (($# == 0)); then
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    # Clippy is the compiler of the targets themselves. A pass of its own would build all the C again.
    RUSTC_WORKSPACE_WRAPPER=clippy-driver RUSTFLAGS="-D warnings" \
        cargo "${build[@]}" --sanitizer none --dev --no-trace-compares
    built=${built/%release/debug}
elif cargo +nightly --version >/dev/null 2>&1; then
    cargo +nightly "${build[@]}"
    # A sanitizer's own malloc would take the place of the one under test.
    [[ " ${targets[*]} " != *" preload "* ]] || cargo +nightly "${build[@]}" --sanitizer none preload
else
    echo "Fuzzing without AddressSanitizer: there is no nightly toolchain." >&2
    cargo "${build[@]}" --sanitizer none
fi

if [[ -z ${UNHEAP_PLUGIN-} ]]; then
    export UNHEAP_PLUGIN=fuzz/target/plugin.so
    clang++ -O2 -shared -fPIC -fsanitize=fuzzer-no-link -o "$UNHEAP_PLUGIN" \
        -I allocators/backends/include allocators/backends/examples/plugin.cpp
fi

if [[ -z ${UNHEAP_PRELOAD-} && " ${targets[*]} " == *" preload "* ]]; then
    export UNHEAP_PRELOAD=$root/fuzz/target/sdk/lib/libunheap_malloc.so
    cargo run --quiet --locked -- sdk fuzz/target/sdk >/dev/null
fi

# Runs a target, and prints its totals or else its report.
fuzz() {
    local log=fuzz/artifacts/$1.log dictionary=fuzz/dictionaries/$1.dict seeds=corpora/fuzz/$1
    local -a options=(-max_total_time="$seconds" -max_len=4096 -entropic_scale_per_exec_time=1
        -timeout=60 -rss_limit_mb=2048 -malloc_limit_mb=256 -artifact_prefix="fuzz/artifacts/$1/")
    [[ ! -f $dictionary ]] || options+=(-dict="$dictionary")
    [[ -d $seeds ]] || seeds=corpora/fuzz/cases
    mkdir -p "fuzz/corpus/$1" "fuzz/artifacts/$1"
    if ! ASAN_OPTIONS=detect_odr_violation=0:${ASAN_OPTIONS-} \
        "$built/$1" "${options[@]}" "fuzz/corpus/$1" "$seeds" >"$log" 2>&1; then
        grep -av -e '^#[0-9]' -e NEW_FUNC "$log" | cut -c -400 | tail -n 150 >&2
        return 1
    fi
    awk -v target="$1" '$2 == "DONE" { print target ": " substr($1, 2) " runs, " $4 " edges"; done = 1 }
        END { exit !done }' "$log" >&2
}

for target in "${targets[@]}"; do
    judge "$target, fuzzed for $seconds s" fuzz "$target"
done
conclude
