//! The monotonic clock.

/// Nanoseconds. The kernel's reader waits for earlier instructions, so it needs no fence of ours.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// What a timer reads around nothing. It is the mean of the middle half, since the clock may step
/// too coarsely for a median.
pub(crate) fn timer_cost() -> u64 {
    const SAMPLES: usize = 512;
    let mut costs = [0; SAMPLES];
    for cost in &mut costs {
        let start = now();
        *cost = now() - start;
    }
    costs.sort_unstable();
    let middle = &costs[SAMPLES / 4..][..SAMPLES / 2];
    (middle.iter().sum::<u64>() + middle.len() as u64 / 2) / middle.len() as u64
}
