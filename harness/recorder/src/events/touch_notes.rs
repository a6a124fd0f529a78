//! The bytes that new blocks left untouched. They are learnt later, so they wait in a temporary
//! file, in order of allocation, for the finishing pass.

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
            let note = [allocation, untouched].map(u64::to_le_bytes);
            let written = self.file.take().map_or_else(tempfile::tempfile, Ok).and_then(|file| {
                self.file.insert(file).write_all_at(note.as_flattened(), ordinal * NOTE_BYTES)
            });
            self.error = written.err();
        }
    }

    /// Each allocation that left bytes untouched, with their count, in order.
    pub(crate) fn untouched(&self) -> Option<impl Iterator<Item = [u64; 2]>> {
        Some(read_notes(self.file.as_ref()?).filter(|&[_, bytes]| bytes > 0))
    }
}

/// The pairs of numbers in the rest of a file.
pub(super) fn read_notes(file: &File) -> impl Iterator<Item = [u64; 2]> {
    let mut file = BufReader::new(file);
    std::iter::from_fn(move || {
        let mut note = [[0; 8]; 2];
        file.read_exact(note.as_flattened_mut()).ok()?;
        Some(note.map(u64::from_le_bytes))
    })
}
