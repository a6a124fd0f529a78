//! What is known of each hole, slab and chunk. It lies apart from them, so that the heap never
//! touches a page of blocks, and a stray write to a freed block cannot corrupt it.

use core::ops::{Index, IndexMut, Range};

use super::area::{Table, Zeroable};
use super::zone::GRANULE;

/// A record's index, or [`NONE`].
pub(super) type Id = u32;
pub(super) const NONE: Id = 0;

/// Places and lengths are in granules.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Record {
    pub(super) start: u32,
    /// Or 0 in a spare record.
    pub(super) length: u32,
    pub(super) previous: Id,
    pub(super) next: Id,
    /// In a hole: from here on, its whole pages have been given back or were never used.
    pub(super) swept: u32,
    /// In a slab: how many blocks it has. In a chunk 1, and in a hole 0.
    pub(super) blocks: u32,
    /// In a slab: a bit for each free block. In a chunk: the one below it.
    pub(super) free: u64,
}

// SAFETY: it holds only integers.
unsafe impl Zeroable for Record {}

impl Record {
    #[inline]
    pub(super) fn end(&self) -> u32 {
        self.start + self.length
    }

    /// Its offsets among the zone's blocks.
    pub(super) fn bytes(&self) -> Range<usize> {
        self.start as usize * GRANULE..self.end() as usize * GRANULE
    }

    #[inline]
    pub(super) fn is_hole(&self) -> bool {
        self.blocks == 0 && self.length != 0
    }
}

/// Each extent in use holds a claim on a record, so that freeing it never needs memory.
pub(super) struct Records {
    table: Table<Record>,
    claimed: u32,
    highest: Id,
    spare: Id,
}

impl Records {
    pub(super) const fn new(table: Table<Record>) -> Self {
        Self { table, claimed: 0, highest: NONE, spare: NONE }
    }

    pub(super) fn count(&self) -> usize {
        self.claimed as usize
    }

    /// Faults in the first records, none of which may be in use.
    pub(super) fn warm(&mut self, count: usize) {
        self.table.warm(count);
    }

    #[inline]
    pub(super) fn claim(&mut self, count: u32) -> Option<()> {
        self.table.reserve((self.claimed + count) as usize + 1)?;
        self.claimed += count;
        Some(())
    }

    #[inline]
    pub(super) fn unclaim(&mut self, count: u32) {
        self.claimed -= count;
    }

    /// Uses a claim.
    #[inline]
    pub(super) fn insert(&mut self, record: Record) -> Id {
        // A new record is not read, since a page that is read and then written takes two faults.
        let id = if self.spare == NONE {
            self.highest += 1;
            self.highest
        } else {
            let next = self[self.spare].next;
            core::mem::replace(&mut self.spare, next)
        };
        self[id] = record;
        id
    }

    /// Leaves the claim standing.
    #[inline]
    pub(super) fn remove(&mut self, id: Id) {
        self[id] = Record { next: self.spare, ..Record::default() };
        self.spare = id;
    }

    /// Puts a record first in a list.
    #[inline]
    pub(super) fn link(&mut self, head: &mut Id, id: Id) {
        let next = core::mem::replace(head, id);
        (self[id].previous, self[id].next) = (NONE, next);
        // The record at `NONE` takes such writes, which saves a branch.
        self[next].previous = id;
    }

    #[inline]
    pub(super) fn unlink(&mut self, head: &mut Id, id: Id) {
        let Record { previous, next, .. } = self[id];
        self[next].previous = previous;
        self[previous].next = next;
        if previous == NONE {
            *head = next;
        }
    }

    pub(super) fn list(&self, head: Id) -> impl Iterator<Item = Id> {
        core::iter::successors(Some(head), |&id| (id != NONE).then(|| self[id].next))
            .take_while(|&id| id != NONE)
    }
}

impl Index<Id> for Records {
    type Output = Record;

    #[inline]
    fn index(&self, id: Id) -> &Record {
        &self.table[id as usize]
    }
}

impl IndexMut<Id> for Records {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut Record {
        &mut self.table[id as usize]
    }
}
