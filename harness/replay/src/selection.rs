//! Which of a trace's events are measured.

use std::ops::Range;

/// Ranges count events from 0, so `0..3` is events 1 to 3.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    /// Memory is measured over these. Those before are replayed too, since they shape the heap.
    pub events: Range<u64>,
    /// The stretches of them that are timed, in order.
    pub timed: Vec<Range<u64>>,
}

/// Where an event lies in a [`Selection`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Part {
    /// Before all that is measured.
    LeadIn,
    /// Not timed, but something later is.
    Loading,
    #[default]
    Timed,
    /// After all that is timed.
    Shutdown,
}

impl Selection {
    /// Measures and times all of these events.
    pub fn of(events: Range<u64>) -> Self {
        Self { timed: Vec::from([events.clone()]), events }
    }

    /// The part that follows this many events, and the count at which that part ends.
    pub(crate) fn part_after(&self, events: u64) -> (Part, u64) {
        let next = self.timed.partition_point(|timed| timed.end <= events);
        match self.timed.get(next) {
            _ if events < self.events.start => (Part::LeadIn, self.events.start),
            Some(timed) if events < timed.start => (Part::Loading, timed.start),
            Some(timed) => (Part::Timed, timed.end),
            None => (Part::Shutdown, self.events.end),
        }
    }
}
