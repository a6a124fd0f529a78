//! Finds play from what a game allocated. Whatever is in doubt stays play, so that it is judged.
//!
//! A *slice* lies between two points of a series, and a *window* is a few slices in a row. Loading
//! is the slices that build the heap before the first window that looks like later play. Shutdown
//! is the slices that tear it down after the last such window.

use std::ops::Range;

use super::totals::{SIZE_BINS, Snapshot, Totals};

/// With fewer marks, what follows the last is as likely a frame as a shutdown.
const FEW_FRAMES: u64 = 8;
/// A shorter trace with no frames is a test case, and all of it is play.
const FEW_EVENTS: u64 = 100_000;
/// A slice stands out if it does this many times what the busiest slice of a usual window does.
const STANDS_OUT: f64 = 4.0;
/// Less than this stands out in no slice.
const NEGLIGIBLE: SliceWork = SliceWork { calls: 64.0, blocks: 32.0, bytes: 65_536.0 };
/// A slice that adds this share of the heap, or of all calls, keeps its window from being play.
const NOTABLE_SHARE: f64 = 0.002;
/// To take a tenth of the run for loading though it is quiet, this many tenths must be built.
const QUIET_COST: f64 = 2.0;
/// Two windows are alike if they have this share of their calls in common.
const ALIKE: f64 = 0.6;
/// Shutdown frees at least this share of the live blocks, and twice as many as it allocates.
const TORN_DOWN_SHARE: f64 = 0.1;
/// Shutdown has fewer frames of ordinary work than this, and than a tenth of the run.
const FADE_OUT_FRAMES: u64 = 120;

/// `points` are at frame marks, and `end` is the trace's. Shutdown comes after `last_play_mark`.
pub(super) fn among_frames(
    points: &[Snapshot],
    last_play_mark: Totals,
    last_mark: Totals,
    end: Totals,
) -> Range<Totals> {
    let slices = Slices { points, window: (points.len() / 50).clamp(3, 16), are_frames: true };
    let play = slices.play(last_play_mark);
    let frees = end.frees - last_mark.frees;
    let ends_in_a_frame = last_mark.frames < FEW_FRAMES
        && frees <= 2 * (end.allocations - last_mark.allocations) + NEGLIGIBLE.blocks as u64;
    let last = if ends_in_a_frame { end } else { last_mark };
    points[play.start].totals..if play.end < slices.len() { points[play.end].totals } else { last }
}

/// Only a long stretch with as many frees as allocations shows that the rest is not play.
pub(super) fn among_events(
    points: &[Snapshot],
    last_play_mark: Totals,
    end: Totals,
) -> Option<Range<Totals>> {
    let slices = Slices { points, window: (points.len() / 25).max(1), are_frames: false };
    let play = slices.play(last_play_mark);
    let (first, last) = (points[play.start].totals, points[play.end].totals);
    let is_steady = |half: &[Snapshot]| {
        let (first, last) = (half[0], half[half.len() - 1]);
        first.live_blocks.abs_diff(last.live_blocks) * 4
            <= last.totals.calls() - first.totals.calls()
    };
    let middle = play.start.midpoint(play.end);
    let is_clear = end.events >= FEW_EVENTS
        && (last.events - first.events) * 10 >= end.events
        && is_steady(&points[middle..=play.end]);
    is_clear.then_some(first..if play.end < slices.len() { last } else { end })
}

/// What a slice does: its calls, and how far it moves the live blocks and bytes.
#[derive(Clone, Copy, Default)]
struct SliceWork {
    calls: f64,
    blocks: f64,
    bytes: f64,
}

/// A window's allocations by size, and then its frees.
type CallMix = [f64; SIZE_BINS + 1];

struct Slices<'a> {
    points: &'a [Snapshot],
    window: usize,
    /// Otherwise all are equally busy, and only a quick rise in live blocks tells of loading.
    are_frames: bool,
}

