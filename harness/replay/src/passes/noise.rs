//! The machine's own stalls. A slow allocator spends longer in timed spans, and so meets more of
//! them: a fair floor must be measured for just as long, on as many threads.

use std::time::Duration;

use crate::os::clock;

const LONGEST: Duration = Duration::from_secs(3);

/// The slowest of the empty calls that fill `exposure_ns`, shared among some threads.
pub(super) fn slowest_empty_call(exposure_ns: u64, threads: u64) -> u64 {
    let each_ns = (exposure_ns / threads).min(LONGEST.as_nanos() as u64);
    let listen = || {
        let start = clock::now();
        let (mut last, mut slowest) = (start, 0);
        while last - start < each_ns {
            let now = clock::now();
            (last, slowest) = (now, (now - last).max(slowest));
        }
        slowest
    };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, listen).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = listen();
        others.into_iter().filter_map(|other| other.join().ok()).fold(own, u64::max)
    })
}
