//! Chooses the parts of two recordings to compare, so that their lengths and loading change nothing.

use std::cmp::max_by_key;
use std::ops::Range;

use unheap_report::units::{count, counted};

use super::recording::{FrameStats, LivePeak, Recording};
use crate::shared::error::Error;
use crate::shared::result::{Basis, Phase};

/// Two runs did the same work if most of their sizes were asked for as often, to within this share.
const SAME_WORK: f64 = 0.03;

/// The compared part of one recording.
pub(super) struct ComparedPart<'a> {
    pub(super) recording: &'a Recording,
    /// Empty if totals are compared.
    pub(super) frames: Vec<FrameStats>,
    /// If totals are compared, which of the judged allocations count, from 0.
    pub(super) allocations: Range<u64>,
    pub(super) peak: LivePeak,
    /// What frames that are left out before the last compared one may have added to the peak.
    pub(super) peak_doubt_bytes: u64,
}

impl<'a> ComparedPart<'a> {
    /// The first frames of each stretch, up to its length.
    fn of_frames(recording: &'a Recording, stretches: &[&[FrameStats]], lengths: &[usize]) -> Self {
        let mut frames = Vec::<FrameStats>::new();
        let (mut peak_doubt_bytes, mut left_out_rise) = (0, 0);
        for (stretch, &length) in stretches.iter().zip(lengths) {
            let (cut, end) = (stretch[length - 1], stretch[stretch.len() - 1]);
            frames.extend(&stretch[..length]);
            peak_doubt_bytes += left_out_rise;
            left_out_rise = (end.peak_so_far.bytes - cut.peak_so_far.bytes)
                .max(end.live_bytes.saturating_sub(cut.live_bytes));
        }
        // As if the run had shut down after the last of them.
        let (last, rise) = (frames.last().copied().unwrap_or_default(), recording.shutdown_rise);
        let in_shutdown = LivePeak { bytes: last.live_bytes + rise.bytes, ..rise };
        let peak = max_by_key(in_shutdown, last.peak_so_far, |peak| peak.bytes);
        let allocations = 0..frames.iter().map(|frame| frame.allocations).sum();
        Self { recording, frames, allocations, peak, peak_doubt_bytes }
    }

    /// Whether a judged event is compared, given the count of judged allocations before it.
    pub(super) fn has(&self, frame: u64, allocations: u64) -> bool {
        match self.frames.is_empty() {
            true => self.allocations.contains(&allocations),
            false => self.frames.binary_search_by_key(&frame, |it| it.number).is_ok(),
        }
    }

    /// What its totals are divided by.
    pub(super) fn length(&self) -> f64 {
        self.frames.len().max(1) as f64
    }

    fn mean_allocations(&self) -> f64 {
        (self.allocations.end - self.allocations.start) as f64 / self.length()
    }
}

/// Refuses a new run that played under half as long. A slower machine has fewer frames in the same
/// time, and a faster one takes less time for the same frames, so both must be short.
pub(super) fn check_length([old, new]: [&Recording; 2]) -> Result<(), Error> {
    let durations = old.play.duration_ns().zip(new.play.duration_ns());
    let is_brief = new.stat.frames == 0 || durations.is_none_or(|(old, new)| new <= old / 2);
    let [before, played] = [old, new].map(|it| it.frames.len() as u64);
    // In two equal runs, play may be found to begin at other frames.
    let lacks_frames = old.stat.frames.saturating_sub(new.stat.frames) > before / 4;
    if is_brief && played < before / 2 && lacks_frames {
        let (played, before) = (counted(played, "frame"), count(before));
        let reason = format!(
            "it ends after {played} of play, and {} has {before}; find out why the game quit early, or else \
             record the old one again",
            old.stat.trace
        );
        return Err(Error::unsuitable(&new.stat.trace, reason));
    }
    Ok(())
}

pub(super) fn align(pair: [&Recording; 2]) -> Result<[ComparedPart<'_>; 2], Error> {
    let [old, new] = pair;
    let length_ratio = old.judged_sizes.usual_ratio(&new.judged_sizes);
    let [old_total, new_total] = pair.map(|it| it.allocations_in(Phase::Play) as f64);
    let is_same_work = |ratio: f64| (ratio - 1.0).abs() <= SAME_WORK;
    let has_frames = pair.iter().all(|it| !it.frames.is_empty());
    let by_clock = pair.iter().any(|it| it.play.is_marked_by_clock);
    // With no marks, play may be found to begin at other places in two equal runs.
    let whole_ratio = old.all_sizes.usual_ratio(&new.all_sizes);
    let ratios = [length_ratio, whole_ratio, Some(new_total / old_total)];
    let did_same_work = ratios.into_iter().flatten().any(is_same_work);
    if has_frames && !(by_clock && did_same_work) {
        return Ok(by_frames(pair));
    }
    let durations = old.play.duration_ns().zip(new.play.duration_ns());
    let time_ratio = durations.map(|(old, new)| new as f64 / old as f64);
    if let Some(work) = length_ratio
        && !did_same_work
        && (work - 1.0).abs() > 2.0 * SAME_WORK
        && time_ratio.is_none_or(|time| (time - 1.0) / (work - 1.0) > 0.0)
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
    own_starts: [ComparedPart<'a>; 2],
    shared_start: Option<[ComparedPart<'a>; 2]>,
) -> [ComparedPart<'a>; 2] {
    let gap = |[old, new]: &[ComparedPart<'_>; 2]| {
        (new.mean_allocations() - old.mean_allocations()).abs()
    };
    shared_start.filter(|shared| gap(shared) < gap(&own_starts)).unwrap_or(own_starts)
}

/// The first frames of play, as many in each. Play often costs more as it goes on.
fn by_frames(pair: [&Recording; 2]) -> [ComparedPart<'_>; 2] {
    let are_marked = pair.iter().all(|it| it.play.basis == Basis::Marks);
    let from = |first_frame: u64| {
        let stretches = pair.map(|it| it.stretches(first_frame, are_marked));
        let pairs = stretches[0].iter().zip(&stretches[1]);
        let lengths = Vec::from_iter(pairs.map(|(old, new)| old.len().min(new.len())));
        [0, 1].map(|side| ComparedPart::of_frames(pair[side], &stretches[side], &lengths))
    };
    let own_starts = from(0);
    let shared_start = from(pair[0].frames[0].number.max(pair[1].frames[0].number));
    let keeps_most = 4 * shared_start[0].frames.len() >= 3 * own_starts[0].frames.len();
    closer(own_starts, (keeps_most && !are_marked).then_some(shared_start))
}

fn by_totals(pair: [&Recording; 2]) -> [ComparedPart<'_>; 2] {
    let trimmed = |loading: u64, shutdown: u64| {
        pair.map(|recording| {
            let extra = |most: u64, phase| most.saturating_sub(recording.allocations_in(phase));
            let in_play = recording.allocations_in(Phase::Play);
            let end = in_play.saturating_sub(extra(shutdown, Phase::Shutdown));
            let allocations = extra(loading, Phase::Loading).min(end)..end;
            let (frames, peak) = (Vec::new(), recording.peak);
            ComparedPart { recording, frames, allocations, peak, peak_doubt_bytes: 0 }
        })
    };
    let most = |phase| pair[0].allocations_in(phase).max(pair[1].allocations_in(phase));
    let (own, shared) = (trimmed(0, 0), trimmed(most(Phase::Loading), most(Phase::Shutdown)));
    let keeps_most =
        (0..2).all(|side| shared[side].mean_allocations() >= 0.75 * own[side].mean_allocations());
    closer(own, keeps_most.then_some(shared))
}
