//! Splits a stream into lines, in bounded memory.

use std::io::Read;

use crate::error::{Result, invalid};
use crate::files::input::Input;

pub(super) const MAX_LINE_BYTES: usize = 4 << 20;
const UPCOMING_BYTES: usize = 4 << 10;
const READ_BYTES: u64 = 64 << 10;

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    /// The last line, if it has no line end. That of a cut compressed stream is left out.
    Unended(&'a [u8]),
}

pub(super) struct Lines {
    pub(super) input: Input,
    terminator: u8,
    buffer: Vec<u8>,
    start: usize,
    pub(super) bytes_read: u64,
}

impl Lines {
    pub(super) fn new(input: Input) -> Self {
        let terminator = terminator(input.head());
        Self { input, terminator, buffer: Vec::new(), start: 0, bytes_read: 0 }
    }

    /// Some of what is next, which may end within a line.
    #[inline]
    pub(super) fn upcoming(&self) -> &[u8] {
        let rest = &self.buffer[self.start..];
        &rest[..rest.len().min(UPCOMING_BYTES)]
    }

    /// Passes over whole lines of what is upcoming.
    #[inline]
    pub(super) fn skip(&mut self, bytes: usize) {
        self.start += bytes;
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<Line<'_>>> {
        loop {
            if let Some(length) = memchr::memchr(self.terminator, &self.buffer[self.start..]) {
                let line = &self.buffer[self.start..][..length];
                self.start += length + 1;
                return Ok(Some(Line::Whole(without_return(line))));
            }
            if !self.refill()? {
                self.start = self.buffer.len();
                // 0x1a is the end-of-file mark that some Windows tools append.
                let blank = self.buffer.iter().all(|&b| b.is_ascii_whitespace() || b == 0x1a);
                let is_line = !blank && !self.input.is_cut_short();
                return Ok(is_line.then_some(Line::Unended(without_return(&self.buffer))));
            }
        }
    }

    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() > MAX_LINE_BYTES {
            return Err(invalid!("this line is longer than 4 MiB; check that the file is a trace"));
        }
        // A long line is searched again after each read, so its reads double.
        let wanted =
            READ_BYTES.max(self.buffer.len().min(MAX_LINE_BYTES - self.buffer.len()) as u64);
        let count = self.input.by_ref().take(wanted).read_to_end(&mut self.buffer)?;
        self.bytes_read += count as u64;
        Ok(count > 0)
    }
}

/// The lines at the start of a file, as [`Lines`] will yield them.
pub(super) fn split(head: &[u8]) -> Vec<&[u8]> {
    let terminator = terminator(head);
    head.split(|&byte| byte == terminator).map(without_return).collect()
}

/// Old Mac spreadsheets end lines with a carriage return alone.
fn terminator(head: &[u8]) -> u8 {
    if !head.contains(&b'\n') && head.contains(&b'\r') { b'\r' } else { b'\n' }
}

fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}
