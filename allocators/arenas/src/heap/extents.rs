//! The record of each extent, and the tables that lead to it from an address. They lie apart from
//! the blocks, so that the heap never touches a free block, and a stray write cannot corrupt it.
//!
//! All shards share the tables, and each looks at the records of its extents' neighbours. So every
//! field is atomic, though only the holder of one lock writes to it.

use core::ops::{Index, Range};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize, Ordering};

use super::area::Zeroable;
use super::inbox::RemoteFrees;

/// The unit in which extents are measured, in bytes.
pub(super) const GRANULE: usize = 512;

/// A record's index, or [`NONE`].
pub(super) type RecordId = u32;
pub(super) const NONE: RecordId = 0;

/// Whose lock covers an extent: a shard's number, or [`CENTRAL`].
pub(super) type OwnerId = u8;
/// The shard of the threads that have none of their own.
pub(super) const COMMON: OwnerId = 1;
pub(super) const CENTRAL: OwnerId = OwnerId::MAX;
const NOBODY: OwnerId = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ZoneId {
    /// Slabs, and blocks under 256 KiB.
    Dense,
    Large,
}

impl ZoneId {
    pub(super) const ALL: [Self; 2] = [Self::Dense, Self::Large];
}

/// Plain loads and stores, for an atomic whose changes a lock puts in order.
pub(super) trait Relaxed<T> {
    fn get(&self) -> T;
    fn set(&self, value: T);
}

macro_rules! relaxed {
    ($($atomic:ty => $value:ty),*) => {$(
        impl Relaxed<$value> for $atomic {
            #[inline(always)]
            fn get(&self) -> $value {
                self.load(Ordering::Relaxed)
            }

            #[inline(always)]
            fn set(&self, value: $value) {
                self.store(value, Ordering::Relaxed);
            }
        }
    )*};
}
relaxed!(AtomicU8 => u8, AtomicU32 => u32, AtomicUsize => usize);

/// A run of granules: a hole, a slab, or one block.
#[repr(C)]
pub(super) struct Extent {
    pub(super) start: AtomicU32,
    pub(super) length: AtomicU32,
    pub(super) previous: AtomicU32,
    pub(super) next: AtomicU32,
    /// In a slab: a bit for each free block. A hole keeps [`swept`](Self::swept) here.
    pub(super) free: AtomicUsize,
    remote_bits: AtomicUsize,
    inbox_next: AtomicU32,
    /// The shard that it was allocated from.
    pub(super) owner: AtomicU8,
    /// Who has it as a hole. Only that owner writes its id here or takes it away, so an owner that
    /// reads its own id may trust the whole record.
    hole_owner: AtomicU8,
    /// In a slab: its size class.
    pub(super) class: AtomicU8,
    /// In a slab: how many blocks it has. In one block, 0.
    pub(super) blocks: AtomicU8,
}

// SAFETY: it holds only atomic integers.
unsafe impl Zeroable for Extent {}

impl Extent {
    #[inline]
    pub(super) fn end(&self) -> u32 {
        self.start.get() + self.length.get()
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        bytes(self.length.get())
    }

    /// In a zone's hole: from this granule on, its whole pages were given back or never used.
    #[inline]
    pub(super) fn swept(&self) -> u32 {
        self.free.get() as u32
    }

    #[inline]
    pub(super) fn set_swept(&self, granule: u32) {
        self.free.set(granule as usize);
    }

    #[inline]
    pub(super) fn remote(&self) -> RemoteFrees<'_> {
        RemoteFrees { bits: &self.remote_bits, next: &self.inbox_next }
    }
}

#[inline]
pub(super) fn bytes(granules: u32) -> usize {
    granules as usize * GRANULE
}

/// Finds a block's size class from its address alone.
#[derive(Clone, Copy)]
pub(super) struct ClassMap {
    base: NonNull<u8>,
    length: usize,
    /// For each granule of a slab, and the first of any other extent in use.
    classes: NonNull<AtomicU8>,
}

impl ClassMap {
    pub(super) const EMPTY: Self =
        Self { base: NonNull::dangling(), length: 0, classes: NonNull::dangling() };

    #[inline]
    pub(super) fn contains(&self, block: NonNull<u8>) -> bool {
        self.offset_of(block) < self.length
    }

    /// The index of a block's class, or a higher number if it has none.
    ///
    /// # Safety
    /// The block must be live, or lie outside the heap.
    #[inline]
    pub(super) unsafe fn class_of(&self, block: NonNull<u8>) -> Option<u8> {
        // SAFETY: the table is committed as far as the blocks are.
        let entry = || unsafe { self.classes.add(self.offset_of(block) / GRANULE).as_ref() };
        self.contains(block).then(|| entry().get())
    }

