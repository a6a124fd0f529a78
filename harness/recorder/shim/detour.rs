//! Frame marks from a function that the user named. The recorder has worked out the code.

use core::arch::naked_asm;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::log::Log;
use crate::os::{call, system};
use crate::protocol::{Detour, PAGE, kind, marker};

/// Runs as the process starts, before any thread can be in the function.
pub(crate) fn install(detour: &Detour) -> Option<()> {
    const READ_WRITE: usize = 3;
    const READ_RUN: usize = 5;
    const PRIVATE_ANONYMOUS_IF_VACANT: usize = 0x2 | 0x20 | 0x10_0000;
    let [function, page] = [&detour.function, &detour.page].map(|at| at.load(Relaxed) as usize);
    if function == 0 {
        return Some(());
    }
    let patched = function / PAGE * PAGE;
    let patched_length = function + detour.jump.len() - patched;
    // SAFETY: the page is new, and the recorder moved the bytes that the jump replaces into it.
    unsafe {
        let mapped = [page, PAGE, READ_WRITE, PRIVATE_ANONYMOUS_IF_VACANT, usize::MAX, 0];
        system(call::MMAP, mapped).filter(|&at| at == page)?;
        copy(&detour.code, page);
        (page as *mut usize).write(mark_and_keep_arguments as *const () as usize);
        system(call::MPROTECT, [page, PAGE, READ_RUN])?;
        system(call::MPROTECT, [patched, patched_length, READ_WRITE | READ_RUN])?;
        copy(&detour.jump, function);
        system(call::MPROTECT, [patched, patched_length, READ_RUN]);
    }
    Some(())
}

/// # Safety
/// The bytes at `to` must be writable.
unsafe fn copy(bytes: &[AtomicU8], to: usize) {
    for (offset, byte) in bytes.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { ((to + offset) as *mut u8).write_volatile(byte.load(Relaxed)) };
    }
}

/// Keeps every register that a call may change, since a compiler that can see the named function
/// knows which of them it leaves alone.
#[unsafe(naked)]
unsafe extern "C" fn mark_and_keep_arguments() {
    naked_asm!(
        "push rbp", "mov rbp, rsp",
        ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11", "push \\r", ".endr",
        "sub rsp, 512", "and rsp, -16", "fxsave64 [rsp]",
        "call {mark}",
        "fxrstor64 [rsp]", "lea rsp, [rbp - 72]",
        ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax", "pop \\r", ".endr",
        "pop rbp", "ret",
        mark = sym mark,
    )
}

extern "C" fn mark() {
    if let Some(log) = Log::open().filter(|log| log.thread.ignoring.get() == 0) {
        log.note(kind::FRAME, [marker::SYMBOL, 0]);
    }
}
