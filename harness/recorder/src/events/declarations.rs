//! Lifetimes that the engine declared. A trace may hold only those that were kept, which is known
//! only at its end, so they wait in a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::num::NonZeroU16;

use unheap_trace::Lifetime;

use super::touch_notes::read_notes;

#[derive(Default)]
pub(crate) struct Declarations(Option<io::Result<BufWriter<File>>>);

impl Declarations {
    /// `allocation` counts from 0, and `lifetime` is as the engine reported it.
    pub(super) fn add(&mut self, allocation: u64, lifetime: u64) {
        if decode(lifetime) == Lifetime::Heap {
            return;
        }
        let notes = self.0.get_or_insert_with(|| tempfile::tempfile().map(BufWriter::new));
        let note = [allocation, lifetime].map(u64::to_le_bytes);
        if let Ok(Err(error)) = notes.as_mut().map(|file| file.write_all(note.as_flattened())) {
            *notes = Err(error);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Gives each allocation's lifetime in turn.
    pub(crate) fn read(&mut self) -> io::Result<impl Iterator<Item = Lifetime>> {
        let file = match &mut self.0 {
            None => None,
            Some(Err(error)) => return Err(io::Error::other(error.to_string())),
            Some(Ok(file)) => file.rewind().and(Ok(Some(file.get_ref())))?,
        };
        let mut notes = file.into_iter().flat_map(read_notes).peekable();
        Ok((0..).map(move |allocation| {
            let note = notes.next_if(|&[declared, _]| declared == allocation);
            note.map_or(Lifetime::Heap, |[_, lifetime]| decode(lifetime))
        }))
    }
}

fn decode(lifetime: u64) -> Lifetime {
    match u16::try_from(lifetime).ok().and_then(NonZeroU16::new) {
        Some(frames) => Lifetime::Frames(frames),
        None if lifetime == u64::from(u32::MAX) => Lifetime::Scope,
        None => Lifetime::Heap,
    }
}
