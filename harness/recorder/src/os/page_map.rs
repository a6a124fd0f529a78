//! Which of a process's pages hold memory, from `/proc/PID/pagemap`.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use crate::pages::{self, PAGEMAP_SCAN, PageSource, used_length};
use crate::protocol::PAGE;

const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;
const OF_FILE_OR_SHARED: u64 = 1 << 61;
const PAGES_AT_ONCE: usize = 8192;

/// It reads nothing once the program has ended, or has made way for another by `exec`.
pub(crate) struct ProcessPages {
    entries: Option<File>,
    memory: Option<File>,
}

impl ProcessPages {
    pub(crate) fn open(pid: u32) -> Self {
        let [entries, memory] =
            ["pagemap", "mem"].map(|name| File::open(format!("/proc/{pid}/{name}")).ok());
        Self { entries, memory }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.entries.is_some()
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.each_page(0..PAGE as u64, |_, _| {}).is_some()
    }

    /// The runs of pages that are resident or swapped, and are the process's own or else shared.
    pub(crate) fn runs(&self, range: Range<u64>, are_shared: bool) -> Option<Vec<Range<u64>>> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        self.each_page(range, |address, entry| {
            if entry & PRESENT_OR_SWAPPED != 0 && (are_shared || entry & OF_FILE_OR_SHARED == 0) {
                match runs.last_mut().filter(|run| run.end == address) {
                    Some(run) => run.end += PAGE as u64,
                    None => runs.push(address..address + PAGE as u64),
                }
            }
        })?;
        Some(runs)
    }

    fn each_page(&self, range: Range<u64>, mut visit: impl FnMut(u64, u64)) -> Option<()> {
        let pages = range.start / PAGE as u64..range.end / PAGE as u64;
        let mut entries = vec![[0; 8]; PAGES_AT_ONCE.min((pages.end - pages.start) as usize)];
        for first in pages.clone().step_by(PAGES_AT_ONCE) {
            let entries = &mut entries[..PAGES_AT_ONCE.min((pages.end - first) as usize)];
            self.entries.as_ref()?.read_exact_at(entries.as_flattened_mut(), first * 8).ok()?;
            for (page, &entry) in (first..).zip(&*entries) {
                visit(page * PAGE as u64, u64::from_le_bytes(entry));
            }
        }
        Some(())
    }
}

impl PageSource for ProcessPages {
    /// Pages that were only read count too, on a kernel that cannot tell.
    fn written(&self, range: Range<usize>) -> Option<usize> {
        let mut resident = 0_usize;
        self.each_page(range.start as u64..range.end as u64, |_, entry| {
            resident += usize::from(entry & PRESENT_OR_SWAPPED != 0);
        })?;
        if resident == 0 {
            return Some(0);
        }
        let page_map = self.entries.as_ref()?.as_raw_fd();
        let zero_pages = pages::zero_pages(range, |request| {
            // SAFETY: the request is a `pm_scan_arg`, whose buffer outlives the call.
            let count = unsafe { libc::ioctl(page_map, PAGEMAP_SCAN as _, request.as_mut_ptr()) };
            count.try_into().ok()
        });
        Some(resident.saturating_sub(zero_pages))
    }

    fn used(&self, range: Range<usize>) -> Option<usize> {
        let bytes = &mut [0; PAGE][..range.len()];
        self.memory.as_ref()?.read_exact_at(bytes, range.start as u64).ok()?;
        Some(used_length(bytes))
    }
}
