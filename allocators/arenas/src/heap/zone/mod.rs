//! Hands out extents: runs of granules. The caller says how long one is when it frees it, so only
//! the holes between them are tracked.

pub(super) mod sweep;

use core::ops::Range;
use core::ptr::NonNull;

use super::holes::Holes;
use super::records::{ExtentRecord, GRANULE, NONE, RecordId};
use super::retention::Decay;
use super::space::Space;

/// A shorter hole is not worth a system call, except in a purge.
const SHORTEST_SWEPT_HOLE: u32 = (64 << 10) / GRANULE as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ZoneId {
    /// Slabs, and blocks under 256 KiB.
    Dense,
    Large,
}

/// Offsets and lengths are in granules. A call takes constant time, plus one bit for each page.
pub(super) struct Zone {
    pub(super) space: Space,
    pub(super) decay: Decay,
    /// Holes that may have pages to give back.
    dirty: Holes,
    clean: Holes,
    /// Everything from here on is free. No hole ends here.
    frontier: u32,
    /// As in a hole, for what lies past the frontier.
    swept: u32,
    used: u32,
    /// The sum of [`sweepable`] over the holes.
    sweepable: u32,
}

impl Zone {
    pub(super) const fn new(space: Space) -> Self {
        Self {
            space,
            decay: Decay::NEW,
            dirty: Holes::EMPTY,
            clean: Holes::EMPTY,
            frontier: 0,
            swept: 0,
            used: 0,
            sweepable: 0,
        }
    }

    #[inline]
    pub(super) fn address(&self, granule: u32) -> NonNull<u8> {
        self.space.blocks.part(bytes(granule)..bytes(granule)).cast()
    }

    /// A block's distance in bytes from the first granule, if it lies in this zone.
    #[inline]
    pub(super) fn offset_of(&self, block: NonNull<u8>) -> Option<usize> {
        let offset = block.addr().get().wrapping_sub(self.space.blocks.start().addr().get());
        (offset < self.space.blocks.length()).then_some(offset)
    }

    /// Takes time in proportion to the number of holes of about the greatest length.
    pub(super) fn longest_hole_bytes(&self) -> usize {
        let records = &self.space.records;
        let heads = [&self.dirty, &self.clean].into_iter().filter_map(Holes::longest);
        let lengths = heads.flat_map(|head| records.list(head)).map(|id| bytes(records[id].length));
        lengths.fold(self.space.blocks.length() - bytes(self.frontier), usize::max)
    }

    /// `align` is in bytes. The caller must [`mark_dirty`](Self::mark_dirty) the extent.
    #[inline]
    pub(super) fn alloc(&mut self, length: u32, align: usize) -> Option<u32> {
        if align > GRANULE {
            return self.alloc_aligned(length, align);
        }
        self.space.records.claim(1)?;
        let start = self.take(self.fitting(length), length);
        start.or_else(|| self.unclaim(1))
    }

    #[cold]
    fn alloc_aligned(&mut self, length: u32, align: usize) -> Option<u32> {
        let padding_at =
            |start: u32| self.address(start).addr().get().wrapping_neg() % align / GRANULE;
        let holds = |&id: &RecordId| {
            let hole = &self.space.records[id];
            padding_at(hole.start) <= (hole.length - length) as usize
        };
        let longest = length.checked_add(u32::try_from(align / GRANULE - 1).ok()?)?;
        let hole = self.fitting(length).filter(holds).or_else(|| self.fitting(longest));
        let padding =
            padding_at(hole.map_or(self.frontier, |id| self.space.records[id].start)) as u32;
        let claims = 1 + u32::from(padding > 0);
        self.space.records.claim(claims)?;
        let start = self.take(hole, padding + length).or_else(|| self.unclaim(claims))?;
        if padding > 0 {
            self.free(start, padding);
        }
        Some(start + padding)
    }

    #[cold]
    fn unclaim(&mut self, claims: u32) -> Option<u32> {
        self.space.records.unclaim(claims);
        None
    }

    /// Notes that granules will be written. Returns the part, in bytes, that may not be zeros.
    #[inline]
    pub(super) fn mark_dirty(&mut self, start: u32, length: u32) -> Range<usize> {
        let block = bytes(start)..bytes(start + length);
        self.space.pages.as_mut().map_or(0..bytes(length), |pages| pages.mark_dirty(block))
    }

