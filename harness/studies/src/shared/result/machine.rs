//! The machine on which a result was measured.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unheap_replay as replay;

/// The beginnings of the variables that tune well-known allocators.
const TUNING_VARIABLES: [&str; 7] =
    ["GLIBC_TUNABLES", "MALLOC_", "MIMALLOC_", "_RJEM_", "TCMALLOC_", "TBB_MALLOC_", "SCUDO_"];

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Machine {
    pub cpu: Option<String>,
    pub cores: u64,
    pub memory_bytes: Option<u64>,
    pub kernel: Option<String>,
    pub page_bytes: u64,
    pub transparent_huge_pages: Option<String>,
    /// Inherited variables that tune an allocator.
    pub environment: BTreeMap<String, String>,
    pub debug_build: bool,
}
