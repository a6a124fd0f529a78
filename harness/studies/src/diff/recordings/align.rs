//! Chooses the parts of two recordings to compare, so that their lengths and loading change nothing.

use std::ops::Range;

use unheap_report::Phase;

use super::recording::{Frame, Peak, Recording};
use crate::Error;

/// Two runs did the same work if most of their sizes were asked for as often, to within this share.
const SAME_WORK: f64 = 0.03;

/// The compared part of one recording.
pub(super) struct Window<'a> {
    pub(super) recording: &'a Recording,
    /// Empty if totals are compared.
    pub(super) frames: &'a [Frame],
    /// Which of the judged allocations count, from 0.
    pub(super) allocations: Range<u64>,
    pub(super) peak: Peak,
}

impl Window<'_> {
    /// What its totals are divided by.
    pub(super) fn length(&self) -> f64 {
        self.frames.len().max(1) as f64
    }

    fn mean_allocations(&self) -> f64 {
        (self.allocations.end - self.allocations.start) as f64 / self.length()
    }
}

pub(super) fn align(pair: [&Recording; 2]) -> Result<[Window<'_>; 2], Error> {
    let [old, new] = pair;
    let length_ratio = old.judged_sizes.usual_ratio(&new.judged_sizes);
    let [old_total, new_total] = pair.map(|it| it.allocations_in(Phase::Play) as f64);
    let is_same_work = |ratio: f64| (ratio - 1.0).abs() <= SAME_WORK;
    let has_frames = pair.iter().all(|it| !it.frames.is_empty());
    let by_clock = pair.iter().any(|it| it.play.is_marked_by_clock);
    let did_same_work =
        length_ratio.is_some_and(is_same_work) || is_same_work(new_total / old_total);
    if has_frames && !(by_clock && did_same_work) {
        return Ok(by_frames(pair));
    }
    let durations = old.play.duration_ns().zip(new.play.duration_ns());
    let time_ratio = durations.map(|(old, new)| new as f64 / old as f64);
    if let Some((work, time)) = length_ratio.zip(time_ratio)
        && !did_same_work
        && (work - 1.0).abs() > 2.0 * SAME_WORK
        && (time - 1.0) / (work - 1.0) > 0.0
    {
        let reason = format!(
            "they look like runs of different lengths, since the new one does {work:.2} times as \
             much of everything; record the same run, or mark frames in both"
        );
        let name = format!("{} and {}", old.stat.trace, new.stat.trace);
        return Err(Error::Unsuitable { name, reason });
    }
    Ok(by_totals(pair))
}

/// Play may be found a little earlier in one, or its loading may really be shorter. Either start
/// is in play in both, so a lasting regression shows from either, and the closer match is taken.
fn closer<'a>(
    own_starts: [Window<'a>; 2],
    shared_start: Option<[Window<'a>; 2]>,
) -> [Window<'a>; 2] {
    let gap =
        |[old, new]: &[Window<'_>; 2]| (new.mean_allocations() - old.mean_allocations()).abs();
    shared_start.filter(|shared| gap(shared) < gap(&own_starts)).unwrap_or(own_starts)
}

/// The first frames of play, as many in each. Play often costs more as it goes on.
fn by_frames(pair: [&Recording; 2]) -> [Window<'_>; 2] {
    let from = |first_frame: u64| {
        let skipped = pair.map(|it| it.frames.partition_point(|frame| frame.number < first_frame));
        let left = [0, 1].map(|side| pair[side].frames.len() - skipped[side]);
        let length = left[0].min(left[1]);
        [0, 1].map(|side| {
            let recording = pair[side];
            let (before, rest) = recording.frames.split_at(skipped[side]);
            let frames = &rest[..length];
            let count = |frames: &[Frame]| frames.iter().map(|it| it.allocations).sum::<u64>();
            let peak = match frames.last() {
                Some(last) if left[0] != left[1] => last.peak_so_far,
                _ => recording.peak,
            };
            let allocations = count(before)..count(before) + count(frames);
            Window { recording, frames, allocations, peak }
        })
    };
    let own_starts = from(0);
    let shared_start = from(pair[0].frames[0].number.max(pair[1].frames[0].number));
    let keeps_most = 4 * shared_start[0].frames.len() >= 3 * own_starts[0].frames.len();
    closer(own_starts, keeps_most.then_some(shared_start))
}

fn by_totals(pair: [&Recording; 2]) -> [Window<'_>; 2] {
    let trimmed = |loading: u64, shutdown: u64| {
        pair.map(|recording| {
            let extra = |most: u64, phase| most.saturating_sub(recording.allocations_in(phase));
            let end = recording
                .allocations_in(Phase::Play)
                .saturating_sub(extra(shutdown, Phase::Shutdown));
            let allocations = extra(loading, Phase::Loading).min(end)..end;
            Window { recording, frames: &[], allocations, peak: recording.peak }
        })
    };
    let most = |phase| pair[0].allocations_in(phase).max(pair[1].allocations_in(phase));
    let (own, shared) = (trimmed(0, 0), trimmed(most(Phase::Loading), most(Phase::Shutdown)));
    let keeps_most =
        (0..2).all(|side| shared[side].mean_allocations() >= 0.75 * own[side].mean_allocations());
    closer(own, keeps_most.then_some(shared))
}
