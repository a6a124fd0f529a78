//! Finds where a game stood still, as in a debugger or a pause menu that draws no frames.

use super::totals::Snapshot;

/// A pause lasts this long, and this many times as long as the median slice.
const LEAST_MS: u32 = 1000;
const LEAST_RATIO: u32 = 10;
/// A slice with this many times the mean slice's calls was at work, however long it took.
const BUSY_RATIO: u64 = 4;

pub(super) struct Pause {
    /// The first and the last event of its slice.
    pub(super) events: [u64; 2],
    /// Beyond the median slice.
    pub(super) ms: u32,
}

pub(super) fn find(points: &[Snapshot]) -> Vec<Pause> {
    let ms = |slice: &[Snapshot]| slice[1].totals.time_ms.saturating_sub(slice[0].totals.time_ms);
    let calls = |slice: &[Snapshot]| slice[1].totals.calls() - slice[0].totals.calls();
    let mut times = Vec::from_iter(points.windows(2).map(ms));
    times.sort_unstable();
    let Some(&usual_ms) = times.get(times.len() / 2) else { return Vec::new() };
    let busy = BUSY_RATIO * points.windows(2).map(calls).sum::<u64>() / times.len() as u64;
    let least_ms = LEAST_MS.max(usual_ms.saturating_mul(LEAST_RATIO));
    let pauses = points.windows(2).filter(|slice| ms(slice) > least_ms && calls(slice) <= busy);
    let pause = |slice: &[Snapshot]| Pause {
        events: [slice[0].totals.events + 1, slice[1].totals.events],
        ms: ms(slice) - usual_ms,
    };
    pauses.map(pause).collect()
}
