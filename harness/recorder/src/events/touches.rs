//! Touched bytes, which are learnt when a block dies, and needed where it was born. They wait in a
//! temporary file, in order of birth, for the finishing pass.
//!
//! The blocks that a process leaves behind are looked at from outside: when it exits, and now and
//! then before that, in case it is killed.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustc_hash::FxHashMap;
use unheap_trace::Slot;

use crate::pace::Pace;
use crate::page_map::PageMap;
use crate::pages;
use crate::protocol::UNKNOWN;

const SURVEY_EVERY: Duration = Duration::from_millis(200);
const SURVEY_REST: u32 = 50;
const NOTE_BYTES: u64 = 16;

struct Tracked {
    address: u64,
    size: u64,
    /// Its place among all allocations, and among the tracked ones.
    allocation: u64,
    ordinal: u64,
    surveyed: u64,
}

pub(crate) struct Touches {
    live: FxHashMap<Slot, Tracked>,
    count: u64,
    /// For each tracked block, its allocation and untouched bytes, or a hole if it has none.
    notes: Option<File>,
    error: Option<io::Error>,
    surveying: Pace,
    has_exited: bool,
}

impl Default for Touches {
    fn default() -> Self {
        let (live, count, notes, error, has_exited) = Default::default();
        Self {
            live,
            count,
            notes,
            error,
            surveying: Pace::new(SURVEY_EVERY, SURVEY_REST),
            has_exited,
        }
    }
}

impl Touches {
    pub(crate) fn track(&mut self, slot: Slot, [address, size]: [u64; 2], allocation: u64) {
        self.live.insert(
            slot,
            Tracked { address, size, allocation, ordinal: self.count, surveyed: UNKNOWN },
        );
        self.count += 1;
    }

    pub(crate) fn settle(&mut self, slot: Slot, touched: u64) {
        if let Some(block) = self.live.remove(&slot) {
            self.note(&block, touched);
        }
    }

    pub(crate) fn survey_if_due(&mut self, page_map: &PageMap) {
        if !self.live.is_empty()
            && !self.has_exited
            && let Some(began) = self.surveying.begin()
        {
            self.survey(page_map);
            self.surveying.end(began);
        }
    }

    pub(crate) fn survey_at_exit(&mut self, page_map: &PageMap) {
        self.survey(page_map);
        self.has_exited = true;
    }

    /// Settles the blocks that are still live, and says what is doubtful.
    pub(crate) fn finish(&mut self, page_map: &PageMap) -> Option<String> {
        let live = std::mem::take(&mut self.live);
        live.values().for_each(|block| self.note(block, block.surveyed));
        match (&self.error, page_map.is_open()) {
            (Some(error), _) => Some(format!("some blocks count as written in full: {error}")),
            _ if live.is_empty() => None,
            (_, false) => {
                Some("the last live blocks could not be seen, and count as written".into())
            }
            _ if self.has_exited => None,
            _ => Some(
                "the process ended abruptly, so its last writes to live blocks are missed".into(),
            ),
        }
    }

    /// Each allocation that left bytes untouched, with their count, in order.
    pub(crate) fn untouched(&self) -> Option<impl Iterator<Item = [u64; 2]>> {
        let mut notes = BufReader::new(self.notes.as_ref()?);
        let next = move || {
            let mut note = [0; NOTE_BYTES as usize];
            notes.read_exact(&mut note).ok()?;
            let note = u128::from_le_bytes(note);
            Some([note as u64, (note >> 64) as u64])
        };
        Some(std::iter::from_fn(next).filter(|&[_, bytes]| bytes > 0))
    }

    fn note(&mut self, block: &Tracked, touched: u64) {
        let untouched = block.size.saturating_sub(touched);
        if untouched > 0 && self.error.is_none() {
            let note = u128::from(block.allocation) | u128::from(untouched) << 64;
            let written = self.notes.take().map_or_else(tempfile::tempfile, Ok).and_then(|file| {
                self.notes
                    .insert(file)
                    .write_all_at(&note.to_le_bytes(), block.ordinal * NOTE_BYTES)
            });
            self.error = written.err();
        }
    }

    fn survey(&mut self, page_map: &PageMap) {
        for block in self.live.values_mut() {
            let (address, size) = (block.address as usize, block.size as usize);
            match pages::touched_bytes(address, size, |range| page_map.written_pages(range)) {
                UNKNOWN => {}
                touched => block.surveyed = touched,
            }
        }
    }
}
