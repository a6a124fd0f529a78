//! The metadata of each hole, slab and chunk. It lies apart from them, so that the heap never
//! touches a page of blocks, and a stray write to a freed block cannot corrupt it.

use core::ops::{Index, IndexMut, Range};

use super::area::{Zeroable, ZeroedTable};

/// The unit in which a zone is allocated, in bytes.
pub(super) const GRANULE: usize = 512;

/// A record's index, or [`NONE`].
pub(super) type RecordId = u32;
pub(super) const NONE: RecordId = 0;

/// Offsets and lengths are in granules.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct ExtentRecord {
    pub(super) start: u32,
    /// Or 0 in a spare record.
    pub(super) length: u32,
    pub(super) previous: RecordId,
    pub(super) next: RecordId,
    /// In a hole: from here on, its whole pages have been given back or were never used.
    pub(super) swept: u32,
    /// In a slab: how many blocks it has. In a chunk 1, and in a hole 0.
    pub(super) blocks: u32,
    /// In a slab: a bit for each free block. In a chunk: the one below it.
    pub(super) free: u64,
}

// SAFETY: it holds only integers.
unsafe impl Zeroable for ExtentRecord {}

impl ExtentRecord {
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

/// Each extent in use reserves (claims) a record, so that freeing it never needs memory.
pub(super) struct Records {
    table: ZeroedTable<ExtentRecord>,
    claimed: u32,
    highest: RecordId,
    spare: RecordId,
}

impl Records {
    pub(super) const fn new(table: ZeroedTable<ExtentRecord>) -> Self {
        Self { table, claimed: 0, highest: NONE, spare: NONE }
    }

    pub(super) fn count(&self) -> usize {
        self.claimed as usize
    }

    /// Faults in the first records, none of which may be in use.
    pub(super) fn prefault(&mut self, count: usize) {
        self.table.prefault(count);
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

    /// The caller must have claimed a record.
    #[inline]
    pub(super) fn insert(&mut self, record: ExtentRecord) -> RecordId {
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

    /// The record stays claimed.
    #[inline]
    pub(super) fn remove(&mut self, id: RecordId) {
        self[id] = ExtentRecord { next: self.spare, ..ExtentRecord::default() };
        self.spare = id;
    }

    /// Puts a record first in a list.
    #[inline]
    pub(super) fn link(&mut self, head: &mut RecordId, id: RecordId) {
        let next = core::mem::replace(head, id);
        (self[id].previous, self[id].next) = (NONE, next);
        // The record at `NONE` takes such writes, which saves a branch.
        self[next].previous = id;
    }

    #[inline]
    pub(super) fn unlink(&mut self, head: &mut RecordId, id: RecordId) {
        let ExtentRecord { previous, next, .. } = self[id];
        self[next].previous = previous;
        self[previous].next = next;
        if previous == NONE {
            *head = next;
        }
    }

    pub(super) fn list(&self, head: RecordId) -> impl Iterator<Item = RecordId> {
        core::iter::successors(Some(head), |&id| (id != NONE).then(|| self[id].next))
            .take_while(|&id| id != NONE)
    }
}

impl Index<RecordId> for Records {
    type Output = ExtentRecord;

    #[inline]
    fn index(&self, id: RecordId) -> &ExtentRecord {
        &self.table[id as usize]
    }
}

impl IndexMut<RecordId> for Records {
    #[inline]
    fn index_mut(&mut self, id: RecordId) -> &mut ExtentRecord {
        &mut self.table[id as usize]
    }
}
