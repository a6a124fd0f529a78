//! The machine that the figures belong to.

use std::fs::read_to_string;

use super::page_bytes;
use super::procfs::kib_field;

/// What decides whether two results can be compared. Whatever the system hides is `None`.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The processor's model.
    pub cpu: Option<String>,
    /// The cores that this process may use.
    pub cores: usize,
    /// Installed memory.
    pub memory_bytes: Option<u64>,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The length of a page.
    pub page_bytes: u64,
    /// The system's setting for transparent huge pages: `always`, `madvise` or `never`.
    pub huge_pages: Option<String>,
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
        Self {
            cpu: read("/proc/cpuinfo").and_then(cpu),
            cores: cores(),
            memory_bytes: meminfo("MemTotal:"),
            kernel: read("/proc/sys/kernel/osrelease").map(|text| text.trim().to_owned()),
            page_bytes: page_bytes() as u64,
            huge_pages: read("/sys/kernel/mm/transparent_hugepage/enabled").and_then(chosen),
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