impl Slices<'_> {
    fn len(&self) -> usize {
        self.points.len() - 1
    }

    fn play(&self, last_play_mark: Totals) -> Range<usize> {
        let marked = self.points.partition_point(|it| it.totals.events <= last_play_mark.events);
        let end = self.end_of_play(marked.max(self.earliest_shutdown()));
        Self { points: &self.points[..=end], ..*self }.start_of_play()..end
    }

    /// A later level may be far lighter than the one that was unloaded, and is still play.
    fn earliest_shutdown(&self) -> usize {
        let is_ordinary = |&slice: &usize| {
            let [before, after] = [slice, slice + 1].map(|point| self.points[point].totals);
            let allocations = after.allocations - before.allocations;
            allocations > 0 && after.frees - before.frees <= 2 * allocations
        };
        let frames_per_slice =
            self.points.get(1).filter(|_| self.are_frames).map(|it| it.totals.frames);
        let fade_out =
            frames_per_slice.map_or(usize::MAX, |each| (FADE_OUT_FRAMES / each) as usize);
        let most = fade_out.min(self.len() / 10).max(self.window);
        let too_many = (0..self.len()).rev().filter(is_ordinary).nth(most);
        too_many.map_or(0, |slice| slice + 1).max(self.len().div_ceil(2))
    }

    fn end_of_play(&self, earliest: usize) -> usize {
        let last = self.points[self.len()];
        let surplus = |&from: &usize| {
            let first = self.points[from].totals;
            let allocations = last.totals.allocations - first.allocations;
            (last.totals.frees - first.frees) as i128 - 2 * i128::from(allocations)
        };
        let Some(from) = (earliest..self.len()).max_by_key(surplus) else {
            return self.len();
        };
        let least = (TORN_DOWN_SHARE * self.points[from].live_blocks as f64).max(NEGLIGIBLE.blocks);
        // A level that is unloaded while play goes on is a hitch.
        let earlier = self.mixes(from / 2..from);
        let goes_on = self.windows(from..self.len()).any(|it| resembles(&self.mix(it), &earlier));
        if surplus(&from) as f64 >= least && !goes_on { from } else { self.len() }
    }

    fn start_of_play(&self) -> usize {
        let late = self.len() - self.len().div_ceil(3)..self.len();
        let excess = self.excess(late.clone());
        let late_mixes = self.mixes(self.len() / 2..self.len());
        let looks_like_play = |window: &Range<usize>| {
            excess[window.clone()].iter().all(|&share| share < NOTABLE_SHARE)
                && resembles(&self.mix(window.clone()), &late_mixes)
        };
        let first_window = self.windows(0..self.len()).find(looks_like_play);
        let latest = first_window.map_or(late.start, |window| window.start.min(late.start));
        // Loading is worth as much as it builds, less what its quiet slices leave unjudged.
        let (mut worth, mut best, mut start, mut quiet) = (0.0, 0.0, 0, 0);
        for (slice, &share) in excess[..latest].iter().enumerate() {
            // After a menu comes a level, which stays. A burst that leaves nothing is a hitch.
            let follows_quiet = share > 0.0 && quiet >= self.window;
            let built = if follows_quiet { share.min(self.lasting_share(slice)) } else { share };
            let cost = if share > 0.0 { f64::from(!self.are_frames) } else { QUIET_COST };
            worth += built - cost / self.len() as f64;
            quiet += usize::from(share == 0.0);
            if worth > best {
                (best, start, quiet) = (worth, slice + 1, 0);
            }
        }
        // The process's own start is loading, however little it does beside the rest.
        start.max(usize::from(late.start > 0 && excess[0] > 0.0))
    }

    /// What a slice adds to the heap that is still there a quarter of the run later, as its share.
    fn lasting_share(&self, slice: usize) -> f64 {
        let share = |of: fn(&Snapshot) -> u64| {
            let later = self.points[slice + 1..].iter().take(self.len().div_ceil(4));
            let kept = later.map(of).min().unwrap_or(0).saturating_sub(of(&self.points[slice]));
            kept as f64 / self.most(of) as f64
        };
        share(|it| it.live_blocks).max(share(|it| it.live_bytes))
    }

    fn most(&self, of: fn(&Snapshot) -> u64) -> u64 {
        self.points.iter().map(of).max().unwrap_or(0).max(1)
    }

    /// For each slice, how much more it does than play, as a share of the heap or of all calls.
    fn excess(&self, late: Range<usize>) -> Vec<f64> {
        let work = self.work();
        let usual = |among: Range<usize>, of: fn(&SliceWork) -> f64| {
            let busiest = |window: &[SliceWork]| window.iter().map(of).fold(0.0, f64::max);
            let mut windows: Vec<_> = work[among].chunks(self.window).map(busiest).collect();
            windows.sort_by(f64::total_cmp);
            windows.get(windows.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
        };
        // A quiet ending must not make busy play look like loading.
        let calls = usual(late.clone(), |it| it.calls)
            .max(usual(1.min(self.len())..self.len(), |it| it.calls));
        let (blocks, bytes) =
            (usual(late.clone(), |it| it.blocks), usual(late.clone(), |it| it.bytes));
        let all_calls = self.most(|point| point.totals.calls());
        let (all_blocks, all_bytes) =
            (self.most(|it| it.live_blocks), self.most(|it| it.live_bytes));
        let share = |done: f64, usual: f64, negligible: f64, all: u64| {
            let stands_out = done > (STANDS_OUT * usual).max(negligible);
            if stands_out { (done - usual) / all as f64 } else { 0.0 }
        };
        let largest_share = |work: &SliceWork| {
            share(work.calls, calls, NEGLIGIBLE.calls, all_calls)
                .max(share(work.blocks, blocks, NEGLIGIBLE.blocks, all_blocks))
                .max(share(work.bytes, bytes, NEGLIGIBLE.bytes, all_bytes))
        };
        // What play does again and again is no sign of loading.
        let recurs = |early: &SliceWork| {
            let is_like =
                |a: f64, b: f64, negligible: f64| a.max(b) <= (2.0 * a.min(b)).max(negligible);
            let like = |later: &SliceWork| {
                is_like(early.calls, later.calls, NEGLIGIBLE.calls)
                    && is_like(early.blocks, later.blocks, NEGLIGIBLE.blocks)
                    && is_like(early.bytes, later.bytes, NEGLIGIBLE.bytes)
            };
            let runs = work[late.clone()].chunk_by(|a, b| like(a) == like(b));
            runs.filter(|run| like(&run[0])).count() > 1
        };
        let excess = |(slice, work)| match largest_share(work) {
            share if share > 0.0 && (1..=self.window).contains(&slice) && recurs(work) => 0.0,
            share => share,
        };
        work.iter().enumerate().map(excess).collect()
    }

    fn work(&self) -> Vec<SliceWork> {
        let levels = |of: fn(&Snapshot) -> u64| self.points.iter().map(of);
        let rises = |of| new_highs(levels(of));
        let (blocks, bytes) = (rises(|it| it.live_blocks), rises(|it| it.live_bytes));
        // Loading often ends by freeing all that it parsed.
        let falls = new_highs(levels(|it| it.live_blocks).rev());
        let work = |(slice, pair): (usize, &[Snapshot])| SliceWork {
            calls: (pair[1].totals.calls() - pair[0].totals.calls()) as f64,
            blocks: blocks[slice] + falls[self.len() - 1 - slice],
            bytes: if self.are_frames { bytes[slice] } else { 0.0 },
        };
        self.points.windows(2).enumerate().map(work).collect()
    }

    /// Every window within some slices.
    fn windows(&self, slices: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let starts = slices.start..(slices.end + 1).saturating_sub(self.window);
        starts.map(|start| start..start + self.window)
    }

    /// Those of the windows that tile some slices, or of a sample of them.
    fn mixes(&self, slices: Range<usize>) -> Vec<CallMix> {
        let step = self.window.max(slices.len() / 64);
        self.windows(slices).step_by(step).map(|window| self.mix(window)).collect()
    }

    fn mix(&self, window: Range<usize>) -> CallMix {
        let count = |point: &Snapshot, bin: usize| {
            point.allocations_by_size.get(bin).copied().unwrap_or(point.totals.frees)
        };
        let (first, last) = (&self.points[window.start], &self.points[window.end]);
        std::array::from_fn(|bin| (count(last, bin) - count(first, bin)) as f64)
    }
}

fn resembles(mix: &CallMix, others: &[CallMix]) -> bool {
    others.iter().any(|other| {
        let sum = |pick: fn(f64, f64) -> f64| {
            mix.iter().zip(other).map(|(&a, &b)| pick(a, b)).sum::<f64>()
        };
        sum(f64::min) >= ALIKE * sum(f64::max)
    })
}

/// How far each step rises above all earlier levels. Play that comes and goes seldom does.
fn new_highs(mut levels: impl Iterator<Item = u64>) -> Vec<f64> {
    let mut highest = levels.next().unwrap_or(0);
    let rise = |level: u64| {
        let rise = level.saturating_sub(highest);
        highest += rise;
        rise as f64
    };
    levels.map(rise).collect()
}
