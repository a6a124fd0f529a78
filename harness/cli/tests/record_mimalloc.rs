//! A Rust game with the `mimalloc` crate.
#![cfg(all(test, target_arch = "x86_64"))]

mod global_allocator;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
