//! A process's most anonymous RSS, from samples and from the kernel's high-water mark.
//!
//! The mark catches a peak between two samples, but also counts files and shared memory. So each
//! rise of it is taken less the most of those in the samples on either side.

use crate::os::maps::bytes_in;

/// The kernel's counts of pages are not exact.
const SLACK_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Peak {
    pub(super) bytes: u64,
    /// These two are of the last sample.
    mark_bytes: u64,
    file_bytes: u64,
}

impl Peak {
    /// Takes the text of `/proc/PID/status`, and returns the anonymous RSS now.
    pub(super) fn sample(&mut self, status: &str) -> Option<u64> {
        let field = |name| status.lines().find_map(|line| bytes_in(line, name));
        let (now, mark_bytes) = (field("RssAnon")? + field("VmSwap")?, field("VmHWM")?);
        let file_bytes = field("RssFile")? + field("RssShmem")?;
        let between = mark_bytes.saturating_sub(file_bytes.max(self.file_bytes));
        let bytes =
            self.bytes.max(now).max(if mark_bytes == self.mark_bytes { 0 } else { between });
        *self = Self { bytes, mark_bytes, file_bytes };
        Some(now)
    }

    /// Whether files that have gone left the mark so high that it could hide a new peak.
    pub(super) fn is_mark_too_high(&self) -> bool {
        self.mark_bytes > self.bytes + self.file_bytes + SLACK_BYTES
    }
}

#[cfg(test)]
mod tests {
    fn peak_of(samples: &[[u64; 3]]) -> u64 {
        let mut peak = super::Peak::default();
        for [anonymous, file, mark] in samples {
            peak.sample(&format!(
                "VmHWM: {mark} kB\nRssAnon: {anonymous} kB\nRssFile: {file} kB\nRssShmem: 0 kB\nVmSwap: 0 kB\n"
            ));
        }
        peak.bytes >> 10
    }

    #[test]
    fn files_neither_hide_a_brief_peak_nor_make_one() {
        assert_eq!(peak_of(&[[1, 2, 3], [1, 2, 42], [1, 82, 83]]), 40);
        assert_eq!(peak_of(&[[1, 2, 3], [1, 82, 83], [1, 2, 83], [1, 2, 83]]), 1);
        assert_eq!(peak_of(&[[1, 82, 83], [1, 2, 83], [1, 2, 42]]), 40);
    }
}
