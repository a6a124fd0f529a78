//! What all shards share, behind one lock: the two zones, the table of records, and the decision
//! to give pages back. A shard comes here only when it has too little memory, or too much.

use core::cmp::Reverse;
use core::ops::Range;

use super::area::ZeroedTable;
use super::extents::{Extent, Extents, NONE, RecordId, RecordList, Relaxed, ZoneId};
use super::huge::{Content, HugePagePolicy};
use super::retention::{Retention, ShardBytes, ZoneBytes};
use super::space::Space;
use super::zone::sweep::SweepOrder;
use super::zone::{ExtentRequest, Zone};

/// Blocks from this size on lie apart from the rest, so that a small survivor cannot split the room
/// that they need, and so that the pages of them that are never written cost nothing.
pub(super) const LARGE: usize = 256 << 10;

pub(super) struct Central {
    extents: Extents,
    zones: [Zone; 2],
    table: ZeroedTable<Extent>,
    highest_record: RecordId,
    pub(super) spare_records: RecordList,
    huge_pages: [HugePagePolicy; 2],
    pub(super) retention: Retention,
    pub(super) times_locked: u64,
}

pub(super) struct NewExtent {
    pub(super) id: RecordId,
    /// The offsets in it that may not hold zeros.
    pub(super) dirty: Range<usize>,
    /// How far it raised the footprint.
    pub(super) growth: usize,
}

impl Central {
    pub(super) fn new(
        extents: Extents,
        [dense, mut large]: [Space; 2],
        mut table: ZeroedTable<Extent>,
        has_huge_pages: bool,
    ) -> Self {
        if dense.pages.is_some() {
            table.prefault(1024);
            large.prefault_first_page();
        }
        Self {
            extents,
            zones: [dense, large].map(|space| Zone::new(space, extents)),
            table,
            highest_record: NONE,
            spare_records: RecordList::EMPTY,
            huge_pages: ZoneId::ALL.map(|_| match has_huge_pages {
                true => HugePagePolicy::ADAPTIVE,
                false => HugePagePolicy::NEVER,
            }),
            retention: Retention::NEW,
            times_locked: 0,
        }
    }

    pub(super) fn disable_huge_pages(&mut self) {
        self.huge_pages = [HugePagePolicy::NEVER; 2];
    }

    pub(super) fn zone(&mut self, which: ZoneId) -> &mut Zone {
        &mut self.zones[which as usize]
    }

    #[inline]
    pub(super) fn totals(&self) -> ZoneBytes {
        self.zones[0].totals() + self.zones[1].totals()
    }

    /// Takes an extent from the zone that is named, or else from the other.
    pub(super) fn alloc(
        &mut self,
        zone: ZoneId,
        request: ExtentRequest,
        content: Content,
    ) -> Option<NewExtent> {
        self.reserve_records(2)?;
        let try_in = |this: &mut Self, zone: ZoneId| {
            this.zones[zone as usize].alloc(request, &mut this.spare_records)
        };
        let id = try_in(self, zone).or_else(|| {
            // When the system refuses one zone more memory, the other may hold some that is unused.
            self.zones.iter_mut().for_each(|zone| _ = zone.trim());
            try_in(self, ZoneId::Large).or_else(|| try_in(self, ZoneId::Dense))
        })?;
        Some(self.hand_out(id, self.extents[id].start.get(), content))
    }

    /// Lengthens an extent where it lies, if it can. Returns how far that raised the footprint.
    pub(super) fn grow(&mut self, id: RecordId, more: u32) -> Option<usize> {
        self.reserve_records(2)?;
        let (zone, end) = (self.extents.zone_of(&self.extents[id]), self.extents[id].end());
        self.zones[zone as usize].grow(id, more, &mut self.spare_records)?;
        Some(self.hand_out(id, end, Content::LongBlocks).growth)
    }

    /// Call [`after_frees`](Self::after_frees) after the last.
    pub(super) fn free(&mut self, id: RecordId) {
        let zone = self.extents.zone_of(&self.extents[id]);
        self.zones[zone as usize].free(id, &mut self.spare_records);
    }

    pub(super) fn after_frees(&mut self, freed: usize) {
        let bytes = self.retention.after_free(self.totals(), freed);
        self.give_back(bytes, SweepOrder::Shortest);
    }

    pub(super) fn reclaim_after_growth(&mut self, growth: usize) -> usize {
        self.retention.reclaim_after_growth(self.totals(), growth)
    }

    pub(super) fn after_growth(&mut self, shards: ShardBytes, growth: usize) {
        let bytes = self.retention.after_growth(self.totals(), shards, growth);
        self.give_back(bytes, SweepOrder::Longest);
    }

    pub(super) fn pass_frames(&mut self, frames: u32) {
        self.retention.pass_frames(frames);
        for zone in &mut self.zones {
            let bytes = zone.decay.after_frames(frames, zone.totals());
            if bytes > 0 {
                let left = zone.give_back(bytes, SweepOrder::Shortest);
                zone.decay.gave_back(bytes - left);
            }
        }
    }

    /// Makes sure of so many spare records. After a failure it has as many as there can be.
    pub(super) fn reserve_records(&mut self, count: u32) -> Option<()> {
        while self.spare_records.count() < count {
            self.table.reserve(self.highest_record as usize + 2)?;
            self.highest_record += 1;
            self.spare_records.push(&self.extents, self.highest_record);
        }
        Some(())
    }

    /// Counts an extent's granules as dirty, from the one given.
    fn hand_out(&mut self, id: RecordId, from: u32, content: Content) -> NewExtent {
        let extent = &self.extents[id];
        let index = self.extents.zone_of(extent) as usize;
        let zone = &mut self.zones[index];
        let before = zone.totals().dirty;
        let dirty = zone.mark_dirty(from..extent.end());
        let growth = zone.totals().dirty - before;
        let offsets = zone.offset(from)..zone.offset(extent.end());
        self.huge_pages[index].on_alloc(&mut zone.space, offsets, content, growth);
        zone.decay.observe(zone.totals());
        self.retention.on_alloc(self.totals(), growth);
        NewExtent { id, dirty, growth }
    }

    /// Begins with the zone that has more to spare, so that the other's busy pages stay.
    #[inline]
    fn give_back(&mut self, bytes: usize, first: SweepOrder) {
        if bytes > 0 {
            let mut zones = self.zones.each_mut();
            zones.sort_unstable_by_key(|zone| Reverse(zone.totals().idle));
            zones.into_iter().fold(bytes, |left, zone| zone.give_back(left, first));
        }
    }
}
