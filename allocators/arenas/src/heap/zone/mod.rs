//! Hands out extents from one range of addresses, and merges those that come back.

pub(super) mod sweep;

use core::ops::Range;

use super::extents::{
    CENTRAL, Cut, Extent, Extents, GRANULE, RecordId, RecordList, Relaxed, bytes,
};
use super::holes::Holes;
use super::retention::Decay;
use super::space::Space;

/// A shorter hole is not worth a system call, except in a purge.
const SHORTEST_SWEPT_HOLE: u32 = (64 << 10) / GRANULE as u32;

/// An extent that is wanted.
#[derive(Clone, Copy)]
pub(super) struct ExtentRequest {
    /// In granules.
    pub(super) length: u32,
    /// In bytes.
    pub(super) align: usize,
    /// Up to so many more granules are welcome, if they lie right after.
    pub(super) extra: u32,
}

/// Places and lengths are in granules. A call takes constant time, plus one bit for each page.
///
/// A method that takes a list of records needs two in it.
pub(super) struct Zone {
    pub(super) space: Space,
    pub(super) decay: Decay,
    extents: Extents,
    /// Holes that may have pages to give back.
    dirty: Holes,
    clean: Holes,
    holes: usize,
    /// Everything from here on is free. No hole ends here.
    frontier: u32,
    /// As in a hole, for what lies past the frontier.
    swept: u32,
    used: u32,
    /// The sum of [`sweepable`] over the holes.
    sweepable: u32,
}

impl Zone {
    pub(super) fn new(space: Space, extents: Extents) -> Self {
        Self {
            decay: Decay::NEW,
            extents,
            dirty: Holes::EMPTY,
            clean: Holes::EMPTY,
            holes: 0,
            frontier: space.first,
            swept: space.first,
            used: 0,
            sweepable: 0,
            space,
        }
    }

    /// A granule's distance in bytes from the zone's first.
    #[inline]
    pub(super) fn offset(&self, granule: u32) -> usize {
        bytes(granule - self.space.first)
    }

    pub(super) fn longest_hole_bytes(&self) -> usize {
        let lengths = [&self.dirty, &self.clean].map(|holes| holes.longest_bytes(&self.extents));
        lengths
            .into_iter()
            .fold(self.space.blocks.length() - self.offset(self.frontier), usize::max)
    }

    /// The caller must [`mark_dirty`](Self::mark_dirty) the extent.
    #[inline]
    pub(super) fn alloc(
        &mut self,
        request: ExtentRequest,
        records: &mut RecordList,
    ) -> Option<RecordId> {
        let ExtentRequest { length, align, extra } = request;
        let (id, swept) = match self.fitting(length, align) {
            Some(id) => (id, self.remove_hole(id)),
            None => {
                let padding = u32::try_from(self.extents.padding(self.frontier, align)).ok()?;
                let least = length.checked_add(padding)?;
                let id = self.advance(least.saturating_add(extra), records);
                (id.or_else(|| self.advance(least, records))?, self.swept)
            }
        };
        let hole = &self.extents[id];
        let room = hole.length.get() - self.extents.padding(hole.start.get(), align) as u32;
        let Cut { before, kept, after } =
            self.extents.cut(id, room.min(length.saturating_add(extra)), align, records);
        [before, after].into_iter().flatten().for_each(|id| self.add_hole(id, swept));
        self.used += self.extents[kept].length.get();
        Some(kept)
    }

    /// Notes that granules will be written. Returns the part, in bytes, that may not be zeros.
    #[inline]
    pub(super) fn mark_dirty(&mut self, granules: Range<u32>) -> Range<usize> {
        let block = self.offset(granules.start)..self.offset(granules.end);
        self.space.pages.as_mut().map_or(0..block.len(), |pages| pages.mark_dirty(block))
    }

    /// This needs no records.
    #[inline]
    pub(super) fn free(&mut self, mut id: RecordId, records: &mut RecordList) {
        let extents = self.extents;
        let mut swept = extents[id].end();
        self.used -= extents[id].length.get();
        if let Some(before) = extents.hole_before(id, CENTRAL) {
            self.remove_hole(before);
            extents.join(before, id, records);
            id = before;
        }
        if extents[id].end() == self.frontier {
            (self.frontier, self.swept) = (extents[id].start.get(), self.swept.max(swept));
            extents.mark_frontier(self.frontier);
            return records.push(&extents, id);
        }
        if let Some(after) = extents.hole_after(id, CENTRAL) {
            swept = swept.max(self.remove_hole(after));
            extents.join(id, after, records);
        }
        self.add_hole(id, swept);
    }

    /// Lengthens an extent where it lies, if it can. The caller must mark what it adds dirty.
    pub(super) fn grow(&mut self, id: RecordId, more: u32, records: &mut RecordList) -> Option<()> {
        let extents = self.extents;
        let added = if extents[id].end() == self.frontier {
            self.advance(more, records)?
        } else {
            let hole = extents.hole_after(id, CENTRAL)?;
            (extents[hole].length.get() >= more).then_some(())?;
            let swept = self.remove_hole(hole);
            let Cut { kept, after, .. } = extents.cut(hole, more, 1, records);
            after.inspect(|&rest| self.add_hole(rest, swept));
            kept
        };
        self.used += extents[added].length.get();
        extents.join(id, added, records);
        Some(())
    }

    /// A hole that is long enough, or `None` for the frontier. Dirty pages are used first.
    #[inline]
    fn fitting(&self, length: u32, align: usize) -> Option<RecordId> {
        let is_frontier_dirty = || self.swept.saturating_sub(self.frontier) >= length;
        let clean =
            || (!is_frontier_dirty()).then(|| self.clean.fitting(&self.extents, length, align))?;
        self.dirty.fitting(&self.extents, length, align).or_else(clean)
    }

    /// Makes an extent of the granules at the frontier.
    #[inline]
    fn advance(&mut self, length: u32, records: &mut RecordList) -> Option<RecordId> {
        let end = self.frontier.checked_add(length)?;
        self.space.reserve(((end - self.space.first) as usize).checked_mul(GRANULE)?)?;
        let id = records.pop(&self.extents)?;
        self.extents.describe(id, self.frontier..end);
        self.extents.mark_frontier(end);
        self.frontier = end;
        Some(id)
    }

    #[inline]
    fn add_hole(&mut self, id: RecordId, swept: u32) {
        let hole = &self.extents[id];
        hole.set_swept(swept.min(hole.end()));
        self.extents.mark_hole(id, CENTRAL);
        self.sweepable += sweepable(hole);
        self.holes += 1;
        let holes = if swept > hole.start.get() { &mut self.dirty } else { &mut self.clean };
        holes.insert(&self.extents, id);
    }

    /// Returns the hole's [`swept`](Extent::swept).
    #[inline]
    fn remove_hole(&mut self, id: RecordId) -> u32 {
        let hole = &self.extents[id];
        self.extents.unmark_hole(id);
        self.sweepable -= sweepable(hole);
        self.holes -= 1;
        let holes = if hole.swept() > hole.start.get() { &mut self.dirty } else { &mut self.clean };
        holes.remove(&self.extents, id);
        hole.swept()
    }
}

/// The granules of a hole that a sweep would look at.
#[inline]
fn sweepable(hole: &Extent) -> u32 {
    let is_long = hole.length.get() >= SHORTEST_SWEPT_HOLE;
    if is_long { hole.swept().saturating_sub(hole.start.get()) } else { 0 }
}
