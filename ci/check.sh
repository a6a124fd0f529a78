#!/usr/bin/env bash
# Everything that a change must pass: formatting, lints, types, docs, packaging and tests.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"
cd "$root"

install_packages gcc libc6-dev make shellcheck
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

set -x
shellcheck --external-sources .ci/run ci/*.sh ci/bench/*.sh ci/bench/games/*.sh fuzz/cc.sh
cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- -D warnings
# The shim is no Cargo target: a build script compiles it.
rustfmt --edition 2024 --check harness/recorder/shim/lib.rs
for form in recording live; do
    clippy-driver --edition 2024 --crate-type cdylib -Cpanic=abort --emit metadata --out-dir target/shim \
        --cfg "$form" -D warnings -D clippy::undocumented_unsafe_blocks harness/recorder/shim/lib.rs
done
cargo check --locked --workspace --all-targets
# An allocator's author builds the back ends without the C allocators.
cargo clippy --locked --package unheap-backends --all-targets -- -D warnings
cargo clippy --locked --package unheap-trace --no-default-features -- -D warnings
# A console may have neither std nor a global allocator.
cargo clippy --locked --package unheap-arenas --no-default-features --features alloc -- -D warnings
cargo clippy --locked --package unheap-arenas --no-default-features -- -D warnings
cargo build --locked --package unheap-arenas --no-default-features --target-dir target/no_std
rustfmt --edition 2024 --check ci/fixtures/no_std.rs
clippy-driver --edition 2024 --crate-type staticlib -Cpanic=abort -D warnings --out-dir target/no_std \
    -L target/no_std/debug/deps --extern unheap_arenas=target/no_std/debug/libunheap_arenas.rlib \
    ci/fixtures/no_std.rs
cargo clippy --locked --package unheap-c --features toolkit,malloc -- -D warnings
cargo clippy --locked --package unheap-c --no-default-features --features toolkit -- -D warnings -Cpanic=abort
RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps
# ci/test-install.sh also builds each package, which takes minutes.
cargo package --locked --workspace --exclude unheap-fuzz-subjects --allow-dirty --no-verify
ci/test-examples.sh
ci/test-sdk.sh
ci/test-malloc.sh
ci/test-ship.sh
ci/test-loom.sh
ci/test-advice.sh
ci/test-html.sh
ci/test-exports.sh
ci/test-asan.sh
cargo test
ci/fuzz.sh