    #[inline]
    pub(super) fn free(&mut self, mut start: u32, length: u32) {
        let mut end = start + length;
        let mut swept = end;
        self.used -= length;
        if let Some(id) =
            start.checked_sub(1).and_then(|last| self.hole_at(last, |hole| hole.end() == start))
        {
            start = self.remove_hole(id).start;
        }
        if end == self.frontier {
            (self.frontier, self.swept) = (start, self.swept.max(end));
            return self.space.records.unclaim(1);
        }
        if let Some(id) = self.hole_at(end, |hole| hole.start == end) {
            let hole = self.remove_hole(id);
            (end, swept) = (hole.end(), hole.swept.max(swept));
        }
        let hole = ExtentRecord { start, length: end - start, swept, ..ExtentRecord::default() };
        let id = self.space.records.insert(hole);
        self.space.tags[end as usize - 1] = id;
        self.link_hole(id);
    }

    /// Changes an extent's length where it lies, if it can. The caller must mark what it adds dirty.
    pub(super) fn resize(&mut self, start: u32, old: u32, new: u32) -> Option<()> {
        let end = start + old;
        if new < old {
            self.space.records.claim(1)?;
            self.free(start + new, old - new);
        } else if new > old {
            let follows = |hole: &ExtentRecord| hole.start == end && hole.length >= new - old;
            let hole = if end == self.frontier { None } else { Some(self.hole_at(end, follows)?) };
            self.take(hole, new - old)?;
        }
        Some(())
    }

    /// A hole that is long enough, or `None` for the frontier. Dirty pages are used first.
    #[inline]
    fn fitting(&self, length: u32) -> Option<RecordId> {
        let records = &self.space.records;
        let is_frontier_dirty = || self.swept.saturating_sub(self.frontier) >= length;
        let clean = || (!is_frontier_dirty()).then(|| self.clean.fitting(records, length))?;
        self.dirty.fitting(records, length).or_else(clean)
    }

    /// Takes the start of a hole that is long enough, or else of what lies past the frontier.
    #[inline]
    fn take(&mut self, hole: Option<RecordId>, length: u32) -> Option<u32> {
        let start = match hole {
            None => {
                let end = self.frontier.checked_add(length)?;
                self.space.reserve((end as usize).checked_mul(GRANULE)?)?;
                // A page of tags that is first read, as a free would, takes two faults and not one.
                self.space.tags[end as usize - 1] = NONE;
                core::mem::replace(&mut self.frontier, end)
            }
            Some(id) if self.space.records[id].length == length => self.remove_hole(id).start,
            Some(id) => {
                self.unlink_hole(id);
                let hole = &mut self.space.records[id];
                let start = hole.start;
                (hole.start, hole.length) = (start + length, hole.length - length);
                self.link_hole(id);
                start
            }
        };
        self.used += length;
        Some(start)
    }

    /// A tag may be stale, so the record must agree with it.
    #[inline]
    fn hole_at(&self, granule: u32, agrees: impl Fn(&ExtentRecord) -> bool) -> Option<RecordId> {
        let id = self.space.tags[granule as usize];
        let record = &self.space.records[id];
        (record.is_hole() && agrees(record)).then_some(id)
    }

    #[inline]
    fn remove_hole(&mut self, id: RecordId) -> ExtentRecord {
        self.unlink_hole(id);
        let records = &mut self.space.records;
        let hole = records[id];
        records.remove(id);
        records.unclaim(1);
        hole
    }

    #[inline]
    fn link_hole(&mut self, id: RecordId) {
        let hole = self.space.records[id];
        self.space.tags[hole.start as usize] = id;
        self.sweepable += sweepable(&hole);
        let holes = if hole.swept > hole.start { &mut self.dirty } else { &mut self.clean };
        holes.insert(&mut self.space.records, id);
    }

    #[inline]
    fn unlink_hole(&mut self, id: RecordId) {
        let hole = self.space.records[id];
        self.sweepable -= sweepable(&hole);
        let holes = if hole.swept > hole.start { &mut self.dirty } else { &mut self.clean };
        holes.remove(&mut self.space.records, id);
    }
}

#[inline]
fn bytes(granules: u32) -> usize {
    granules as usize * GRANULE
}

/// The granules of a hole that a sweep would look at.
#[inline]
fn sweepable(hole: &ExtentRecord) -> u32 {
    if hole.length >= SHORTEST_SWEPT_HOLE { hole.swept.saturating_sub(hole.start) } else { 0 }
}
