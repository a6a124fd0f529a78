//! Keeps work that is done now and then to a small share of the time.

use std::time::{Duration, Instant};

pub(crate) struct Pace {
    least_pause: Duration,
    /// The work is followed by at least this many times its own length.
    rest: u32,
    next: Instant,
}

impl Pace {
    pub(crate) fn new(least_pause: Duration, rest: u32) -> Self {
        Self { least_pause, rest, next: Instant::now() }
    }

    pub(crate) fn is_due(&self) -> bool {
        self.begin().is_some()
    }

    /// Begins the work, if it is due. Pass the result to [`end`](Self::end).
    pub(crate) fn begin(&self) -> Option<Instant> {
        Some(Instant::now()).filter(|&now| now >= self.next)
    }

    pub(crate) fn end(&mut self, began: Instant) {
        self.next = began + self.least_pause.max(began.elapsed() * self.rest);
    }
}