    /// The heap's own pointer to a block. The caller's may reach only the bytes that it asked for.
    #[inline]
    pub(super) fn own_pointer(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.base.with_addr(block.addr())
    }

    #[inline]
    fn offset_of(&self, block: NonNull<u8>) -> usize {
        block.addr().get().wrapping_sub(self.base.addr().get())
    }
}

/// The tables. An id comes only from a [`RecordList`], and a granule only from a record, so both
/// always name committed entries.
#[derive(Clone, Copy)]
pub(super) struct Extents {
    pub(super) map: ClassMap,
    /// The record of each granule of a slab, of a hole's last, and of any extent's first. At a
    /// zone's frontier it is [`NONE`]. The other tags are stale.
    tags: NonNull<AtomicU32>,
    records: NonNull<Extent>,
    /// The large zone's first granule.
    large_from: u32,
    /// No cut leaves a shorter extent after it.
    shortest: u32,
}

/// What [`Extents::cut`] made of an extent.
pub(super) struct Cut {
    pub(super) before: Option<RecordId>,
    pub(super) kept: RecordId,
    pub(super) after: Option<RecordId>,
}

impl Extents {
    /// # Safety
    /// Each table must be committed for as long as an extent uses that part of it, and hold zeros
    /// at first. So must the record [`NONE`], and the tag at each frontier.
    pub(super) unsafe fn new(
        blocks: NonNull<[u8]>,
        tables: [NonNull<u8>; 3],
        large_from: u32,
        shortest: u32,
    ) -> Self {
        let [classes, tags, records] = tables;
        let map = ClassMap { base: blocks.cast(), length: blocks.len(), classes: classes.cast() };
        Self { map, tags: tags.cast(), records: records.cast(), large_from, shortest }
    }

    #[inline]
    pub(super) fn shortest(&self) -> u32 {
        self.shortest
    }

    #[inline]
    pub(super) fn zone_of(&self, extent: &Extent) -> ZoneId {
        if extent.start.get() < self.large_from { ZoneId::Dense } else { ZoneId::Large }
    }

    /// The zone that serves requests for this one. Some heaps have no large zone.
    #[inline]
    pub(super) fn zone_for(&self, wanted: ZoneId) -> ZoneId {
        if bytes(self.large_from) < self.map.length { wanted } else { ZoneId::Dense }
    }

    #[inline]
    pub(super) fn address(&self, granule: u32) -> NonNull<u8> {
        // SAFETY: a granule lies among the blocks.
        unsafe { self.map.base.add(bytes(granule)) }
    }

