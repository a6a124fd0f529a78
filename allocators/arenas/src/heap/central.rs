//! What all threads share, behind the heap's lock: two zones, and the slabs in the first.

use core::alloc::Layout;
use core::cmp::Reverse;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::chunks::Chunks;
use super::class::Class;
use super::frames::RING;
use super::huge::{self, Evidence};
use super::retention::{Decay, Retention, Totals};
use super::slabs::Slabs;
use super::space::{SHORTEST_EXTENT, Space};
use super::zone::{First, GRANULE, Zone};
use super::{HeapUsage, Source};

/// Blocks from this size on lie apart from the rest, so that a small survivor cannot split the room
/// that they need, and so that the pages of them that are never written cost nothing.
const LARGE: usize = 256 << 10;
const LARGE_GRAIN: usize = 4096;

pub(super) struct Central {
    is_open: bool,
    dense: Zone,
    /// Empty in a fixed region.
    large: Zone,
    slabs: Slabs,
    /// In the large zone, for the caches' own arrays.
    array_slabs: Slabs,
    /// The frame arenas' chunks, by their last frame modulo the ring's length.
    pub(super) expiring: [Chunks; RING],
    evidence: Evidence,
    pub(super) retention: Retention,
    decay: [Decay; 2],
}

/// A new block.
pub(super) struct Fresh {
    pub(super) block: NonNull<u8>,
    /// The offsets in it that may not hold zeros.
    pub(super) dirty: Range<usize>,
}

impl Central {
    pub(super) const fn new() -> Self {
        Self {
            is_open: false,
            dense: Zone::new(Space::none()),
            large: Zone::new(Space::none()),
            slabs: Slabs::EMPTY,
            array_slabs: Slabs::EMPTY,
            expiring: [Chunks::EMPTY; RING],
            evidence: Evidence::NEVER,
            retention: Retention::NEW,
            decay: [Decay::NEW; 2],
        }
    }

    /// # Safety
    /// A fixed region must be this one's alone, while it lives.
    #[inline]
    pub(super) unsafe fn open(&mut self, source: &Source) {
        if !self.is_open {
            // SAFETY: the caller's promise.
            unsafe { self.set_up(source) };
        }
    }

    #[cold]
    unsafe fn set_up(&mut self, source: &Source) {
        let spaces = match *source {
            // SAFETY: the caller's promise.
            Source::Fixed(region) => [unsafe { Space::fixed(region) }, None],
            Source::Growing { memory, huge_pages } => {
                let mut dense = Space::growing(memory);
                if let Some(dense) = dense.as_mut().filter(|_| huge_pages) {
                    huge::advise_dense(dense);
                    self.evidence = Evidence::NONE;
                }
                let mut large = Space::growing(memory);
                large.iter_mut().for_each(Space::warm_first_page);
                [dense, large]
            }
        };
        self.is_open = true;
        for (zone, space) in [&mut self.dense, &mut self.large].into_iter().zip(spaces) {
            zone.space = space.unwrap_or(Space::none());
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.dense.space.blocks.length() + self.large.space.blocks.length()
    }

    pub(super) fn used(&self) -> usize {
        self.totals().used
    }

    pub(super) fn usage(&self) -> HeapUsage {
        let Totals { used, dirty, .. } = self.totals();
        HeapUsage {
            used,
            peak: self.retention.peak_used,
            free: self.capacity() - used,
            largest_hole: self.dense.longest_hole_bytes().max(self.large.longest_hole_bytes()),
            retained: dirty.saturating_sub(used),
        }
    }

    /// The length of the extent for a block that is not in a slab.
    #[inline]
    pub(super) fn extent_size(size: usize) -> usize {
        size.next_multiple_of(if size < LARGE { GRANULE } else { LARGE_GRAIN }).max(SHORTEST_EXTENT)
    }

    /// The size must not be 0.
    pub(super) fn alloc(&mut self, layout: Layout) -> Option<Fresh> {
        let Some(class) = Class::in_slab(layout) else {
            let fresh = self.alloc_extent(layout.size(), layout.align(), layout.size() >= LARGE)?;
            if let Some(offset) = self.large.offset_of(fresh.block) {
                self.evidence.consider(&mut self.large.space, offset..offset + layout.size());
            }
            return Some(fresh);
        };
        let mut block = [MaybeUninit::uninit()];
        (self.take(class, &mut block) == 1).then_some(())?;
        // SAFETY: the slot has been filled.
        Some(Fresh { block: unsafe { block[0].assume_init() }, dirty: 0..layout.size() })
    }

    /// # Safety
    /// The block must be live and from here, with this layout.
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        match Class::in_slab(layout) {
            // SAFETY: the caller's promise.
            Some(class) => unsafe { self.put(class, &[block]) },
            None => self.free_extent(block, layout.size()),
        }
    }

    /// Allocates an array for a cache. The heap writes those itself, so they stay off the dense
    /// zone's huge pages, where the first write would stall the call.
    pub(super) fn alloc_array(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let (before, mut array) = (self.totals(), [MaybeUninit::uninit()]);
        if self.array_slabs.take(&mut self.large, Class::in_slab(layout)?, &mut array) == 0 {
            return Some(self.alloc(layout)?.block);
        }
        self.allocated(before);
        // SAFETY: the slot has been filled.
        Some(unsafe { array[0].assume_init() })
    }

