//! The time that tuning may take, and progress through it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::shared::progress::Progress;

const STEPS: usize = 1000;
/// Any longer, and the end could not be worked out.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Shows the share of the time that has gone, whatever pass is running.
pub(super) struct Clock {
    pub(super) began: Instant,
    pub(super) length: Duration,
    shown: Arc<dyn Progress>,
}

impl Clock {
    pub(super) fn start(length: Duration, shown: Arc<dyn Progress>) -> Self {
        Self { began: Instant::now(), length: length.min(LONGEST), shown }
    }

    pub(super) fn end(&self) -> Instant {
        self.began + self.length
    }
}

impl Progress for Clock {
    fn step(&self, _: &str, _: usize, _: usize) {
        self.within_step(0.0);
    }

    fn within_step(&self, _: f64) {
        let step = self.began.elapsed().div_duration_f64(self.length) * STEPS as f64;
        self.shown.step("tuning", (step as usize).min(STEPS - 1), STEPS);
    }

    fn warn(&self, warning: &str) {
        self.shown.warn(warning);
    }
}

/// The moment at which this share of the time from now until `end` has gone.
pub(super) fn part_way(end: Instant, share: f64) -> Instant {
    Instant::now() + end.saturating_duration_since(Instant::now()).mul_f64(share)
}
