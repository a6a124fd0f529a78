//! The least budget of a heap that grows. Its footprint differs from run to run, with timers and
//! with where the system puts its mappings, and a budget must hold in every run.

use std::time::{Duration, Instant};

use unheap_replay::{Interrupted, MemoryRun, Replay};

const PAGE: u64 = 4096;
const HUGE_PAGE: u64 = 2 << 20;
/// Even a steady allocator's footprint moves by a page or two.
const JITTER_BYTES: u64 = 4 * PAGE;
/// The margin is at most this share of the footprint, besides the jitter.
const MOST_MARGIN_PERCENT: u64 = 3;

const LEAST_RUNS: usize = 3;
const LEAST_RUNS_IF_THEY_DIFFER: usize = 5;
/// Enough to meet an outcome that comes in one run of five.
const MOST_RUNS: usize = 32;
/// Of this many runs, the highest does not count.
const MANY_RUNS: usize = 16;
const TIME_FOR_MORE_RUNS: Duration = Duration::from_secs(2);

pub(super) fn runs(replay: &Replay<'_>) -> Result<Vec<MemoryRun>, Interrupted> {
    let (start, mut runs) = (Instant::now(), Vec::new());
    loop {
        runs.push(replay.memory()?);
        let least =
            if spread(&runs) > JITTER_BYTES { LEAST_RUNS_IF_THEY_DIFFER } else { LEAST_RUNS };
        if runs.len() == MOST_RUNS || runs.len() >= least && start.elapsed() > TIME_FOR_MORE_RUNS {
            return Ok(runs);
        }
    }
}

/// Takes the highest of many runs out. About one of mimalloc's runs in 700 gains a huge page by chance,
/// and more runs must not make a verdict less steady.
pub(super) fn take_outlier(runs: &mut Vec<MemoryRun>) -> Option<MemoryRun> {
    let highest = (0..runs.len()).max_by_key(|&index| runs[index].peak_bytes)?;
    (runs.len() >= MANY_RUNS).then(|| runs.remove(highest))
}

/// The highest peak, and a margin for the runs that were not made.
pub(super) fn least_budget(runs: &[MemoryRun]) -> u64 {
    let highest = highest(runs);
    // A mapping that lies across one more boundary takes one more huge page, in few runs.
    let has_huge_pages = runs.iter().any(|run| run.page_faults * PAGE + HUGE_PAGE < run.peak_bytes);
    let unseen = (2 * spread(runs)).max(if has_huge_pages { HUGE_PAGE } else { 0 });
    highest + unseen.min(highest * MOST_MARGIN_PERCENT / 100) + JITTER_BYTES
}

fn highest(runs: &[MemoryRun]) -> u64 {
    runs.iter().map(|run| run.peak_bytes).max().unwrap_or(0)
}

fn spread(runs: &[MemoryRun]) -> u64 {
    highest(runs) - runs.iter().map(|run| run.peak_bytes).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_of(peaks_kib: &[u64], page_faults: u64) -> Vec<MemoryRun> {
        let run = |kib: &u64| {
            let mut run = MemoryRun::default();
            (run.peak_bytes, run.page_faults) = (kib << 10, page_faults);
            run
        };
        peaks_kib.iter().map(run).collect()
    }

    #[test]
    fn only_one_of_many_runs_is_an_outlier() {
        let highest_kib = |peaks_kib: &[u64]| {
            let mut runs = runs_of(peaks_kib, 0);
            take_outlier(&mut runs);
            highest(&runs) >> 10
        };
        assert_eq!(highest_kib(&[8, 9, 8]), 9);
        assert_eq!(highest_kib(&[&[9][..], &[8; 20]].concat()), 8);
        assert_eq!(highest_kib(&[&[9, 9][..], &[8; 20]].concat()), 9);
    }

    fn margin_kib(peaks_kib: &[u64], page_faults: u64) -> u64 {
        let runs = runs_of(peaks_kib, page_faults);
        (least_budget(&runs) - highest(&runs)) >> 10
    }

    #[test]
    fn the_margin_follows_the_variation_that_was_seen() {
        assert_eq!(margin_kib(&[100_000; 3], 25_000), 16);
        assert_eq!(margin_kib(&[99_700, 100_000, 99_900], 25_000), 616);
        assert_eq!(margin_kib(&[80_000, 100_000], 25_000), 3016);
        assert_eq!(margin_kib(&[100_000; 3], 50), 2064);
    }
}
