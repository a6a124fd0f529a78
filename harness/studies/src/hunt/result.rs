//! The result of `unheap hunt`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::compare::Row;
use crate::shared::result::{Machine, Pass};

/// With less live, a ratio would tell of start-up costs and not of fragmentation.
pub(crate) const FAIR_LIVE_BYTES: u64 = 8 << 20;

/// What a hunt makes as bad as it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Goal {
    Fragmentation,
    Latency,
}

impl Goal {
    /// The pass of `compare` that measures it.
    pub(crate) fn pass(self) -> Pass {
        match self {
            Self::Fragmentation => Pass::Memory,
            Self::Latency => Pass::Latency,
        }
    }

    /// Its name on the command line and in results.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fragmentation => "fragmentation",
            Self::Latency => "latency",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hunt {
    pub goal: Goal,
    pub seed: u64,
    pub time_ns: u64,
    pub timeout_ns: u64,
    pub live_bound_bytes: u64,
    pub candidates: u64,
    pub events: u64,
    pub events_before_shrinking: u64,
    pub threads: u64,
    pub recipe: Vec<StageDescription>,
    pub refusals: Option<Refusals>,
    /// The first crash or hang, whether or not the final measurement met it again.
    pub finding: Option<String>,
    /// The final measurement of the saved trace.
    #[serde(flatten)]
    pub row: Row,
    pub machine: Machine,
}

/// A part of the winning pattern, in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StageDescription {
    pub when: String,
    pub steps: Vec<String>,
}

/// The candidates to which the back end returned null, and the one that asked for least.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusals {
    pub candidates: u64,
    pub request_bytes: u64,
    pub live_bytes: u64,
    pub fixed_heap_bytes: Option<u64>,
}
