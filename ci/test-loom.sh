#!/usr/bin/env bash
# Lints the loom model of the heap's lock-free inbox, and runs it through every interleaving.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root/ci/loom"

cargo fmt --check
# Clippy is the compiler of the tests themselves, which saves a pass.
RUSTC_WORKSPACE_WRAPPER=clippy-driver RUSTFLAGS="-D warnings" cargo test --locked --target-dir "$root/target/loom"
