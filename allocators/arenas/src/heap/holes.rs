//! Finds a hole for a length in constant time, by two-level segregated fit (TLSF): 16 lists for
//! each doubling of length, and a bit for each list that has a hole.

use super::extents::{Extents, GRANULE, NONE, RecordId, Relaxed};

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
    pub(super) fn insert(&mut self, extents: &Extents, id: RecordId) {
        let list = list_of(extents[id].length.get());
        extents.link(&mut self.heads[list], id);
        self.occupied[list / 64] |= 1 << (list % 64);
    }

    #[inline]
    pub(super) fn remove(&mut self, extents: &Extents, id: RecordId) {
        let list = list_of(extents[id].length.get());
        extents.unlink(&mut self.heads[list], id);
        self.occupied[list / 64] &= !(u64::from(self.heads[list] == NONE) << (list % 64));
    }

    /// One of the shortest holes that hold so many granules, at an alignment in bytes.
    #[inline]
    pub(super) fn fitting(&self, extents: &Extents, length: u32, align: usize) -> Option<RecordId> {
        let found = self.at_least(extents, length)?;
        let hole = &extents[found];
        if extents.padding(hole.start.get(), align) <= (hole.length.get() - length) as usize {
            return Some(found);
        }
        self.at_least(extents, length.checked_add(u32::try_from(align / GRANULE - 1).ok()?)?)
    }

    #[inline]
    fn at_least(&self, extents: &Extents, length: u32) -> Option<RecordId> {
        let list = list_of(length);
        let mut peers = extents.list(self.heads[list]).take(TRIES);
        peers.find(|&id| extents[id].length.get() >= length).or_else(|| {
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

    /// Takes time in proportion to the number of holes of about the greatest length.
    pub(super) fn longest_bytes(&self, extents: &Extents) -> usize {
        let peers = extents.list(self.longest().unwrap_or(NONE));
        peers.map(|id| extents[id].size()).max().unwrap_or(0)
    }
}
