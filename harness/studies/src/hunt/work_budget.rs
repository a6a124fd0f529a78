//! How much work a candidate may do. Patterns are found on short traces, of which many can be
//! tried, and only then lengthened. A slow back end keeps to shorter ones.

use std::time::Duration;

use super::scorer::{Score, ScoredRun};

const FIRST: u64 = 1 << 12;
const LEAST: u64 = 16;
/// The share of the search after which the last doublings may come, the very last first.
const LAST_DOUBLINGS: [f64; 4] = [0.88, 0.76, 0.62, 0.3];
/// The trials at each budget from which the next one's time is foretold.
const SAMPLE: usize = 6;
/// Twice the work may take more than twice the time.
const SLOWDOWN: u32 = 3;

pub(super) struct WorkBudget {
    pub(super) work: u64,
    most_work: u64,
    /// The longest that one run should take.
    tolerable: Duration,
    run_times: Vec<Duration>,
}

impl WorkBudget {
    pub(super) fn new(most_work: u64, tolerable: Duration) -> Self {
        Self { work: FIRST, most_work, tolerable, run_times: Vec::new() }
    }

    pub(super) fn record(&mut self, trial: &ScoredRun) {
        match trial.score {
            Score::TooSlow => self.set((self.work / 4).max(LEAST)),
            _ => self.run_times.push(trial.run_time),
        }
    }

    /// Doubles the budget if it is time to, with this share of the search gone.
    pub(super) fn rise(&mut self, share: f64) -> bool {
        let not_yet_due = LAST_DOUBLINGS.iter().filter(|&&due| share < due).count();
        let due = self.most_work >> not_yet_due;
        let mut latest = self.run_times.iter().rev().take(4 * SAMPLE);
        let rises = self.work < due
            && self.run_times.len() >= SAMPLE
            && latest.all(|&time| time <= self.tolerable / SLOWDOWN);
        if rises {
            self.set((self.work * 2).min(due));
        }
        rises
    }

    fn set(&mut self, work: u64) {
        self.work = work;
        self.run_times.clear();
    }
}
