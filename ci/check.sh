#!/usr/bin/env bash
# Everything that a change must pass: formatting, lints, types, docs, packaging and tests.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

install_packages gcc libc6-dev make shellcheck
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

set -x
shellcheck --external-sources .ci/run ci/*.sh
cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- -D warnings
cargo check --locked --workspace --all-targets
# An allocator's author builds the back ends without the C allocators.
cargo clippy --locked --package unheap-backends --all-targets -- -D warnings
RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps
cargo package --locked --workspace --allow-dirty
cargo test