    /// # Safety
    /// The array must be live and from [`alloc_array`](Self::alloc_array), with this layout.
    pub(super) unsafe fn free_array(&mut self, array: NonNull<u8>, layout: Layout) {
        match self.large.offset_of(array).and(Class::in_slab(layout)) {
            Some(class) => self.array_slabs.put(&mut self.large, class, &[array]),
            // SAFETY: the caller's promise.
            None => unsafe { self.free(array, layout) },
        }
    }

    /// Fills as much of `blocks` as it can from the slabs of a class, and says how much.
    pub(super) fn take(&mut self, class: Class, blocks: &mut [MaybeUninit<NonNull<u8>>]) -> usize {
        let before = self.totals();
        let mut taken = self.slabs.take(&mut self.dense, class, blocks);
        if taken == 0 && self.trim() {
            taken = self.slabs.take(&mut self.dense, class, blocks);
        }
        self.allocated(before);
        taken
    }

    /// # Safety
    /// The blocks must be live and from here, of this class.
    pub(super) unsafe fn put(&mut self, class: Class, blocks: &[NonNull<u8>]) {
        if class.has_slabs() {
            self.slabs.put(&mut self.dense, class, blocks);
            self.freed(0);
        } else {
            blocks.iter().for_each(|&block| self.free_extent(block, class.size()));
        }
    }

    /// Resizes a block that is not in a slab, before or after, if it can do so where it lies.
    ///
    /// # Safety
    /// The block must be live and from here, with the old size.
    pub(super) unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<()> {
        let before = self.totals();
        let is_fixed = self.large.space.pages.is_none();
        (is_fixed || (old < LARGE) == (new < LARGE)).then_some(())?;
        let (old, new) = (granules(old)?, granules(new)?);
        let (which, start) = self.locate(block)?;
        let zone = self.zone(which);
        zone.resize(start, old, new)?;
        if new > old {
            zone.hand_out(start + old, new - old);
            self.allocated(before);
        } else {
            self.freed((old - new) as usize * GRANULE);
        }
        Some(())
    }

    pub(super) fn end_frame(&mut self, frame: usize) {
        let mut expired = core::mem::replace(&mut self.expiring[frame % RING], Chunks::EMPTY);
        // SAFETY: that was the stack's only copy, and its blocks' time is over.
        unsafe { expired.release_to(Chunks::EMPTY, self) };
        self.retention.end_frame();
        for (zone, decay) in [&mut self.dense, &mut self.large].into_iter().zip(&mut self.decay) {
            let bytes = decay.after_frame(zone.totals());
            if bytes > 0 {
                decay.gave_back(bytes - zone.give_back(bytes, First::Shortest));
            }
        }
    }

    /// Takes an extent, whatever the size, from the large zone if `apart` and if it can.
    pub(super) fn alloc_extent(&mut self, size: usize, align: usize, apart: bool) -> Option<Fresh> {
        let (before, length) = (self.totals(), granules(size)?);
        let try_in = |zone: &mut Zone| {
            let start = zone.alloc(length, align)?;
            Some(Fresh { block: zone.address(start), dirty: zone.hand_out(start, length) })
        };
        let first = if apart && self.large.space.pages.is_some() {
            &mut self.large
        } else {
            &mut self.dense
        };
        let fresh = try_in(first).or_else(|| {
            (size <= self.capacity()).then(|| self.trim());
            try_in(&mut self.large).or_else(|| try_in(&mut self.dense))
        })?;
        self.allocated(before);
        Some(fresh)
    }

    fn free_extent(&mut self, block: NonNull<u8>, size: usize) {
        if let (Some((which, start)), Some(length)) = (self.locate(block), granules(size)) {
            self.zone(which).free(start, length);
            self.freed(size);
        }
    }

    /// The zone in which a block lies, if any, and its granule there.
    #[inline]
    pub(super) fn locate(&self, block: NonNull<u8>) -> Option<(usize, u32)> {
        let mut zones = [&self.dense, &self.large].into_iter().enumerate();
        zones.find_map(|(which, zone)| Some((which, (zone.offset_of(block)? / GRANULE) as u32)))
    }

    #[inline]
    pub(super) fn zone(&mut self, which: usize) -> &mut Zone {
        if which == 0 { &mut self.dense } else { &mut self.large }
    }

    #[inline]
    fn totals(&self) -> Totals {
        self.dense.totals() + self.large.totals()
    }

    #[inline]
    fn allocated(&mut self, before: Totals) {
        self.decay[0].observe(self.dense.totals());
        self.decay[1].observe(self.large.totals());
        let totals = self.totals();
        let bytes = self.retention.after_alloc(totals, totals.dirty.saturating_sub(before.dirty));
        self.give_back(bytes, First::Longest);
    }

    #[inline]
    fn freed(&mut self, size: usize) {
        let totals = self.totals();
        let bytes = self.retention.after_free(totals, size);
        self.give_back(bytes, First::Shortest);
    }

    /// Begins with the zone that has more to spare, so that the other's busy pages stay.
    #[inline]
    fn give_back(&mut self, bytes: usize, first: First) {
        if bytes > 0 {
            let mut zones = [&mut self.large, &mut self.dense];
            zones.sort_unstable_by_key(|zone| Reverse(zone.totals().idle));
            zones.into_iter().fold(bytes, |left, zone| zone.give_back(left, first));
        }
    }

    /// When the system refuses one zone more memory, the other may hold some that it does not use.
    #[cold]
    fn trim(&mut self) -> bool {
        self.large.trim() | self.dense.trim()
    }
}

/// The length of the extent for a size.
#[inline]
pub(super) fn granules(size: usize) -> Option<u32> {
    u32::try_from(Central::extent_size(size.min(isize::MAX as usize)) / GRANULE).ok()
}
