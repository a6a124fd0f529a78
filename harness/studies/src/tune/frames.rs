//! Which frames the search may see.
//!
//! Play is cut into stretches, and every third is held back. So both parts cover all of the game.

use std::ops::Range;

use unheap_replay::{Selection, StoredTrace};
use unheap_trace::Action;

use crate::shared::error::Error;

const STRETCHES: u64 = 12;
const HELD_BACK_EVERY: usize = 3;

pub(super) struct Frames {
    pub(super) whole: Selection,
    pub(super) seen: Selection,
    /// `None` if play is too short to cut.
    pub(super) unseen: Option<Selection>,
    last_event: u64,
}

impl Frames {
    pub(super) fn of(stored: &StoredTrace) -> Result<Self, Error> {
        let (whole, last_event) = (stored.selection().clone(), stored.measured().last_event);
        let play = whole.timed.iter().map(|it| it.start..it.end.min(last_event));
        let play = Vec::from_iter(play.filter(|it| !it.is_empty()));
        let mut cuts = even_cuts(&play);
        if stored.has_frames() {
            move_to_frame_ends(&mut cuts, stored)?;
        }
        let (mut seen, mut unseen) = (Vec::new(), Vec::new());
        let starts = [0].into_iter().chain(cuts.iter().copied());
        let stretches = starts
            .zip(cuts.iter().copied().chain([u64::MAX]))
            .map(|(start, end)| within(&play, start..end));
        for (index, stretch) in stretches.filter(|it| !it.is_empty()).enumerate() {
            if index % HELD_BACK_EVERY == 1 { &mut unseen } else { &mut seen }.extend(stretch);
        }
        let timing = |timed| Selection { timed, ..whole.clone() };
        Ok(Self {
            seen: timing(seen),
            unseen: (!unseen.is_empty()).then(|| timing(unseen)),
            whole,
            last_event,
        })
    }

    /// The start of what is seen, with about this share of the trace's events and at least one stretch.
    pub(super) fn sample(&self, share: f64) -> Selection {
        let least = self.seen.timed.first().map_or(0, |it| it.end);
        let end = least.max((self.last_event as f64 * share) as u64);
        match end < self.last_event {
            true => Selection {
                events: self.seen.events.start..end,
                timed: within(&self.seen.timed, 0..end),
            },
            false => self.seen.clone(),
        }
    }

    /// How much of the trace a replay of a selection goes through.
    pub(super) fn share_of(&self, selection: &Selection) -> f64 {
        selection.events.end.min(self.last_event) as f64 / self.last_event.max(1) as f64
    }
}

fn within(ranges: &[Range<u64>], bounds: Range<u64>) -> Vec<Range<u64>> {
    let clipped = ranges.iter().map(|it| it.start.max(bounds.start)..it.end.min(bounds.end));
    clipped.filter(|it| !it.is_empty()).collect()
}

/// The events that cut play into stretches of equal length.
fn even_cuts(play: &[Range<u64>]) -> Vec<u64> {
    let length: u64 = play.iter().map(|it| it.end - it.start).sum();
    let nth = |mut count: u64| {
        play.iter().find_map(|it| {
            let found = (count < it.end - it.start).then_some(it.start + count);
            count = count.saturating_sub(it.end - it.start);
            found
        })
    };
    (1..STRETCHES).filter_map(|stretch| nth(length * stretch / STRETCHES)).collect()
}

fn move_to_frame_ends(cuts: &mut [u64], stored: &StoredTrace) -> Result<(), Error> {
    let (mut trace, mut cuts) = (stored.open()?, cuts.iter_mut().peekable());
    while cuts.peek().is_some()
        && let Some(batch) = trace.next_batch()?
    {
        for (number, _) in
            batch.numbered().filter(|(_, event)| matches!(event.action, Action::Frame))
        {
            while let Some(cut) = cuts.next_if(|cut| **cut <= number) {
                *cut = number;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use unheap_trace::Trace;

    use super::*;

    #[test]
    fn each_call_of_play_is_either_seen_or_held_back() {
        let mut stored =
            StoredTrace::new(&mut Trace::workload("churn:frames=60").unwrap()).unwrap();
        let last = stored.measured().last_event;
        let whole = Selection {
            events: 0..u64::MAX,
            timed: vec![last / 10..last / 2, last / 3 * 2..u64::MAX],
        };
        stored.select(whole).unwrap();
        let frames = Frames::of(&stored).unwrap();
        let mut calls = |selection: &Selection| {
            stored.select(selection.clone()).unwrap();
            stored.measured().calls
        };
        let (seen, unseen) = (calls(&frames.seen), calls(frames.unseen.as_ref().unwrap()));
        assert_eq!(seen + unseen, calls(&frames.whole));
        // Cuts move to the ends of frames, and the first frame is long.
        assert!((seen / 5..seen).contains(&unseen), "{unseen} against {seen}");
        assert_eq!(frames.sample(0.0).timed, frames.seen.timed[..1]);
        assert_eq!(frames.sample(1.0), frames.seen);
    }
}
