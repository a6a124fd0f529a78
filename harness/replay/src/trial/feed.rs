//! The events of a trial, a window at a time.

use std::mem::MaybeUninit;

use unheap_check::oracle::first_thread_ends;
use unheap_trace::{Event, Trace};

use crate::{Error, StoredTrace};

/// The calls to try.
#[derive(Clone, Copy)]
pub enum Calls<'a> {
    /// A valid trace's events.
    Listed(&'a [Event]),
    /// A trace of any length.
    Stored {
        /// Its copy.
        stored: &'a StoredTrace,
        /// As the oracle must know beforehand.
        first_thread_ends: bool,
    },
}

impl Calls<'_> {
    pub(super) fn first_thread_ends(&self) -> bool {
        match *self {
            Self::Listed(events) => first_thread_ends(events),
            Self::Stored { first_thread_ends, .. } => first_thread_ends,
        }
    }
}

pub(super) struct EventFeed<'a> {
    calls: Calls<'a>,
    given: usize,
    reading: Option<Trace>,
}

impl<'a> EventFeed<'a> {
    pub(super) fn new(calls: Calls<'a>) -> Self {
        Self { calls, given: 0, reading: None }
    }

    /// Returns how many events it wrote. After none, it starts again.
    pub(super) fn fill(&mut self, window: &mut [MaybeUninit<Event>]) -> Result<usize, Error> {
        let mut write = |events: &[Event]| {
            window.iter_mut().zip(events).map(|(place, event)| place.write(*event)).count()
        };
        match self.calls {
            Calls::Listed(events) => {
                let count = write(&events[self.given..]);
                self.given = if count == 0 { 0 } else { self.given + count };
                Ok(count)
            }
            Calls::Stored { stored, .. } => {
                let mut trace = self.reading.take().map_or_else(|| stored.open(), Ok)?;
                let Some(batch) = trace.next_batch()? else { return Ok(0) };
                let count = write(batch.events);
                assert_eq!(count, batch.events.len(), "a stored trace's batches are short");
                self.reading = Some(trace);
                Ok(count)
            }
        }
    }
}
