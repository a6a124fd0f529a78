//! Shows an allocator the time of the recording, so that its purge timers fire in a replay that runs
//! flat out. The program defines the C library's clock functions, and so gets every library's calls.
//!
//! The clock jumps to each recorded time. Between two of those it runs at its real rate, or an
//! allocator that waits for it would hang. It never goes back.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use super::clock::{self, NS_PER_SECOND};

/// Those that tell the time of day or since boot, and not the processor's.
const CLOCKS: [libc::clockid_t; 6] = [
    libc::CLOCK_REALTIME,
    libc::CLOCK_MONOTONIC,
    libc::CLOCK_MONOTONIC_RAW,
    libc::CLOCK_REALTIME_COARSE,
    libc::CLOCK_MONOTONIC_COARSE,
    libc::CLOCK_BOOTTIME,
];

/// What each clock read as the replay began, by its id, or 0 in the parent. All below count from then.
static ORIGINS_NS: [AtomicI64; 8] = [const { AtomicI64::new(0) }; 8];
/// 0 until the trace first tells the time.
static RECORDED_NS: AtomicI64 = AtomicI64::new(0);
static SHOWN_NS: AtomicI64 = AtomicI64::new(0);
/// From the real time to the shown one.
static OFFSET_NS: AtomicI64 = AtomicI64::new(0);
static IS_OFFSET_STALE: AtomicBool = AtomicBool::new(false);

pub(crate) fn begin() {
    for id in CLOCKS {
        ORIGINS_NS[id as usize].store(clock::real_ns(id), Relaxed);
    }
}

#[inline]
pub(crate) fn set(recorded_ms: u64) {
    let ns = (recorded_ms as i64).saturating_mul(1_000_000);
    RECORDED_NS.store(RECORDED_NS.load(Relaxed).max(ns), Relaxed);
    resume();
}

/// The real time since the clock was last read does not count.
#[inline]
pub(crate) fn resume() {
    IS_OFFSET_STALE.store(true, Relaxed);
}

/// This much real time has passed that does not count, even in a trace with no times.
pub(crate) fn leave_out(ns: u64) {
    OFFSET_NS.fetch_sub(ns as i64, Relaxed);
}

fn shown_ns(id: libc::clockid_t) -> Option<i64> {
    let origin_ns = ORIGINS_NS.get(usize::try_from(id).ok()?)?.load(Relaxed);
    let recorded_ns = RECORDED_NS.load(Relaxed);
    if origin_ns == 0 {
        return None;
    }
    let (real_ns, last_ns) = (clock::real_ns(id) - origin_ns, SHOWN_NS.load(Relaxed));
    if recorded_ns > 0 && IS_OFFSET_STALE.load(Relaxed) {
        OFFSET_NS.store(recorded_ns.max(last_ns) - real_ns, Relaxed);
        IS_OFFSET_STALE.store(false, Relaxed);
    }
    let shown_ns = last_ns.max(real_ns + OFFSET_NS.load(Relaxed));
    if shown_ns > last_ns {
        SHOWN_NS.fetch_max(shown_ns, Relaxed);
    }
    Some(origin_ns + shown_ns)
}

fn time_of_day_ns() -> i64 {
    shown_ns(libc::CLOCK_REALTIME).unwrap_or_else(|| clock::real_ns(libc::CLOCK_REALTIME))
}

/// # Safety
/// `time` must be writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    // SAFETY: as for the C library's function, `time` is writable.
    unsafe {
        let Some(ns) = shown_ns(id) else { return clock::read_real(id, time) };
        time.write(libc::timespec { tv_sec: ns / NS_PER_SECOND, tv_nsec: ns % NS_PER_SECOND });
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: Option<&mut libc::timeval>, _zone: *mut c_void) -> c_int {
    let ns = time_of_day_ns();
    if let Some(time) = time {
        *time = libc::timeval { tv_sec: ns / NS_PER_SECOND, tv_usec: ns % NS_PER_SECOND / 1000 };
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn time(copy: Option<&mut libc::time_t>) -> libc::time_t {
    let seconds = time_of_day_ns() / NS_PER_SECOND;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}
