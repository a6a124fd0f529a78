//! A capture's bytes: numbers and names, in checksummed chunks.

use std::io::{self, Write};

use crate::os;

const SIGNATURE: &[u8] = b"\x89UHC\r\n\x1a\n\x01\0\0\0";
const CHUNK_BYTES: usize = 1 << 16;
/// Its length and checksum.
const HEADER_BYTES: usize = 8;
/// No call's records take more.
const CALL_BYTES: usize = 4096;

pub(super) struct Chunks {
    out: Box<dyn Write + Send>,
    /// Made before the capture starts, and never grown.
    bytes: Box<[u8; CHUNK_BYTES]>,
    length: usize,
    checksum: Adler32,
    /// A write beyond the limit on a file's size would end the game with a signal.
    room: u64,
    /// After a failure nothing more is written.
    pub(super) outcome: io::Result<()>,
}

impl Chunks {
    pub(super) fn new(out: Box<dyn Write + Send>) -> Self {
        let (bytes, checksum) = (Box::new([0; CHUNK_BYTES]), Adler32 { sum: 1, sum_of_sums: 0 });
        let room = os::most_file_bytes();
        let mut chunks = Self { out, bytes, length: 0, checksum, room, outcome: Ok(()) };
        SIGNATURE.iter().for_each(|&byte| chunks.byte(byte));
        chunks.write();
        chunks
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.length > CHUNK_BYTES - CALL_BYTES
    }

    #[inline]
    pub(super) fn byte(&mut self, byte: u8) {
        self.bytes[self.length % CHUNK_BYTES] = byte;
        self.length += 1;
    }

    #[inline]
    pub(super) fn number(&mut self, mut number: u64) {
        let mut length = self.length;
        while number >= 0x80 {
            self.bytes[length % CHUNK_BYTES] = number as u8 | 0x80;
            (length, number) = (length + 1, number >> 7);
        }
        self.length = length;
        self.byte(number as u8);
    }

    #[inline]
    pub(super) fn address(&mut self, address: usize, previous: &mut usize) {
        let step =
            (address as u64).wrapping_sub(std::mem::replace(previous, address) as u64) as i64;
        self.number((step << 1 ^ step >> 63) as u64);
    }

    pub(super) fn text(&mut self, text: &[u8], most_bytes: usize) {
        let text = &text[..text.len().min(most_bytes)];
        self.number(text.len() as u64);
        self.bytes[self.length..][..text.len()].copy_from_slice(text);
        self.length += text.len();
    }

    #[cold]
    pub(super) fn flush(&mut self) {
        let (header, body) = self.bytes[..self.length].split_at_mut(HEADER_BYTES);
        if !body.is_empty() {
            let words = [body.len() as u32, self.checksum.add(body)].map(u32::to_le_bytes);
            header.copy_from_slice(words.as_flattened());
            self.write();
        }
    }

    fn write(&mut self) {
        if self.outcome.is_ok() {
            let fitting = self.room.min(self.length as u64);
            self.room -= fitting;
            self.outcome =
                self.out.write_all(&self.bytes[..fitting as usize]).and_then(|()| self.out.flush());
            if fitting < self.length as u64 {
                self.outcome = Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        self.length = HEADER_BYTES;
    }
}

/// Written out, so that a game that links this crate gains no dependency.
struct Adler32 {
    sum: u32,
    sum_of_sums: u32,
}

impl Adler32 {
    fn add(&mut self, bytes: &[u8]) -> u32 {
        // The sums cannot overflow within so many bytes.
        for run in bytes.chunks(5552) {
            let (mut sum, mut sum_of_sums) = (self.sum, self.sum_of_sums);
            for &byte in run {
                sum += u32::from(byte);
                sum_of_sums += sum;
            }
            (self.sum, self.sum_of_sums) = (sum % 65521, sum_of_sums % 65521);
        }
        self.sum_of_sums << 16 | self.sum
    }
}
