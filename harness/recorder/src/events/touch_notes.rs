//! The bytes that blocks left untouched at their birth. They are learnt later, so they wait in a
//! temporary file, in order of birth, for the finishing pass.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

const NOTE_BYTES: u64 = 16;

#[derive(Default)]
pub(crate) struct TouchNotes {
    /// For each tracked block, its allocation and untouched bytes, or a hole if it has none.
    file: Option<File>,
    pub(super) error: Option<io::Error>,
}

impl TouchNotes {
    /// `ordinal` is the block's place among the tracked ones, and `allocation` among all.
    pub(super) fn add(&mut self, ordinal: u64, allocation: u64, untouched: u64) {
        if untouched > 0 && self.error.is_none() {
            let note = u128::from(allocation) | u128::from(untouched) << 64;
            let written = self.file.take().map_or_else(tempfile::tempfile, Ok).and_then(|file| {
                self.file.insert(file).write_all_at(&note.to_le_bytes(), ordinal * NOTE_BYTES)
            });
            self.error = written.err();
        }
    }

    /// Each allocation that left bytes untouched, with their count, in order.
    pub(crate) fn untouched(&self) -> Option<impl Iterator<Item = [u64; 2]>> {
        let mut notes = BufReader::new(self.file.as_ref()?);
        let next = move || {
            let mut note = [0; NOTE_BYTES as usize];
            notes.read_exact(&mut note).ok()?;
            let note = u128::from_le_bytes(note);
            Some([note as u64, (note >> 64) as u64])
        };
        Some(std::iter::from_fn(next).filter(|&[_, bytes]| bytes > 0))
    }
}
