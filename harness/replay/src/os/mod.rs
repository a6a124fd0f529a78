//! Everything that is particular to Linux.

pub(crate) mod available;
pub(crate) mod clock;
pub(crate) mod futex;
pub(crate) mod game_clock;
pub(crate) mod machine;
pub(crate) mod mapping;
pub(crate) mod process;
pub(crate) mod procfs;
pub(crate) mod thread;

use std::io;

/// Turns a system call's -1 into its error.
fn check(status: i32) -> io::Result<i32> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Gives the whole pages in a range back to the system, after which they read as zeros.
///
/// # Safety
/// The range must be the caller's own, and hold nothing that it needs.
pub(crate) unsafe fn discard(start: *mut u8, length: usize) {
    let skipped = start.align_offset(page_bytes());
    let pages = length.saturating_sub(skipped) / page_bytes() * page_bytes();
    // SAFETY: those pages lie within the range.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), pages, libc::MADV_DONTNEED) };
}

/// Starts to fetch what is at an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: it is only a hint, and every such processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    let _ = address;
}
