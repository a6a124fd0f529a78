//! A column: LEB128 numbers, and strings behind their length.

use super::damaged;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Column {
    pub(super) bytes: Vec<u8>,
    /// As it was stored, if it was read from a file. That spares a copy packing it again.
    pub(super) packed: Option<Vec<u8>>,
    read: usize,
}

impl Column {
    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, packed: None, read: 0 }
    }

    #[inline]
    pub(super) fn put(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    pub(super) fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.read == self.bytes.len()
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> Result<u64> {
        match self.bytes.get(self.read) {
            Some(&byte @ ..0x80) => {
                self.read += 1;
                Ok(byte.into())
            }
            _ => self.take_long(),
        }
    }

    /// For a column whose numbers take one byte or two, with no pattern that a branch could learn.
    #[inline(always)]
    pub(super) fn take_mixed(&mut self) -> Result<u64> {
        match self.bytes.get(self.read..self.read + 2) {
            Some(&[low, high]) if low & high < 0x80 => {
                let is_long = u64::from(low >> 7);
                self.read += 1 + is_long as usize;
                Ok(u64::from(low & 0x7f) | (u64::from(high) << 7) & is_long.wrapping_neg())
            }
            _ => self.take_long(),
        }
    }

    #[inline(never)]
    fn take_long(&mut self) -> Result<u64> {
        let mut number = 0;
        let mut shift = 0;
        while let (Some(&byte), 0..64) = (self.bytes.get(self.read), shift) {
            self.read += 1;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
            shift += 7;
        }
        Err(damaged("a number is cut off"))
    }

    pub(super) fn take_bytes(&mut self) -> Result<&[u8]> {
        let length = self.take()? as usize;
        let bytes = self.bytes[self.read..].get(..length);
        let bytes = bytes.ok_or_else(|| damaged("a string is cut off"))?;
        self.read += length;
        Ok(bytes)
    }

    pub(super) fn take_text(&mut self) -> Result<&str> {
        str::from_utf8(self.take_bytes()?).map_err(|_| damaged("a string is not UTF-8"))
    }
}
