//! A stretch of a trace, and a reader's place in it.

use std::ops::{ControlFlow, Range};

use unheap_report::Stat;
use unheap_trace::{Action, Event};

/// Time is counted in frames, or in events where there are no frames.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) has_frames: bool,
    /// What follows the last mark is in the span if it is open, but is no whole frame.
    pub(super) whole: Range<u64>,
    is_open: bool,
    /// That of the event which was last admitted.
    now: u64,
    next: u64,
}

impl Span {
    pub(super) fn new(stat: &Stat, frames: Option<Range<u64>>) -> Self {
        let has_frames = stat.frames > 0;
        let length = if has_frames { stat.frames } else { stat.events };
        let Range { start, end } = frames.unwrap_or(0..u64::MAX);
        let whole = start.min(length)..end.min(length);
        Self { has_frames, whole, is_open: end > length, now: 0, next: 0 }
    }

    /// `None` if it is too short.
    pub(super) fn halves(&self) -> Option<[Self; 2]> {
        let Range { start, end } = self.whole;
        let middle = start.midpoint(end);
        let half = |whole| Self { whole, is_open: false, ..self.clone() };
        (middle > start).then(|| [half(start..middle), half(middle..end)])
    }

    /// Moves on to an event, unless that is past the end.
    pub(super) fn admit(&mut self, event: &Event) -> ControlFlow<()> {
        if self.next >= self.whole.end && !self.is_open {
            return ControlFlow::Break(());
        }
        let ticks = match self.has_frames {
            true => event.action == Action::Frame,
            false => event.action != Action::ThreadStart,
        };
        (self.now, self.next) = (self.next, self.next + u64::from(ticks));
        ControlFlow::Continue(())
    }

    pub(super) fn now(&self) -> u64 {
        self.now
    }

    pub(super) fn has_begun(&self) -> bool {
        self.now >= self.whole.start
    }

    /// The current frame, which is always 0 where there are none.
    pub(super) fn frame(&self) -> u64 {
        if self.has_frames { self.now } else { 0 }
    }

    pub(super) fn length(&self) -> u64 {
        self.whole.end - self.whole.start
    }

    /// Which of so many equal parts it is now, if any.
    pub(super) fn part(&self, parts: usize) -> Option<usize> {
        let into = self.whole.contains(&self.now).then(|| self.now - self.whole.start)?;
        Some((into * parts as u64 / self.length()) as usize)
    }
}
