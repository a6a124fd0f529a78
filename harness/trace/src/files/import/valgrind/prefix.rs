//! The process id and time that valgrind puts before each of its lines.

use crate::files::import::fields::digits;

pub(super) struct Prefixed<'a> {
    /// What another writer to the same stream had put on the line.
    pub(super) before: &'a [u8],
    pub(super) pid: u64,
    pub(super) time_ms: Option<u64>,
    pub(super) text: &'a [u8],
}

/// Finds `--[DD:HH:MM:SS.mmm ]PID--`, or the same between other marks.
pub(super) fn prefixed<'a>(line: &'a [u8], mark: &[u8; 2]) -> Option<Prefixed<'a>> {
    let mut starts = line
        .windows(3)
        .enumerate()
        .filter(|(_, three)| three.starts_with(mark) && three[2].is_ascii_digit());
    starts.find_map(|(start, _)| {
        let rest = &line[start + 2..];
        let (prefix, rest) = rest.split_at(memchr::memchr(mark[0], rest)?);
        let mut words = prefix.rsplitn(2, |&byte| byte == b' ');
        let pid = digits::<10>(words.next()?)?;
        let time_ms = match words.next() {
            Some(time) => Some(milliseconds(time)?),
            None => None,
        };
        let text = rest.strip_prefix(mark)?.trim_ascii();
        Some(Prefixed { before: &line[..start], pid, time_ms, text })
    })
}

fn milliseconds(time: &[u8]) -> Option<u64> {
    let mut parts = time.split(|byte| b":.".contains(byte)).zip([1, 24, 60, 60, 1000]);
    parts.try_fold(0_u64, |total, (part, scale)| {
        total.checked_mul(scale)?.checked_add(digits::<10>(part)?)
    })
}
