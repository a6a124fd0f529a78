//! How a hunt's time is shared out. Moments are counted from its start.

use std::time::Duration;

use unheap_replay::FailureKind;

use super::scorer::{Score, ScoredRun};

/// The runs of the final measurement, and one to spare for saving the trace.
const FINAL_RUNS: u32 = 5;
const RUNS_TO_SHRINK: u32 = 120;
/// No deadline is tighter, however short the hunt.
const QUICK_RUN: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub(super) time: Duration,
}

impl Schedule {
    pub(super) fn new(time: Duration) -> Self {
        // Less would not try even a few traces, and more would overflow the clock's arithmetic.
        Self { time: time.clamp(Duration::from_secs(1), Duration::from_secs(u32::MAX.into())) }
    }

    /// How far along the search is. It passes 1 if the search has time over.
    pub(super) fn share_of_search(self, now: Duration) -> f64 {
        now.div_duration_f64(self.time) / 0.62
    }

    /// Whether to stop breeding, when a run of the leader takes this long. A quick trace needs
    /// little time to shrink.
    pub(super) fn is_search_over(self, now: Duration, run_time: Duration) -> bool {
        let for_shrinking = (run_time * RUNS_TO_SHRINK).max(self.time / 7);
        self.share_of_search(now) >= 1.0 && now + for_shrinking >= self.time
    }

    /// When to abandon a trial of the search, so that whatever it finds can be measured in time.
    pub(super) fn trial_deadline(self, now: Duration) -> Duration {
        now + (self.time.saturating_sub(now) / FINAL_RUNS).max(QUICK_RUN)
    }

    /// Traces are lengthened only while their runs stay within this.
    pub(super) fn usual_run(self) -> Duration {
        self.time / 26
    }

    /// A run is abandoned after this long.
    pub(super) fn longest_run(self) -> Duration {
        (self.time / 16).max(QUICK_RUN)
    }

    /// How long a back end may make no progress. Both the search and the final measurement may
    /// have to sit through it.
    pub(super) fn hang_timeout(self) -> Duration {
        Duration::from_secs((self.time.as_secs() / 12).clamp(2, 10))
    }

    /// The same while a hang is shrunk, which waits for it many times over.
    pub(super) fn shrinking_timeout(self) -> Duration {
        self.hang_timeout() / 8
    }

    /// When shrinking must end, for a trace that fared like this to be measured in time.
    pub(super) fn shrinking_deadline(self, trial: &ScoredRun) -> Duration {
        self.time.saturating_sub(match &trial.score {
            Score::Failed(failure) if failure.kind == FailureKind::Hung => {
                trial.run_time + self.hang_timeout()
            }
            _ => trial.run_time * FINAL_RUNS,
        })
    }
}
