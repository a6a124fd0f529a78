//! What all threads share, behind the heap's lock: two zones, and the slabs in the first.

use core::alloc::Layout;
use core::cmp::Reverse;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::chunks::HeapChunks;
use super::huge::HugePagePolicy;
use super::memory::VirtualMemory;
use super::records::{ExtentRecord, GRANULE};
use super::retention::{Retention, ZoneBytes};
use super::size_class::SizeClass;
use super::slabs::Slabs;
use super::space::{SHORTEST_EXTENT, Space};
use super::zone::sweep::SweepOrder;
use super::zone::{Zone, ZoneId};
use crate::asan;

/// Blocks from this size on lie apart from the rest, so that a small survivor cannot split the room
/// that they need, and so that the pages of them that are never written cost nothing.
const LARGE: usize = 256 << 10;
const LARGE_GRAIN: usize = 4096;
/// The longest lifetime that gets an arena, in frames.
pub(super) const FRAME_SLOTS: usize = 8;

pub(super) enum Backing {
    Fixed(NonNull<[u8]>),
    Growing { memory: &'static dyn VirtualMemory, huge_pages: bool },
}

/// A [`Heap`](crate::Heap)'s bytes. Slabs and threads' caches count as used, whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUsage {
    /// In use now.
    pub used: usize,
    /// The most that were ever in use.
    pub peak: usize,
    /// The rest of a fixed region, or of a growing heap's address space.
    pub free: usize,
    /// The longest run of free bytes. Far below `free`, it shows fragmentation.
    pub largest_hole: usize,
    /// Free, but not given back to the system. In a fixed region, 0.
    pub retained: usize,
}

pub(super) struct Central {
    pub(super) is_open: bool,
    dense: Zone,
    /// Empty in a fixed region.
    large: Zone,
    slabs: Slabs,
    /// In the large zone, for the caches' own arrays.
    array_slabs: Slabs,
    /// The frame arenas' chunks, by their last frame modulo [`FRAME_SLOTS`].
    pub(super) expiring: [HeapChunks; FRAME_SLOTS],
    huge_pages: HugePagePolicy,
    retention: Retention,
}

