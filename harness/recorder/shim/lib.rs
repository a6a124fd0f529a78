//! The library that `unheap record` preloads into a game.
//!
//! `build.rs` compiles it alone, since whatever linked it would lose its `malloc`. It allocates
//! nothing, takes no lock of its own, leaves `errno` alone, and is no cancellation point. It exports
//! only the `malloc` family and the engine's way in. All else reaches it through detours.
//!
//! `unheap run` and `unheap confirm` preload it as built with `--cfg live`. That form has no `malloc`
//! family, so it costs the game's calls nothing. It tells who serves them, and times frames.
#![no_std]
#![cfg_attr(live, expect(dead_code, reason = "much is only for the `malloc` family"))]

mod allocator;
mod attach;
mod cfi;
mod detour;
mod dispatch;
mod engine_reports;
mod entry;
mod exec;
#[path = "../src/hook.rs"]
#[expect(dead_code, reason = "only the recorder makes hooks")]
mod hook;
mod log;
#[cfg(not(live))]
mod malloc;
mod module;
mod os;
#[path = "../src/pages.rs"]
mod pages;
mod present;
#[path = "../src/protocol.rs"]
#[expect(dead_code, reason = "the recorder uses the rest")]
mod protocol;
mod real;
mod report_kind;
mod reuse;
mod stacks;
mod thread;
mod touch;
mod unwind;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    os::abort()
}
