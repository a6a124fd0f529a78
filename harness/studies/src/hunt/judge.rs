//! What the search and the shrinker know of the world. Tests give them a made-up one.

use std::time::{Duration};

use unheap_replay::{Failure};

use super::steps::{Step};
use super::expand::{Candidate};
use crate::shared::error::{Error};

pub(super) trait Judge {
    /// The time since the hunt began.
    fn now(&self) -> Duration;

    /// The share by which two figures of one trace may differ by chance.
    fn noise(&self) -> f64;

    /// Replays a trace, unless that takes past `deadline`. A figure below `bar` is of no use, and
    /// need not be exact.
    fn trial(&mut self, steps: &[Step], bar: f64, deadline: Duration) -> Result<Trial, Error>;
}

#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub(super) outcome: Outcome,
    /// The event after which the rest of the trace seems to add nothing, counted from 1.
    pub(super) event: Option<u64>,
    /// How long one run took.
    pub(super) run_time: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    /// Footprint over live bytes, or the slowest call's nanoseconds.
    Figure(f64),
    /// The back end returned null, or took more memory than a hunt allows.
    TooLarge,
    TooSlow,
    /// The back end crashed or hung.
    Failed(Failure),
}

impl Outcome {
    pub(super) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

/// A candidate worth keeping, and how it fared.
#[derive(Clone, Debug)]
pub(super) struct Catch {
    pub(super) candidate: Candidate,
    pub(super) trial: Trial,
}
