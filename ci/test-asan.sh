#!/usr/bin/env bash
# Runs the arenas' tests under AddressSanitizer, with those that check the poisoning. Nightly also
# checks that each program that must not compile fails with the error that it names.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

if ! cargo +nightly --version >/dev/null 2>&1; then
    echo "Skipped AddressSanitizer: there is no nightly toolchain." >&2
    exit 0
fi
declare -ra test=(cargo +nightly test --locked --package unheap-arenas --target-dir target/asan
    --target "$(rustc +nightly --print host-tuple)")
export RUSTFLAGS=-Zsanitizer=address RUSTDOCFLAGS=-Zsanitizer=address
# The tests ask for absurd sizes, and leak on purpose where a hook must live for ever.
export ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0
"${test[@]}" --test suite
"${test[@]}" --doc compile_fail
