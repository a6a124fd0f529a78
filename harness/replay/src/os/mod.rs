//! Everything that is particular to Linux.

pub(crate) mod available;
pub(crate) mod clock;
pub(crate) mod file;
pub(crate) mod futex;
pub(crate) mod game_clock;
mod linked_mimalloc;
pub(crate) mod machine;
pub(crate) mod mapping;
pub(crate) mod process;
pub(crate) mod procfs;
pub(crate) mod thread;

pub(crate) use rustix::param::page_size as page_bytes;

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
