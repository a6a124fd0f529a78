//! The space-separated fields of a log line.

use crate::error::{Cause, Result, invalid, quote};

pub(super) struct Fields<'a> {
    line: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    pub(super) fn new(line: &'a [u8]) -> Self {
        Self { line, rest: line.trim_ascii_start() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next field, which is empty at the end of the line.
    #[inline]
    pub(super) fn word(&mut self) -> &'a [u8] {
        let length = self.rest.iter().position(u8::is_ascii_whitespace).unwrap_or(self.rest.len());
        self.advance(length)
    }

    /// The next `length` bytes, which may hold spaces.
    pub(super) fn bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        match usize::try_from(length) {
            Ok(length) if length <= self.rest.len() => Ok(self.advance(length)),
            _ => Err(self.expected("a longer string")),
        }
    }

    pub(super) fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.rest)
    }

    /// A hexadecimal number, with or without `0x`.
    #[inline]
    pub(super) fn hex(&mut self, what: &str) -> Result<u64> {
        let word = self.word();
        digits::<16>(strip_hex_prefix(word).unwrap_or(word)).ok_or_else(|| self.expected(what))
    }

    #[inline]
    pub(super) fn decimal(&mut self, what: &str) -> Result<u64> {
        digits::<10>(self.word()).ok_or_else(|| self.expected(what))
    }

    pub(super) fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.expected("no more fields")) }
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Cause {
        invalid!("expected {what} in {}; mend or remove the line", quote(self.line))
    }

    #[inline]
    fn advance(&mut self, length: usize) -> &'a [u8] {
        let (field, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        field
    }
}

pub(super) fn strip_hex_prefix(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => Some(digits),
        _ => None,
    }
}

/// A number that is nothing but digits, and fits.
#[inline]
pub(super) fn digits<const RADIX: u32>(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |number, &byte| {
        number.checked_mul(RADIX.into())?.checked_add(char::from(byte).to_digit(RADIX)?.into())
    })
}
