//! The real clocks, whatever `game_clock` shows to an allocator.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

pub(super) const NS_PER_SECOND: i64 = 1_000_000_000;

type ClockGettime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;

/// The C library's function, or null until it has been found.
static CLOCK_GETTIME: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Until this is called, each reading is a system call.
pub(crate) fn find_real() {
    // SAFETY: the name is a C string.
    CLOCK_GETTIME
        .store(unsafe { libc::dlsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr()) }, Relaxed);
}

/// # Safety
/// `time` must be writable.
#[inline]
pub(super) unsafe fn read_real(id: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    // SAFETY: the pointer is null or that function, and both calls write only `time`.
    unsafe {
        match std::mem::transmute::<*mut c_void, Option<ClockGettime>>(CLOCK_GETTIME.load(Relaxed))
        {
            Some(clock_gettime) => clock_gettime(id, time),
            None => libc::syscall(libc::SYS_clock_gettime, id, time) as c_int,
        }
    }
}

#[inline]
pub(super) fn real_ns(id: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { read_real(id, &raw mut time) };
    time.tv_sec * NS_PER_SECOND + time.tv_nsec
}

/// The monotonic clock, in nanoseconds.
#[inline]
pub(crate) fn now() -> u64 {
    real_ns(libc::CLOCK_MONOTONIC) as u64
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

/// Keeps the core busy for at least this long, and returns how long that was.
#[inline(never)]
pub(crate) fn spin(ns: u64) -> u64 {
    let start = now();
    while now() < start + ns {}
    // The loop's end is mispredicted, which must fall within the reading.
    now() - start
}

/// The timer's own cost. After a sleep its code and data are cold, so the first reading is no guide.
pub(crate) fn timer_ns() -> u64 {
    now();
    time(|| {}).1.min(time(|| {}).1)
}

/// The part of a pause that its own timer misses.
pub(crate) fn unseen_pause_ns(timer_ns: u64) -> f64 {
    const PAUSES: u64 = 32;
    let once = || {
        let (seen_ns, ns) = time(|| (0..PAUSES).map(|_| spin(1)).sum());
        ns.saturating_sub(timer_ns).saturating_sub(seen_ns)
    };
    once().min(once()) as f64 / PAUSES as f64
}

pub(crate) fn time_net<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let timer_ns = timer_ns();
    let (result, ns) = time(work);
    (result, ns.saturating_sub(timer_ns))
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
