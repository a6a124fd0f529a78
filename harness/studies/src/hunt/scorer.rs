//! How the search and the shrinker score a trace. Tests give them a made-up allocator and clock.

use std::time::Duration;

use unheap_check::editable::Step;
use unheap_replay::RunFailure;

use super::expand::Candidate;
use crate::shared::error::Error;

pub(super) trait Scorer {
    /// The time since the hunt began.
    fn now(&self) -> Duration;

    /// The share by which two figures of one trace may differ by chance.
    fn noise(&self) -> f64;

    /// Replays a trace, unless that takes past `deadline`. A figure below `threshold` is of no use,
    /// and need not be exact.
    fn trial(
        &mut self,
        steps: &[Step],
        threshold: f64,
        deadline: Duration,
    ) -> Result<ScoredRun, Error>;
}

#[derive(Clone, Debug)]
pub(super) struct ScoredRun {
    pub(super) score: Score,
    /// The event after which the rest of the trace seems to add nothing, counted from 1.
    pub(super) event: Option<u64>,
    /// How long one run took.
    pub(super) run_time: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Score {
    /// Footprint over live bytes, or the slowest call's nanoseconds.
    Figure(f64),
    /// The back end returned null, or took more memory than a hunt allows.
    TooLarge,
    TooSlow,
    /// The back end crashed, hung or broke a rule.
    Failed(RunFailure),
}

impl Score {
    pub(super) fn failure(&self) -> Option<&RunFailure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

/// A candidate worth keeping, and how it fared.
#[derive(Clone, Debug)]
pub(super) struct WorstCase {
    pub(super) candidate: Candidate,
    pub(super) trial: ScoredRun,
}
