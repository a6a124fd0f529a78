//! The monotonic clock.

/// Nanoseconds.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Times some work that is too short to ignore the processor's reordering: unfenced, a fast call
/// would run in the shadow of the clock's own instructions, and seem to be free.
#[inline(always)]
pub(crate) fn time<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let start = now();
    fence();
    let result = work();
    fence();
    (result, now() - start)
}

/// Lets no later instruction begin until all earlier ones are done.
#[inline(always)]
fn fence() {
    // SAFETY: the instruction changes no state, and every such processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("lfence", options(nostack, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}
