//! Play as a game marked it. A frame with any loading in it is no frame of play.

use std::ops::Range;

use unheap_trace::Phase;

use super::totals::Totals;

/// After this many changes of phase, the rest of a trace counts as play.
const MOST_CHANGES: usize = 20_000;

/// A mark that changed the phase.
struct PhaseChange {
    is_play: bool,
    at: Totals,
    /// The frame boundary that stands for it, once the trace has reached that.
    boundary: Option<Totals>,
}

#[derive(Default)]
pub(super) struct PhaseMarks {
    /// Loading and play, in turn.
    changes: Vec<PhaseChange>,
    pub(super) frame_start: Totals,
}

impl PhaseMarks {
    /// The start of the trace, if there is none.
    pub(super) fn last_play_mark(&self) -> Totals {
        self.changes.iter().rfind(|change| change.is_play).map(|it| it.at).unwrap_or_default()
    }

    pub(super) fn frame(&mut self, now: Totals) {
        let in_this_frame = |change: &&mut PhaseChange| change.at.events > self.frame_start.events;
        for change in self.changes.iter_mut().rev().take_while(in_this_frame) {
            change.boundary.get_or_insert(now);
        }
        self.frame_start = now;
    }

    pub(super) fn phase(&mut self, phase: Phase, now: Totals) {
        let is_play = match phase {
            Phase::Play => true,
            Phase::Loading if self.changes.len() < MOST_CHANGES => false,
            _ => return,
        };
        if self.changes.last().is_none_or(|last| last.is_play != is_play) {
            let begins_frame = !is_play || now.calls() == self.frame_start.calls();
            let boundary = begins_frame.then_some(self.frame_start);
            self.changes.push(PhaseChange { is_play, at: now, boundary });
        }
    }

    /// The spans of play, if any is marked. No mark tells of shutdown, nor of what comes before a
    /// first mark of loading, so those are taken from `inferred`.
    pub(super) fn play(
        &self,
        inferred: &Range<Totals>,
        has_frames: bool,
    ) -> Option<Vec<Range<Totals>>> {
        self.changes.iter().find(|change| change.is_play)?;
        let mut spans = Vec::<Range<Totals>>::new();
        let mut start = (!self.changes[0].is_play).then_some(inferred.start);
        for change in &self.changes {
            let place = if has_frames { change.boundary } else { Some(change.at) };
            match change.is_play {
                true => start = place,
                false => spans.extend(start.take().zip(place).map(|(start, end)| start..end)),
            }
        }
        spans.extend(start.map(|start| start..inferred.end));
        spans.retain(|span| span.start.events < span.end.events);
        spans.dedup_by(|later, earlier| {
            let touches = later.start.events <= earlier.end.events;
            earlier.end = if touches { later.end } else { earlier.end };
            touches
        });
        (!spans.is_empty()).then_some(spans)
    }
}