    #[inline]
    pub(super) fn memory(&self, id: RecordId) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.address(self[id].start.get()), self[id].size())
    }

    /// How many granules lie between this one and the next that is so aligned, in bytes.
    #[inline]
    pub(super) fn padding(&self, granule: u32, align: usize) -> usize {
        (self.address(granule).addr().get().wrapping_neg() & (align - 1)) / GRANULE
    }

    /// # Safety
    /// The block must be live and this heap's.
    #[inline]
    pub(super) unsafe fn record_of(&self, block: NonNull<u8>) -> RecordId {
        self.tag((self.map.offset_of(block) / GRANULE) as u32).get()
    }

    /// Makes a spare record stand for new granules at a frontier.
    #[inline]
    pub(super) fn describe(&self, id: RecordId, granules: Range<u32>) {
        self[id].start.set(granules.start);
        self[id].length.set(granules.end - granules.start);
        self.tag(granules.start).set(id);
    }

    #[inline]
    pub(super) fn mark_frontier(&self, granule: u32) {
        self.tag(granule).set(NONE);
    }

    #[inline]
    pub(super) fn set_class(&self, id: RecordId, class: u8) {
        self.class(self[id].start.get()).set(class);
    }

    /// Makes every granule of a slab lead to its record and its class.
    #[inline]
    pub(super) fn mark_slab(&self, id: RecordId, class: u8) {
        for granule in self[id].start.get()..self[id].end() {
            self.tag(granule).set(id);
            self.class(granule).set(class);
        }
    }

    #[inline]
    pub(super) fn mark_hole(&self, id: RecordId, owner: OwnerId) {
        self[id].hole_owner.set(owner);
        self.tag(self[id].end() - 1).set(id);
    }

    #[inline]
    pub(super) fn unmark_hole(&self, id: RecordId) {
        self[id].hole_owner.set(NOBODY);
    }

    /// The owner's hole that ends where an extent begins.
    #[inline]
    pub(super) fn hole_before(&self, id: RecordId, owner: OwnerId) -> Option<RecordId> {
        let start = self[id].start.get();
        let found = (start != 0 && start != self.large_from).then(|| self.tag(start - 1).get())?;
        (self[found].hole_owner.get() == owner && self[found].end() == start).then_some(found)
    }

    /// The owner's hole that begins where an extent ends.
    #[inline]
    pub(super) fn hole_after(&self, id: RecordId, owner: OwnerId) -> Option<RecordId> {
        let end = self[id].end();
        let found = self.tag(end).get();
        (self[found].hole_owner.get() == owner && self[found].start.get() == end).then_some(found)
    }

    /// Whether a zone seems to have room right after an extent. Without its lock this is a guess.
    pub(super) fn has_zone_room_after(&self, id: RecordId, length: u32) -> bool {
        self.tag(self[id].end()).get() == NONE
            || self.hole_after(id, CENTRAL).is_some_and(|hole| self[hole].length.get() >= length)
    }

    /// Cuts an extent down to `length` aligned granules, or a little more. It takes up to two
    /// records from `spare`.
    #[inline]
    pub(super) fn cut(
        &self,
        id: RecordId,
        length: u32,
        align: usize,
        spare: &mut RecordList,
    ) -> Cut {
        let padding = self.padding(self[id].start.get(), align) as u32;
        let before = (padding > 0).then_some(id);
        let kept = if padding > 0 { self.split(id, padding, spare) } else { id };
        let has_tail = self[kept].length.get() - length >= self.shortest;
        Cut { before, kept, after: has_tail.then(|| self.split(kept, length, spare)) }
    }

    #[inline]
    fn split(&self, id: RecordId, length: u32, spare: &mut RecordList) -> RecordId {
        let rest = spare.pop(self).expect("the caller has reserved records");
        self.describe(rest, self[id].start.get() + length..self[id].end());
        self[id].length.set(length);
        rest
    }

    /// Adds an extent to the one that it follows, and puts its record in `spare`.
    #[inline]
    pub(super) fn join(&self, first: RecordId, second: RecordId, spare: &mut RecordList) {
        self[first].length.set(self[first].length.get() + self[second].length.get());
        spare.push(self, second);
    }

    /// Puts a record first in a list that is linked both ways.
    #[inline]
    pub(super) fn link(&self, head: &mut RecordId, id: RecordId) {
        let next = core::mem::replace(head, id);
        self[id].previous.set(NONE);
        self[id].next.set(next);
        if next != NONE {
            self[next].previous.set(id);
        }
    }

    #[inline]
    pub(super) fn unlink(&self, head: &mut RecordId, id: RecordId) {
        let (previous, next) = (self[id].previous.get(), self[id].next.get());
        if next != NONE {
            self[next].previous.set(previous);
        }
        if previous == NONE { *head = next } else { self[previous].next.set(next) }
    }

    #[inline]
    pub(super) fn list(&self, head: RecordId) -> impl Iterator<Item = RecordId> {
        let existing = |id: RecordId| (id != NONE).then_some(id);
        core::iter::successors(existing(head), move |&id| existing(self[id].next.get()))
    }

    #[inline]
    fn tag(&self, granule: u32) -> &AtomicU32 {
        // SAFETY: the granule lies in an extent or at a frontier, whose tags are committed.
        unsafe { self.tags.add(granule as usize).as_ref() }
    }

    #[inline]
    fn class(&self, granule: u32) -> &AtomicU8 {
        // SAFETY: the granule lies in an extent, so its entry is committed.
        unsafe { self.map.classes.add(granule as usize).as_ref() }
    }
}

impl Index<RecordId> for Extents {
    type Output = Extent;

    #[inline]
    fn index(&self, id: RecordId) -> &Extent {
        // SAFETY: a record is committed before its id is handed out, and stays so.
        unsafe { self.records.add(id as usize).as_ref() }
    }
}

/// A stack of records, linked through `next`: spare ones, or an arena's chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RecordList {
    top: RecordId,
    count: u32,
}

impl RecordList {
    pub(super) const EMPTY: Self = Self { top: NONE, count: 0 };

    #[inline]
    pub(super) fn count(self) -> u32 {
        self.count
    }

    #[inline]
    pub(super) fn top(self) -> Option<RecordId> {
        (self.top != NONE).then_some(self.top)
    }

    #[inline]
    pub(super) fn push(&mut self, extents: &Extents, id: RecordId) {
        extents[id].next.set(self.top);
        *self = Self { top: id, count: self.count + 1 };
    }

    #[inline]
    pub(super) fn pop(&mut self, extents: &Extents) -> Option<RecordId> {
        let id = self.top()?;
        *self = Self { top: extents[id].next.get(), count: self.count - 1 };
        Some(id)
    }

    /// Moves up to so many records to another list.
    pub(super) fn give(&mut self, extents: &Extents, count: u32, to: &mut Self) {
        (0..count).map_while(|_| self.pop(extents)).for_each(|id| to.push(extents, id));
    }
}