pub(super) struct FreshBlock {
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
            expiring: [HeapChunks::EMPTY; FRAME_SLOTS],
            huge_pages: HugePagePolicy::NEVER,
            retention: Retention::NEW,
        }
    }

    /// # Safety
    /// Nothing else may use a fixed region while `self` lives. Call this only once.
    #[cold]
    pub(super) unsafe fn open(&mut self, backing: &Backing) {
        match *backing {
            Backing::Fixed(region) => {
                // SAFETY: the region is ours alone, and only this one space is laid out in it.
                self.dense.space = unsafe { Space::fixed(region) }.unwrap_or(Space::none());
            }
            Backing::Growing { memory, huge_pages } => {
                self.dense.space = Space::growing(memory).unwrap_or(Space::none());
                if huge_pages && self.dense.space.pages.is_some() {
                    // Small blocks lie close together and are written, so huge pages always pay.
                    self.dense.space.advise_huge_pages(0..usize::MAX);
                    self.huge_pages = HugePagePolicy::ADAPTIVE;
                }
                self.large.space = Space::growing(memory).unwrap_or(Space::none());
                self.large.space.prefault_first_page();
            }
        }
        self.is_open = true;
    }

    pub(super) fn capacity(&self) -> usize {
        self.dense.space.blocks.length() + self.large.space.blocks.length()
    }

    pub(super) fn used(&self) -> usize {
        self.totals().used
    }

    pub(super) fn usage(&self) -> HeapUsage {
        let ZoneBytes { used, dirty, .. } = self.totals();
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
    pub(super) fn alloc(&mut self, layout: Layout) -> Option<FreshBlock> {
        let Some(class) = SizeClass::in_slab(layout) else {
            let new_block =
                self.alloc_extent(layout.size(), layout.align(), layout.size() >= LARGE)?;
            if let Some(offset) = self.large.offset_of(new_block.block) {
                self.huge_pages.on_alloc(&mut self.large.space, offset..offset + layout.size());
            }
            return Some(new_block);
        };
        let mut block = [MaybeUninit::uninit()];
        (self.take(class, &mut block) == 1).then_some(())?;
        // SAFETY: the slot has been filled.
        Some(FreshBlock { block: unsafe { block[0].assume_init() }, dirty: 0..layout.size() })
    }

    /// # Safety
    /// The block must be live and from here, with this layout.
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        match SizeClass::in_slab(layout) {
            // SAFETY: the block is live and from here, and its layout gives this class.
            Some(class) => unsafe { self.put(class, &[block]) },
            None => self.free_extent(block, layout.size()),
        }
    }

    /// Allocates an array for a cache. The heap writes those itself, so they stay off the dense
    /// zone's huge pages, where the first write would stall the call.
    pub(super) fn alloc_array(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let (before, mut array) = (self.totals(), [MaybeUninit::uninit()]);
        if self.array_slabs.take(&mut self.large, SizeClass::in_slab(layout)?, &mut array) == 0 {
            return Some(self.alloc(layout)?.block);
        }
        self.allocated(before);
        // SAFETY: the slot has been filled.
        Some(unsafe { array[0].assume_init() })
    }

    /// # Safety
    /// The array must be live and from [`alloc_array`](Self::alloc_array), with this layout.
    pub(super) unsafe fn free_array(&mut self, array: NonNull<u8>, layout: Layout) {
        match self.large.offset_of(array).and(SizeClass::in_slab(layout)) {
            Some(class) => self.array_slabs.put(&mut self.large, class, &[array]),
            // SAFETY: the array is not in `array_slabs`, so `alloc_array` got it from `alloc`.
            None => unsafe { self.free(array, layout) },
        }
    }

    /// Fills as much of `blocks` as it can from the slabs of a class, and says how much.
    pub(super) fn take(
        &mut self,
        class: SizeClass,
        blocks: &mut [MaybeUninit<NonNull<u8>>],
    ) -> usize {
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
    pub(super) unsafe fn put(&mut self, class: SizeClass, blocks: &[NonNull<u8>]) {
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
            zone.mark_dirty(start + old, new - old);
            self.allocated(before);
        } else {
            self.freed((old - new) as usize * GRANULE);
        }
        Some(())
    }

    pub(super) fn end_frame(&mut self, frame: usize) {
        let expired =
            core::mem::replace(&mut self.expiring[frame % FRAME_SLOTS], HeapChunks::EMPTY);
        // SAFETY: that was the stack's only copy, and its blocks' last frame has ended.
        unsafe { self.release_chunks(expired, HeapChunks::EMPTY) };
        self.retention.end_frame();
        for zone in [&mut self.dense, &mut self.large] {
            let bytes = zone.decay.after_frame(zone.totals());
            if bytes > 0 {
                let left = zone.give_back(bytes, SweepOrder::Shortest);
                zone.decay.gave_back(bytes - left);
            }
        }
    }

    /// Pushes a chunk that holds `layout`, `preferred` bytes long if possible. Returns the new
    /// stack.
    pub(super) fn push_chunk(
        &mut self,
        stack: HeapChunks,
        layout: Layout,
        preferred: usize,
    ) -> Option<HeapChunks> {
        let least = layout.size().checked_add(layout.align())?;
        // A large block gets room to double, or one that grows in steps would move at each.
        let mut sizes = [least.saturating_mul(2).max(preferred), least].into_iter();
        // Chunks lie apart from small blocks, whose survivors would split the room that they leave.
        let (chunk, size) =
            sizes.find_map(|size| Some((self.alloc_extent(size, 1, true)?.block, size)))?;
        let ((which, start), length) = (self.locate(chunk)?, granules(size)?);
        let record =
            ExtentRecord { start, length, blocks: 1, free: stack.0, ..ExtentRecord::default() };
        self.retention.chunk_taken(record.bytes().len());
        Some(HeapChunks::with_top(which, self.zone(which).space.records.insert(record)))
    }

    /// The top chunk, less its first byte, so that no block elsewhere ends where its room begins.
    pub(super) fn chunk_room(&mut self, stack: HeapChunks) -> Option<NonNull<[u8]>> {
        let (which, id) = stack.top()?;
        let space = &self.zone(which).space;
        let bytes = space.records[id].bytes();
        Some(space.blocks.part(bytes.start + 1..bytes.end))
    }

    /// Frees the chunks above `floor`.
    ///
    /// # Safety
    /// They must never be used again, and `floor` must be an earlier state of `stack`.
    pub(super) unsafe fn release_chunks(&mut self, mut stack: HeapChunks, floor: HeapChunks) {
        while let Some((which, id)) = stack.top().filter(|_| stack != floor) {
            let zone = self.zone(which);
            let chunk = zone.space.records[id];
            asan::poison(zone.address(chunk.start).as_ptr(), chunk.bytes().len());
            zone.space.records.remove(id);
            zone.free(chunk.start, chunk.length);
            self.retention.chunk_freed(chunk.bytes().len());
            stack = HeapChunks(chunk.free);
        }
    }

    /// Takes an extent, whatever the size, from the large zone if `apart` and if it can.
    fn alloc_extent(&mut self, size: usize, align: usize, apart: bool) -> Option<FreshBlock> {
        let (before, length) = (self.totals(), granules(size)?);
        let try_in = |zone: &mut Zone| {
            let start = zone.alloc(length, align)?;
            Some(FreshBlock { block: zone.address(start), dirty: zone.mark_dirty(start, length) })
        };
        let is_apart = apart && self.large.space.pages.is_some();
        let first = if is_apart { &mut self.large } else { &mut self.dense };
        let new_block = try_in(first).or_else(|| {
            (size <= self.capacity()).then(|| self.trim());
            try_in(&mut self.large).or_else(|| try_in(&mut self.dense))
        })?;
        self.allocated(before);
        Some(new_block)
    }

    fn free_extent(&mut self, block: NonNull<u8>, size: usize) {
        if let (Some((which, start)), Some(length)) = (self.locate(block), granules(size)) {
            self.zone(which).free(start, length);
            self.freed(size);
        }
    }

    /// The zone in which a block lies, if any, and its granule there.
    #[inline]
    pub(super) fn locate(&self, block: NonNull<u8>) -> Option<(ZoneId, u32)> {
        let mut zones = [(ZoneId::Dense, &self.dense), (ZoneId::Large, &self.large)].into_iter();
        zones.find_map(|(which, zone)| Some((which, (zone.offset_of(block)? / GRANULE) as u32)))
    }

    #[inline]
    pub(super) fn zone(&mut self, which: ZoneId) -> &mut Zone {
        if which == ZoneId::Dense { &mut self.dense } else { &mut self.large }
    }

    #[inline]
    fn totals(&self) -> ZoneBytes {
        self.dense.totals() + self.large.totals()
    }

    #[inline]
    fn allocated(&mut self, before: ZoneBytes) {
        self.dense.decay.observe(self.dense.totals());
        self.large.decay.observe(self.large.totals());
        let totals = self.totals();
        let bytes = self.retention.after_alloc(totals, totals.dirty.saturating_sub(before.dirty));
        self.give_back(bytes, SweepOrder::Longest);
    }

    #[inline]
    fn freed(&mut self, size: usize) {
        let totals = self.totals();
        let bytes = self.retention.after_free(totals, size);
        self.give_back(bytes, SweepOrder::Shortest);
    }

    /// Begins with the zone that has more to spare, so that the other's busy pages stay.
    #[inline]
    fn give_back(&mut self, bytes: usize, first: SweepOrder) {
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
fn granules(size: usize) -> Option<u32> {
    u32::try_from(Central::extent_size(size.min(isize::MAX as usize)) / GRANULE).ok()
}
