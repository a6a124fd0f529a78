//! The shortest fixed heap in which a trace completes.
//!
//! A longer heap is not always better: an allocator may choose other holes in it. So a bisection is
//! followed by a look at the lengths on both sides.

use unheap_replay::{Error, FailureKind, Interrupted, Replay};
use unheap_report::units;

const PAGE: u64 = 4096;
/// The bisection ends within one part in this many.
const PRECISION: u64 = 500;
/// No machine maps more.
const MOST_BYTES: u64 = 1 << 44;
const MOST_STEPS_UP: u64 = 100;
const PERCENTS_BELOW: [u64; 5] = [95, 96, 97, 98, 99];
const PERCENTS_ABOVE: [u64; 3] = [105, 102, 101];

pub(super) struct LeastHeap {
    pub(super) bytes: u64,
    /// A longer heap that was seen to fail.
    fails_in: Option<u64>,
}

impl LeastHeap {
    pub(super) fn caveat(&self) -> Option<String> {
        let longer = units::count(self.fails_in?);
        Some(format!("fails in a longer heap, of {longer} bytes, so leave it a margin."))
    }
}

pub(super) fn least_heap(
    replay: &Replay<'_>,
    peak_live_bytes: u64,
) -> Result<LeastHeap, Interrupted> {
    let mut ample = replay.traits().fixed_heap.map_or(0, |bytes| bytes as u64).max(peak_live_bytes);
    loop {
        match replay.with_heap(ample).complete() {
            Err(Interrupted::Failed(failure))
                if failure.kind == FailureKind::OutOfMemory && ample < MOST_BYTES / 2 =>
            {
                ample *= 2;
            }
            outcome => break outcome?,
        }
    }
    search(peak_live_bytes.saturating_sub(1), ample, |bytes| {
        match replay.with_heap(bytes).complete() {
            Ok(()) => Ok(true),
            Err(Interrupted::Failed(_) | Interrupted::Error(Error::Rejected { .. })) => Ok(false),
            Err(error) => Err(error),
        }
    })
}

/// `too_short` is known to fail, and so is any less. `ample` is known to pass.
fn search<E>(
    too_short: u64,
    ample: u64,
    mut passes: impl FnMut(u64) -> Result<bool, E>,
) -> Result<LeastHeap, E> {
    let mut least = ample;
    'descent: loop {
        let mut failed = too_short;
        while least - failed > (least / PRECISION).max(2 * PAGE) {
            // Most heaps need little more than the live bytes.
            let middle = failed.midpoint(least).min(failed + failed / 4 + 16 * PAGE) / PAGE * PAGE;
            *(if passes(middle)? { &mut least } else { &mut failed }) = middle;
        }
        for shorter in PERCENTS_BELOW.map(|percent| least * percent / 100) {
            if shorter > too_short && passes(shorter)? {
                least = shorter;
                continue 'descent;
            }
        }
        break;
    }
    let least = passing_as_shown(least, &mut passes)?;
    for longer in PERCENTS_ABOVE.map(|percent| least * percent / 100) {
        if !passes(longer)? {
            return Ok(LeastHeap { bytes: least, fails_in: Some(longer) });
        }
    }
    Ok(LeastHeap { bytes: least, fails_in: None })
}

/// A report rounds the length up, and a user will type that figure, so it must pass too.
fn passing_as_shown<E>(
    least: u64,
    mut passes: impl FnMut(u64) -> Result<bool, E>,
) -> Result<u64, E> {
    let step = (least / PRECISION).next_multiple_of(PAGE).max(PAGE);
    for bytes in (0..MOST_STEPS_UP).map(|steps| least + steps * step) {
        // A longer length must keep what is known of `least`: it passes, and 5% less does not.
        if passes(as_shown(bytes))?
            && (bytes == least || passes(bytes)? && !passes(bytes * PERCENTS_BELOW[0] / 100)?)
        {
            return Ok(bytes);
        }
    }
    Ok(least)
}

fn as_shown(bytes: u64) -> u64 {
    unheap_backends::parse_size(&units::capacity(bytes)).unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn least(too_short: u64, passes: impl Fn(u64) -> bool) -> LeastHeap {
        search(too_short, 1 << 36, |bytes| Ok::<_, ()>(passes(bytes))).unwrap()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_least_passes_and_5_percent_less_fails(log2 in 4..32_u32, stripe in 1..4_000_000_u64) {
            let (live, safe) = (1_u64 << log2, 3 << log2);
            let passes = |bytes: u64| bytes >= safe || bytes > live && (bytes / stripe).is_multiple_of(3);
            let found = least(live, passes).bytes;
            prop_assert!(passes(found) && !passes(found * 95 / 100));
        }

        #[test]
        fn the_figure_shown_passes_too(least_passing in 1_000_000..4_000_000_000_u64, stripe in 1..9_u64) {
            let passes = |bytes: u64| bytes >= 2 * least_passing
                || bytes >= least_passing && !(bytes * 500 / least_passing / stripe).is_multiple_of(2);
            let found = least(least_passing / 2, passes).bytes;
            prop_assert!(as_shown(found) >= found && passes(found) && passes(as_shown(found)));
        }
    }

    #[test]
    fn a_plain_threshold_is_found_closely_and_a_gap_above_it_is_told() {
        let found = least(50 << 20, |bytes| bytes >= 70_000_000);
        assert!((70_000_000..70_150_000).contains(&found.bytes) && found.caveat().is_none());
        let gap = 70_500_000..70_900_000;
        let found = least(69 << 10, |bytes| bytes >= 69_900_000 && !gap.contains(&bytes));
        assert!(found.fails_in.is_some_and(|bytes| gap.contains(&bytes)));
    }
}
