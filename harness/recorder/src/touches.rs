//! Touched bytes, which are learnt when a block dies, and needed where it was born. They wait in a
//! temporary file, in order of birth, for the finishing pass.
//!
//! The blocks that a process leaves behind are looked at from outside: when it exits, and now and
//! then before that, in case it is killed.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use unheap_trace::Slot;

use crate::os;
use crate::pages;
use crate::protocol::{PAGE, UNKNOWN};

const SURVEY_EVERY: Duration = Duration::from_millis(200);
/// A survey is followed by at least this many times its own length.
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

pub(super) struct Touches {
    live: FxHashMap<Slot, Tracked>,
    count: u64,
    /// For each tracked block, its allocation and untouched bytes, or a hole if it has none.
    notes: Option<File>,
    error: Option<io::Error>,
    page_map: Option<File>,
    next_survey: Instant,
    has_exited: bool,
}

impl Touches {
    pub(super) fn new(pid: u32) -> Self {
        Self {
            live: FxHashMap::default(),
            count: 0,
            notes: None,
            error: None,
            page_map: File::open(format!("/proc/{pid}/pagemap")).ok(),
            next_survey: Instant::now(),
            has_exited: false,
        }
    }

    pub(super) fn track(&mut self, slot: Slot, [address, size]: [u64; 2], allocation: u64) {
        self.live.insert(
            slot,
            Tracked { address, size, allocation, ordinal: self.count, surveyed: UNKNOWN },
        );
        self.count += 1;
    }

    pub(super) fn settle(&mut self, slot: Slot, touched: u64) {
        if let Some(block) = self.live.remove(&slot) {
            self.note(&block, touched);
        }
    }

    pub(super) fn survey_if_due(&mut self) {
        let began = Instant::now();
        if began >= self.next_survey && !self.live.is_empty() && !self.has_exited {
            self.survey();
            self.next_survey = began + SURVEY_EVERY.max(began.elapsed() * SURVEY_REST);
        }
    }

    pub(super) fn survey_at_exit(&mut self) {
        self.survey();
        self.has_exited = true;
    }

    /// Settles the blocks that are still live, and says what is doubtful.
    pub(super) fn finish(&mut self) -> Option<String> {
        let live = std::mem::take(&mut self.live);
        live.values().for_each(|block| self.note(block, block.surveyed));
        match (&self.error, &self.page_map) {
            (Some(error), _) => Some(format!("some blocks count as written in full: {error}")),
            _ if live.is_empty() => None,
            (_, None) => {
                Some("the last live blocks could not be seen, and count as written".into())
            }
            _ if self.has_exited => None,
            _ => Some(
                "the process ended abruptly, so its last writes to live blocks are missed".into(),
            ),
        }
    }

    /// Each allocation that left bytes untouched, with their count, in order.
    pub(super) fn untouched(&self) -> Option<impl Iterator<Item = [u64; 2]>> {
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

    fn survey(&mut self) {
        let Some(page_map) = &self.page_map else { return };
        let mut entries = vec![0; 64 << 10];
        let most = entries.len() / 8 * PAGE;
        let mut written_pages = |range: std::ops::Range<usize>| {
            let resident = range.clone().step_by(most).try_fold(0, |count, start| {
                let entries = &mut entries[..most.min(range.end - start) / PAGE * 8];
                page_map.read_exact_at(entries, (start / PAGE * 8) as u64).ok()?;
                // An entry's top two bits mean present and swapped.
                Some(count + entries.chunks(8).filter(|entry| entry[7] >> 6 != 0).count())
            })?;
            Some(resident.saturating_sub(os::pages_only_read(page_map, range)))
        };
        for block in self.live.values_mut() {
            match pages::touched_bytes(
                block.address as usize,
                block.size as usize,
                &mut written_pages,
            ) {
                UNKNOWN => {}
                touched => block.surveyed = touched,
            }
        }
    }
}
