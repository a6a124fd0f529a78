//! The machine that the figures belong to.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use serde::{Deserialize, Serialize};

use super::page_bytes;
use super::procfs::kib_field;

/// The beginnings of the variables that tune well-known allocators.
const TUNING_VARIABLES: [&str; 8] = [
    "UNHEAP_HUGE_PAGES",
    "GLIBC_TUNABLES",
    "MALLOC_",
    "MIMALLOC_",
    "_RJEM_",
    "TCMALLOC_",
    "TBB_MALLOC_",
    "SCUDO_",
];

/// What decides whether two results can be compared. Whatever the system hides is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// The processor's model.
    pub cpu: Option<String>,
    /// The cores that this process may use.
    pub cores: u64,
    /// Installed memory.
    pub memory_bytes: Option<u64>,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The length of a page.
    pub page_bytes: u64,
    /// The system's setting for transparent huge pages: `always`, `madvise` or `never`.
    pub transparent_huge_pages: Option<String>,
    /// Inherited variables that tune an allocator.
    pub environment: BTreeMap<String, String>,
    /// Whether the harness was built without optimisation.
    pub debug_build: bool,
}

impl Machine {
    /// Looks at this machine.
    pub fn detect() -> Self {
        let cpu = |text: String| {
            let line = text.lines().find(|line| line.starts_with("model name"))?;
            Some(line.split_once(':')?.1.trim().to_owned())
        };
        let chosen = |text: String| Some(text.split_once('[')?.1.split_once(']')?.0.to_owned());
        let read = |path| read_to_string(path).ok();
        let environment = std::env::vars_os()
            .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
            .filter(|(name, _)| TUNING_VARIABLES.iter().any(|start| name.starts_with(start)));
        Self {
            cpu: read("/proc/cpuinfo").and_then(cpu),
            cores: cores() as u64,
            memory_bytes: meminfo("MemTotal:"),
            kernel: read("/proc/sys/kernel/osrelease").map(|text| text.trim().to_owned()),
            page_bytes: page_bytes() as u64,
            environment: environment.collect(),
            debug_build: cfg!(debug_assertions),
            transparent_huge_pages: read("/sys/kernel/mm/transparent_hugepage/enabled")
                .and_then(chosen),
        }
    }
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn meminfo(name: &str) -> Option<u64> {
    kib_field(&read_to_string("/proc/meminfo").ok()?, name)
}
