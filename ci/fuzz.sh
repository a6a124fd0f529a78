#!/usr/bin/env bash
# Usage: ci/fuzz.sh [SECONDS [TARGET...]]
# Builds the fuzz targets, and runs each from its seeds. New inputs go to fuzz/corpus, where the next
# run finds them, and those that fail go to fuzz/artifacts.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

seconds=${1:-5}
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: ci/fuzz.sh [SECONDS [TARGET...]]" >&2
    exit 2
fi

install_packages g++
cargo fuzz --version >/dev/null 2>&1 ||
    cargo install --quiet --locked --debug --version 0.13.2 cargo-fuzz
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(cargo fuzz list)

toolchain=(+nightly) sanitizer=address
if ! cargo +nightly --version >/dev/null 2>&1; then
    echo "Fuzzing without AddressSanitizer: there is no nightly toolchain." >&2
    toolchain=() sanitizer=none
fi
# The `cc` crate would pass AddressSanitizer on to C, where it adds minutes to the build and sees
# nothing inside an allocator's blocks. The only C++ is libFuzzer, which must have no coverage either.
export CFLAGS="${CFLAGS-} -fno-sanitize=address -g0" CXXFLAGS="${CXXFLAGS-} -fno-sanitize=address -g0"
if command -v clang >/dev/null; then
    export CC=$root/ci/fuzz-cc.sh
fi
# cargo-fuzz has no --locked.
cargo fetch --quiet --locked --manifest-path fuzz/Cargo.toml
cargo "${toolchain[@]}" fuzz build --sanitizer "$sanitizer" --codegen-units 4 --target-dir fuzz/target
built=fuzz/target/$(rustc "${toolchain[@]}" --print host-tuple)/release

# Runs a target, and prints its totals or else its report.
fuzz() {
    local log=fuzz/artifacts/$1.log dictionary=fuzz/dictionaries/$1.dict
    local -a options=(-max_total_time="$seconds" -max_len=4096 -entropic_scale_per_exec_time=1
        -timeout=20 -rss_limit_mb=2048 -malloc_limit_mb=256 -artifact_prefix="fuzz/artifacts/$1/")
    [[ ! -f $dictionary ]] || options+=(-dict="$dictionary")
    mkdir -p "fuzz/corpus/$1" "fuzz/artifacts/$1"
    if ! ASAN_OPTIONS=detect_odr_violation=0:${ASAN_OPTIONS-} \
        "$built/$1" "${options[@]}" "fuzz/corpus/$1" "corpora/fuzz/$1" >"$log" 2>&1; then
        grep -v '^#[0-9]' "$log" | cut -c -400 | tail -n 100 >&2
        return 1
    fi
    awk -v target="$1" '$2 == "DONE" { print target ": " substr($1, 2) " runs, " $4 " edges"; done = 1 }
        END { exit !done }' "$log" >&2
}

for target in "${targets[@]}"; do
    judge "$target, fuzzed for $seconds s" fuzz "$target"
done
conclude
