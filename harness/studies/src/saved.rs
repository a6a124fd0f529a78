//! What all saved results have in common, and reading one back.

use std::path::Path;
use std::time::Duration;

use unheap_replay::{self as replay, FailureKind};
use unheap_report::AnyResult;
use unheap_report::compare::{Failure, Machine, Status};

use crate::compare::Pass;
use crate::{Error, text};

const MOST_MIB: u64 = 64;
/// The beginnings of the variables that tune well-known allocators.
const TUNING_VARIABLES: [&str; 7] =
    ["GLIBC_TUNABLES", "MALLOC_", "MIMALLOC_", "_RJEM_", "TCMALLOC_", "TBB_MALLOC_", "SCUDO_"];

/// Reads what any command saved with `--json`.
pub fn read_result(path: &Path) -> Result<AnyResult, Error> {
    AnyResult::parse(&text::read(path, MOST_MIB)?)
        .map_err(|reason| Error::Unsuitable { name: path.display().to_string(), reason })
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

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
    let pass = pass.map(|pass| pass.name().to_owned());
    (status, Some(Failure { pass, event: failure.event, detail: failure.detail }))
}

pub(crate) fn machine() -> Machine {
    let machine = replay::Machine::detect();
    let environment = std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .filter(|(name, _)| TUNING_VARIABLES.iter().any(|start| name.starts_with(start)));
    Machine {
        cpu: machine.cpu,
        cores: machine.cores as u64,
        memory_bytes: machine.memory_bytes,
        kernel: machine.kernel,
        page_bytes: machine.page_bytes,
        transparent_huge_pages: machine.huge_pages,
        environment: environment.collect(),
        debug_build: cfg!(debug_assertions),
    }
}
