//! How a hunt's time is shared out. Moments are counted from its start.

use std::time::Duration;

use unheap_replay::FailureKind;

use super::judge::{Outcome, Trial};

/// The runs of the final measurement, and one to spare for saving the trace.
const FINAL_RUNS: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub(super) time: Duration,
}

impl Schedule {
    pub(super) fn new(time: Duration) -> Self {
        // Less would not try even a few traces, and more would overflow the clock's arithmetic.
        Self { time: time.clamp(Duration::from_secs(1), Duration::from_secs(u32::MAX.into())) }
    }

    /// The search begins no trial after this.
    pub(super) fn search_end(self) -> Duration {
        self.time.mul_f64(0.66)
    }

    /// It abandons the trial under way here, which leaves time to measure the slowest winner.
    pub(super) fn search_deadline(self) -> Duration {
        self.time.mul_f64(0.8)
    }

    /// Traces are lengthened only while their runs stay within this.
    pub(super) fn usual_run(self) -> Duration {
        self.time / 26
    }

    /// A run is abandoned after this long.
    pub(super) fn longest_run(self) -> Duration {
        (self.time / 16).max(Duration::from_millis(400))
    }

    /// How long a back end may make no progress. Both the search and the final measurement may
    /// have to sit through it.
    pub(super) fn hang_timeout(self) -> Duration {
        Duration::from_secs((self.time.as_secs() / 12).clamp(2, 10))
    }

    /// The same while a hang is shrunk, which waits for it many times over.
    pub(super) fn hasty_timeout(self) -> Duration {
        self.hang_timeout() / 8
    }

    /// When shrinking must end, for a trace that fared like this to be measured in time.
    pub(super) fn shrinking_deadline(self, trial: &Trial) -> Duration {
        self.time.saturating_sub(match &trial.outcome {
            Outcome::Failed(failure) if failure.kind == FailureKind::Hung => {
                trial.run_time + self.hang_timeout()
            }
            _ => trial.run_time * FINAL_RUNS,
        })
    }
}
