//! Finds a hole for a length in constant time, by two-level segregated fit (TLSF): 16 lists for
//! each doubling of length, and a bit for each list that has a hole.

use super::records::{NONE, RecordId, Records};

const SPLIT_LOG2: u32 = 4;
const LISTS: usize = list_of(u32::MAX) + 1;
/// How many holes to try in the one list where some are too short.
const TRIES: usize = 4;

#[inline]
const fn list_of(length: u32) -> usize {
    let shift = (length | 1 << SPLIT_LOG2).ilog2() - SPLIT_LOG2;
    ((shift << SPLIT_LOG2) + (length >> shift)) as usize
}

pub(super) struct Holes {
    occupied: [u64; LISTS.div_ceil(64)],
    heads: [RecordId; LISTS],
}

impl Holes {
    pub(super) const EMPTY: Self = Self { occupied: [0; _], heads: [NONE; _] };

    #[inline]
    pub(super) fn insert(&mut self, records: &mut Records, id: RecordId) {
        let list = list_of(records[id].length);
        records.link(&mut self.heads[list], id);
        self.occupied[list / 64] |= 1 << (list % 64);
    }

    #[inline]
    pub(super) fn remove(&mut self, records: &mut Records, id: RecordId) {
        let list = list_of(records[id].length);
        records.unlink(&mut self.heads[list], id);
        self.occupied[list / 64] &= !(u64::from(self.heads[list] == NONE) << (list % 64));
    }

    /// One of the shortest holes of at least this length.
    #[inline]
    pub(super) fn fitting(&self, records: &Records, length: u32) -> Option<RecordId> {
        let list = list_of(length);
        let mut peers = records.list(self.heads[list]).take(TRIES);
        peers.find(|&id| records[id].length >= length).or_else(|| {
            let (mut word, mut mask) = (list / 64, u64::MAX << 1 << (list % 64));
            while self.occupied.get(word)? & mask == 0 {
                (word, mask) = (word + 1, u64::MAX);
            }
            Some(self.heads[word * 64 + (self.occupied[word] & mask).trailing_zeros() as usize])
        })
    }

    /// The head of the list that holds the longest holes.
    pub(super) fn longest(&self) -> Option<RecordId> {
        let word = self.occupied.iter().rposition(|&bits| bits != 0)?;
        Some(self.heads[word * 64 + self.occupied[word].ilog2() as usize])
    }
}
