//! The part of a trace that is studied, and a reader's place in the trace.

use std::ops::{ControlFlow, Range};

use unheap_trace::{Action, Event};

use crate::shared::result::{Play, Stretch};

/// A *tick* is a frame, or an event where there are no frames.
#[derive(Clone, Debug)]
pub(super) struct JudgedSpan<'a> {
    pub(super) play: &'a Play,
    pub(super) has_frames: bool,
    /// Of these, those in play are judged.
    pub(super) ticks: Range<u64>,
    /// Whether reading stops after them. A rule is safe only if it holds in all the rest too.
    pub(super) is_half: bool,
    /// These three are of the event that was last admitted.
    event: u64,
    now: u64,
    is_judged: bool,
    /// The tick of the event after it.
    next: u64,
}

fn ticks_of(stretch: &Stretch) -> Range<u64> {
    stretch.frame_range().unwrap_or(stretch.events[0] - 1..stretch.events[1] - 1)
}

impl<'a> JudgedSpan<'a> {
    pub(super) fn new(play: &'a Play) -> Self {
        let ends = play.judged().next().zip(play.judged().next_back());
        let ticks = ends.map_or(0..0, |(first, last)| ticks_of(first).start..ticks_of(last).end);
        let has_frames = play.frames().is_some();
        Self {
            play,
            has_frames,
            ticks,
            is_half: false,
            event: 0,
            now: 0,
            is_judged: false,
            next: 0,
        }
    }

    /// Each has as much play. `None` if it is too short.
    pub(super) fn halves(&self) -> Option<[Self; 2]> {
        let mut left = Some(self.length() / 2).filter(|&half| half > 0)?;
        let middle = self.play.judged().map(ticks_of).find_map(|ticks| {
            let middle = ticks.start + left;
            left = left.saturating_sub(ticks.end - ticks.start);
            ticks.contains(&middle).then_some(middle)
        })?;
        let half = |ticks| Self { ticks, is_half: true, ..self.clone() };
        Some([half(self.ticks.start..middle), half(middle..self.ticks.end)])
    }

    /// Moves on to the trace's next event, unless that is past the end of a half.
    pub(super) fn admit(&mut self, event: &Event) -> ControlFlow<()> {
        if self.is_half && self.next >= self.ticks.end {
            return ControlFlow::Break(());
        }
        if event.is_numbered() {
            self.event += 1;
            self.now = self.next;
            self.next += u64::from(!self.has_frames || event.action == Action::Frame);
            let is_in_half = !self.is_half || self.ticks.contains(&self.now);
            self.is_judged = is_in_half && self.play.has_event(self.event);
        }
        ControlFlow::Continue(())
    }

    pub(super) fn is_judged(&self) -> bool {
        self.is_judged
    }

    /// The current frame, which is always 0 where there are none.
    pub(super) fn frame(&self) -> u64 {
        if self.has_frames { self.now } else { 0 }
    }

    /// The count of frame marks so far.
    pub(super) fn marks(&self) -> u64 {
        if self.has_frames { self.next } else { 0 }
    }

    /// The count of judged ticks.
    pub(super) fn length(&self) -> u64 {
        let within = |ticks: Range<u64>| {
            ticks.end.min(self.ticks.end).saturating_sub(ticks.start.max(self.ticks.start))
        };
        self.play.judged().map(ticks_of).map(within).sum()
    }

    pub(super) fn frames(&self) -> Option<[u64; 2]> {
        self.has_frames.then_some([self.ticks.start, self.ticks.end])
    }
}
