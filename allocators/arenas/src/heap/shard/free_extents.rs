//! A shard's holes. It cuts extents from them and merges what is freed, as a zone does. It fetches
//! more from a zone when none is long enough.

use core::ops::Range;

use super::{LockedShard, allowance};
use crate::heap::central::LARGE;
use crate::heap::extents::{Cut, GRANULE, RecordId, Relaxed, ZoneId, bytes};
use crate::heap::huge::Content;
use crate::heap::zone::ExtentRequest;

/// The most holes that an ordinary call gives back. No such call makes more.
pub(super) const MOST_GIVEN_BACK: usize = 160;
/// Spare records come from the central part and go back to it in batches of this many.
const RECORD_BATCH: u32 = 16;

impl LockedShard<'_> {
    /// Returns the extent, and the offsets in it that may not hold zeros. `align` is in bytes.
    #[inline]
    pub(super) fn take_extent(
        &mut self,
        zone: ZoneId,
        length: u32,
        align: usize,
        content: Content,
    ) -> Option<(RecordId, Range<usize>)> {
        let zone = self.extents.zone_for(zone);
        let hole = self.state.holes[zone as usize].fitting(self.extents, length, align);
        let (id, dirty) = match hole {
            Some(id) if self.has_records() => (self.cut_hole(id, length, align), 0..bytes(length)),
            _ => self.fetch(zone, length, align, content)?,
        };
        self.extents[id].owner.set(self.id);
        Some((id, dirty))
    }

    /// Takes the extent of one block.
    #[inline]
    pub(super) fn free_block_extent(&mut self, id: RecordId) {
        let size = self.extents[id].size();
        if size < allowance::SHARED_BLOCK {
            return self.free_extent(id);
        }
        let central = &mut *self.shards.central();
        central.free(id);
        central.after_frees(size);
    }

    /// Takes an extent that no block uses any more.
    #[inline]
    pub(super) fn free_extent(&mut self, mut id: RecordId) {
        let extents = self.extents;
        if let Some(before) = extents.hole_before(id, self.id) {
            self.remove_hole(before);
            extents.join(before, id, &mut self.state.spare_records);
            id = before;
        }
        if let Some(after) = extents.hole_after(id, self.id) {
            self.remove_hole(after);
            extents.join(id, after, &mut self.state.spare_records);
        }
        self.add_hole(id);
    }

    /// Gives one of its extents at least this length where it lies, if it can.
    pub(super) fn resize_extent(&mut self, id: RecordId, length: u32) -> Option<()> {
        let extents = self.extents;
        let Some(more @ 1..) = length.checked_sub(extents[id].length.get()) else {
            if self.has_records() {
                let Cut { after, .. } = extents.cut(id, length, 1, &mut self.state.spare_records);
                after.inspect(|&tail| self.free_extent(tail));
            }
            return Some(());
        };
        let hole = extents.hole_after(id, self.id);
        if let Some(hole) = hole.filter(|&hole| extents[hole].length.get() >= more) {
            self.has_records().then_some(())?;
            let added = self.cut_hole(hole, more, 1);
            extents.join(id, added, &mut self.state.spare_records);
            return Some(());
        }
        // A short copy costs less than the shared lock.
        let moves = bytes(length) < LARGE
            && self.state.holes[ZoneId::Dense as usize].fitting(extents, length, 1).is_some();
        let missing = more - hole.map_or(0, |hole| extents[hole].length.get());
        (!moves && extents.has_zone_room_after(hole.unwrap_or(id), missing)).then_some(())?;
        let central = &mut *self.shards.central();
        if let Some(hole) = hole {
            self.remove_hole(hole);
            self.state.allowance.gave_back(extents[hole].size());
            central.free(hole);
        }
        self.growth += central.grow(id, more)?;
        self.state.allowance.fetched(bytes(more), bytes(length));
        Some(())
    }

    /// Gives back at least so many bytes if it can, in at most so many holes, the longest first.
    /// Returns how many bytes that was.
    #[cold]
    pub(in crate::heap) fn give_back(&mut self, wanted: usize, most_holes: usize) -> usize {
        let (extents, central) = (self.extents, &mut *self.shards.central());
        let mut given = 0;
        for _ in 0..most_holes {
            let longest = self.state.holes.iter().filter_map(|holes| holes.longest());
            let longest = longest.max_by_key(|&id| extents[id].length.get());
            let Some(id) = longest.filter(|_| given < wanted) else { break };
            self.remove_hole(id);
            given += extents[id].size();
            central.free(id);
        }
        let state = &mut *self.state;
        // The holes that it keeps may all be cut into slabs again.
        let useful = 2 * RECORD_BATCH as usize + state.free_bytes / (2 * GRANULE);
        let surplus = (state.spare_records.count() as usize).saturating_sub(useful);
        let surplus = surplus.min(most_holes.saturating_mul(8)) as u32;
        state.spare_records.give(extents, surplus, &mut central.spare_records);
        central.after_frees(given);
        given
    }

    pub(in crate::heap) fn longest_hole_bytes(&self) -> usize {
        self.state.holes.iter().map(|holes| holes.longest_bytes(self.extents)).fold(0, usize::max)
    }

    #[cold]
    fn fetch(
        &mut self,
        zone: ZoneId,
        length: u32,
        align: usize,
        content: Content,
    ) -> Option<(RecordId, Range<usize>)> {
        let extra = self.state.allowance.extra(bytes(length));
        let extra = if extra > 0 && self.has_records() { (extra / GRANULE) as u32 } else { 0 };
        let new =
            self.shards.central().alloc(zone, ExtentRequest { length, align, extra }, content)?;
        self.growth += new.growth;
        self.state.allowance.fetched(self.extents[new.id].size(), bytes(length));
        let Cut { after, .. } = self.extents.cut(new.id, length, 1, &mut self.state.spare_records);
        after.inspect(|&tail| self.free_extent(tail));
        Some((new.id, new.dirty))
    }

    #[inline]
    fn cut_hole(&mut self, id: RecordId, length: u32, align: usize) -> RecordId {
        self.remove_hole(id);
        let Cut { before, kept, after } =
            self.extents.cut(id, length, align, &mut self.state.spare_records);
        before.inspect(|&hole| self.add_hole(hole));
        after.inspect(|&hole| self.add_hole(hole));
        kept
    }

    /// Makes sure of the records for one cut.
    #[inline]
    fn has_records(&mut self) -> bool {
        self.state.spare_records.count() >= 2 || self.fetch_records()
    }

    #[cold]
    fn fetch_records(&mut self) -> bool {
        let central = &mut *self.shards.central();
        let is_enough = central.reserve_records(RECORD_BATCH).is_some();
        if is_enough {
            central.spare_records.give(self.extents, RECORD_BATCH, &mut self.state.spare_records);
        }
        is_enough
    }

    #[inline(always)]
    fn add_hole(&mut self, id: RecordId) {
        let (hole, state) = (&self.extents[id], &mut *self.state);
        self.extents.mark_hole(id, self.id);
        state.free_bytes += hole.size();
        state.holes[self.extents.zone_of(hole) as usize].insert(self.extents, id);
    }

    #[inline(always)]
    fn remove_hole(&mut self, id: RecordId) {
        let (hole, state) = (&self.extents[id], &mut *self.state);
        self.extents.unmark_hole(id);
        state.free_bytes -= hole.size();
        state.holes[self.extents.zone_of(hole) as usize].remove(self.extents, id);
    }
}
