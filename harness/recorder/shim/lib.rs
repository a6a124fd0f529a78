//! The library that `unheap record` preloads into a game.
//!
//! `build.rs` compiles it alone, since whatever linked it would lose its `malloc`. It allocates
//! nothing, takes no lock of its own, leaves `errno` alone, and is no cancellation point.
#![no_std]

mod attach;
mod cfi;
mod detour;
mod engine;
mod log;
mod malloc;
mod module;
mod os;
#[path = "../src/pages.rs"]
mod pages;
mod present;
#[path = "../src/protocol.rs"]
mod protocol;
mod real;
mod report_kind;
mod stacks;
mod thread;
mod touch;
mod unwind;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    os::abort()
}
