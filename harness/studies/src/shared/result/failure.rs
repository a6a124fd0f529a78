//! How a back end's run ended.

use serde::{Deserialize, Serialize};
use unheap_replay as replay;
use unheap_replay::FailureKind;

pub(crate) fn failure_of(
    pass: Option<Pass>,
    failure: replay::Failure,
) -> (Status, Option<Failure>) {
    let status = match failure.kind {
        FailureKind::OutOfMemory => Status::Oom,
        FailureKind::Crashed => Status::Crashed,
        FailureKind::BrokeRule => Status::Invalid,
        FailureKind::Hung => Status::Timeout,
    };
    (status, Some(Failure { pass, event: failure.event, detail: failure.detail }))
}

/// One way of measuring. Each has its own runs, since one's probes would spoil another's.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pass {
    /// Time per call.
    Time,
    /// The time of each call and frame.
    Latency,
    /// Footprint and fragmentation.
    Memory,
    /// Behaviour under a hard cap.
    Oom,
    /// The oracle's cheap rules. It always runs.
    #[value(skip)]
    Check,
}

impl Pass {
    /// Its name on the command line and in results.
    pub(crate) fn name(self) -> &'static str {
        ["time", "latency", "memory", "oom", "check"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    #[default]
    Ok,
    Oom,
    Crashed,
    Timeout,
    /// It gave a block that breaks one of the oracle's rules.
    Invalid,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        ["ok", "oom", "crashed", "timeout", "invalid"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    /// `None` if it failed as it started.
    pub pass: Option<Pass>,
    pub event: Option<u64>,
    pub detail: String,
}

impl Failure {
    pub(crate) fn words(&self) -> String {
        let event = self.event.map_or(String::new(), |event| format!(", at event {event}"));
        format!("it {}{event}.", self.detail)
    }
}
