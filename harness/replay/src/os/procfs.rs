//! A process's memory, as the kernel counts it.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::page_bytes;

/// A kept descriptor of `statm`, which is quick enough to read between calls.
pub(crate) struct Statm {
    file: File,
    page_bytes: u64,
}

/// One reading of `statm`.
#[derive(Clone, Copy)]
pub(crate) struct ProcessBytes {
    /// RSS of any kind.
    pub(crate) resident: u64,
    /// Anonymous RSS, which is what a footprint counts.
    pub(crate) anonymous: u64,
    /// Private writable memory, touched or not.
    pub(crate) committed: u64,
}

/// All that is read at the start and end of a run.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Usage {
    pub(crate) resident_bytes: u64,
    pub(crate) committed_bytes: u64,
    /// The kernel's high-water mark, less what is not anonymous now. It is no more than the true
    /// peak, and catches one that came and went within a call.
    pub(crate) high_water_bytes: u64,
    pub(crate) shared_bytes: u64,
    pub(crate) page_faults: u64,
}

impl Statm {
    /// `process` is an id, or `self`.
    pub(crate) fn of(process: impl Display) -> io::Result<Self> {
        let file = File::open(format!("/proc/{process}/statm"))?;
        Ok(Self { file, page_bytes: page_bytes() as u64 })
    }

    pub(crate) fn read(&self) -> io::Result<ProcessBytes> {
        let mut buffer = [0; 160];
        let length = self.file.read_at(&mut buffer, 0)?;
        let text = str::from_utf8(&buffer[..length]).map_err(|_| malformed())?;
        let mut numbers = text.split(' ').map(str::parse::<u64>);
        let mut nth = |skipped| numbers.nth(skipped).and_then(Result::ok).ok_or_else(malformed);
        let [resident, not_anonymous, committed] =
            [nth(1)?, nth(0)?, nth(2)?].map(|pages| pages * self.page_bytes);
        Ok(ProcessBytes { resident, anonymous: resident.saturating_sub(not_anonymous), committed })
    }

    /// The usage of this process, whose `statm` this must be.
    pub(crate) fn usage(&self) -> io::Result<Usage> {
        // SAFETY: zeros are a valid `rusage`, which the call fills.
        let rusage = unsafe {
            let mut rusage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &raw mut rusage);
            rusage
        };
        let status = &std::fs::read_to_string("/proc/self/status")?;
        let now = self.read()?;
        Ok(Usage {
            resident_bytes: now.anonymous,
            committed_bytes: now.committed,
            high_water_bytes: high_water_in(status).ok_or_else(malformed)?,
            shared_bytes: kib_field(status, "RssShmem:").ok_or_else(malformed)?,
            page_faults: (rusage.ru_minflt + rusage.ru_majflt) as u64,
        })
    }
}

/// Another process's [`Usage::high_water_bytes`].
pub(crate) fn high_water_of(pid: u32) -> Option<u64> {
    high_water_in(&std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?)
}

pub(crate) fn threads_of(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Threads:"))?.trim().parse().ok()
}

/// Sets a process's mark to what is resident now.
pub(crate) fn reset_high_water(pid: u32) -> io::Result<()> {
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5")
}

fn high_water_in(status: &str) -> Option<u64> {
    let field = |name| kib_field(status, name);
    Some(field("VmHWM:")?.saturating_sub(field("RssFile:")? + field("RssShmem:")?))
}

/// Reads a line such as `VmHWM:  1024 kB`, as bytes.
pub(super) fn kib_field(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.trim().strip_suffix(" kB")?.parse::<u64>().ok().map(|kib| kib << 10)
}

fn malformed() -> io::Error {
    io::ErrorKind::InvalidData.into()
}
