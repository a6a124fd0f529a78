#!/usr/bin/env bash
# Runs the arenas' tests under Miri, which finds undefined behaviour and data races. It needs
# `rustup toolchain install nightly --component miri,rust-src`. Arguments choose tests by name.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

# The pools expose their slots' provenance, proptest asks for the working folder, and the tests
# leak on purpose where a hook must live for ever.
export MIRIFLAGS="-Zmiri-permissive-provenance -Zmiri-disable-isolation -Zmiri-ignore-leaks ${MIRIFLAGS:-}"
cargo +nightly miri test --locked --package unheap-arenas --test suite --test global -- "$@"
