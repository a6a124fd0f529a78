//! Keeps work that is done now and then to a small share of the time.

use std::time::{Duration, Instant};

/// The default one never pauses.
#[derive(Default)]
pub(crate) struct Throttle {
    least_pause: Duration,
    /// The work is followed by at least this many times its own length.
    pause_factor: u32,
    next: Option<Instant>,
}

impl Throttle {
    pub(crate) fn new(least_pause: Duration, pause_factor: u32) -> Self {
        Self { least_pause, pause_factor, next: None }
    }

    pub(crate) fn is_due(&self) -> bool {
        self.next.is_none_or(|next| Instant::now() >= next)
    }

    /// Begins the work, if it is due. Pass the result to [`end`](Self::end).
    pub(crate) fn begin(&self) -> Option<Instant> {
        self.is_due().then(Instant::now)
    }

    pub(crate) fn end(&mut self, began: Instant) {
        self.next = Some(began + self.least_pause.max(began.elapsed() * self.pause_factor));
    }
}
