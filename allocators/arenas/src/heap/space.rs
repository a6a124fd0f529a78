//! A zone's addresses: its tables first, and then its blocks.

use core::ops::Range;
use core::ptr::NonNull;

use super::area::{Area, ZeroedTable};
use super::memory::{HUGE_PAGE, VirtualMemory};
use super::pages::DirtyPages;
use super::records::{ExtentRecord, GRANULE, RecordId, Records};
use crate::asan;

/// A fixed zone has no shorter extent. With a hole of one granule before it, that makes two records
/// for three granules, so the records never run out before the room does.
pub(super) const SHORTEST_EXTENT: usize = 2 * GRANULE;
const RECORD_BYTES_PER_GRANULE: usize = (2 * size_of::<ExtentRecord>()).div_ceil(3);
const SPARE_RECORDS: usize = 4;
const COST_OF_GRANULE: usize = GRANULE + size_of::<RecordId>() + RECORD_BYTES_PER_GRANULE;
/// Padding, and the spare records.
const COST_OF_REGION: usize = GRANULE + (SPARE_RECORDS + 1) * size_of::<ExtentRecord>();
/// The most bytes of blocks in a zone. Granules are counted in 32 bits.
const LONGEST: usize = 1 << if usize::BITS < 64 { 29 } else { 38 };
const SHORTEST_RESERVATION: usize = 4 << 20;

pub(super) struct Space {
    pub(super) blocks: Area,
    /// For each granule, the record of its slab, or of the hole that it begins or ends. The other
    /// tags are stale.
    pub(super) tags: ZeroedTable<RecordId>,
    pub(super) records: Records,
    /// Or `None` in a fixed region.
    pub(super) pages: Option<DirtyPages>,
    whole: NonNull<[u8]>,
}

impl Space {
    pub(super) const fn none() -> Self {
        Self {
            blocks: Area::NONE,
            tags: ZeroedTable::NONE,
            records: Records::new(ZeroedTable::NONE),
            pages: None,
            whole: NonNull::slice_from_raw_parts(NonNull::dangling(), 0),
        }
    }

    /// # Safety
    /// The region must be the space's alone, while it lives.
    pub(super) unsafe fn fixed(region: NonNull<[u8]>) -> Option<Self> {
        let mut rest = AreaCutter { range: region, memory: None };
        let granules = region.len().checked_sub(COST_OF_REGION)? / COST_OF_GRANULE;
        // SAFETY: the region is ours alone, and a fixed one needs no whole pages.
        let mut space =
            unsafe { Self::lay_out(&mut rest, granules.min(1 << 31), 4096, 256 << 10) }?;
        space.whole = region;
        Some(space)
    }

    /// The length of a fixed region that has room for so many bytes of blocks.
    pub(super) fn region_for(bytes: usize) -> usize {
        bytes.div_ceil(GRANULE).saturating_mul(COST_OF_GRANULE).saturating_add(COST_OF_REGION)
    }

    /// Reserves as much address space as it can, up to 256 GiB.
    pub(super) fn growing(memory: &'static dyn VirtualMemory) -> Option<Self> {
        let mut length = LONGEST;
        let whole = loop {
            let padded = length + length / 16 + 4 * HUGE_PAGE;
            match memory.reserve(padded) {
                Some(start) => break NonNull::slice_from_raw_parts(start, padded),
                None if length > SHORTEST_RESERVATION => length /= 2,
                None => return None,
            }
        };
        let mut rest = AreaCutter { range: whole, memory: Some(memory) };
        let (page, step) = (memory.page_size(), memory.page_size().max(256 << 10));
        // SAFETY: the reservation is new, and the steps are whole pages.
        let (dirty, mut space) = unsafe {
            let dirty = rest.take((length / page / 8 + 8).next_multiple_of(step), step, step)?;
            (dirty, Self::lay_out(&mut rest, length / GRANULE, step, HUGE_PAGE)?)
        };
        space.pages = Some(DirtyPages::new(memory, ZeroedTable::new(dirty)));
        space.whole = whole;
        space.prefault();
        Some(space)
    }

    /// The first blocks would need a dozen system calls and many faults in the tables. Start-up is
    /// a better time for those than a frame.
    fn prefault(&mut self) {
        self.reserve(1);
        let granules = self.blocks.committed() / GRANULE;
        self.tags.prefault(granules);
        self.records.prefault(granules / 32);
        self.pages.iter_mut().for_each(DirtyPages::prefault);
    }

    /// # Safety
    /// Nothing else may use `rest`. If it is a reservation, both steps must be whole pages.
    unsafe fn lay_out(
        rest: &mut AreaCutter,
        granules: usize,
        table_step: usize,
        block_step: usize,
    ) -> Option<Self> {
        let (align, block_align) = match rest.memory {
            Some(_) => (table_step, block_step),
            None => (align_of::<u64>(), GRANULE),
        };
        let records = granules * 2 / 3 + SPARE_RECORDS;
        let mut space = Self::none();
        // SAFETY: the range is ours alone, and in a reservation each length is whole pages.
        unsafe {
            let mut table =
                |length: usize| rest.take(length.next_multiple_of(align), align, table_step);
            space.tags = ZeroedTable::new(table(granules * size_of::<RecordId>())?);
            space.records =
                Records::new(ZeroedTable::new(table(records * size_of::<ExtentRecord>())?));
            space.blocks = rest.take(granules * GRANULE, block_align, block_step)?;
        }
        Some(space)
    }

    /// Makes the first `length` bytes of blocks usable.
    #[inline]
    pub(super) fn reserve(&mut self, length: usize) -> Option<()> {
        if length <= self.blocks.committed() { Some(()) } else { self.grow(length) }
    }

    #[cold]
    fn grow(&mut self, length: usize) -> Option<()> {
        self.grow_to(length.saturating_add(self.ahead())).or_else(|| self.grow_to(length))
    }

    pub(super) fn ahead(&self) -> usize {
        self.pages.as_ref().map_or(0, |pages| pages.memory.commit_ahead())
    }

    fn grow_to(&mut self, length: usize) -> Option<()> {
        let committed = self.blocks.committed_for(length)?;
        self.tags.reserve(committed / GRANULE)?;
        self.pages.as_mut().map_or(Some(()), |pages| pages.cover(committed))?;
        let new = self.blocks.grow(length)?;
        asan::poison(new.as_ptr().cast(), new.len());
        Some(())
    }

    /// Faults in the first page of blocks, and with it the kernel's tables above that.
    pub(super) fn prefault_first_page(&mut self) {
        if self.blocks.committed() > 0 {
            let first = self.blocks.start();
            asan::unpoison(first.as_ptr(), 1);
            // SAFETY: the byte is committed, and is a zero that no block holds yet.
            unsafe { first.write_volatile(0) };
            asan::poison(first.as_ptr(), 1);
        }
    }

    /// Takes offsets that are multiples of a huge page, or past the end.
    pub(super) fn advise_huge_pages(&mut self, range: Range<usize>) {
        let range = range.start..range.end.min(self.blocks.length());
        if let Some(pages) = self.pages.as_mut().filter(|_| !range.is_empty()) {
            pages.huge_from = pages.huge_from.min(range.start);
            pages.memory.advise_huge_pages(self.blocks.part(range));
        }
    }

    pub(super) fn resident_bytes(&self, range: Range<usize>) -> usize {
        self.pages.as_ref().map_or(0, |pages| {
            let to_page = |offset: usize| offset - offset % pages.memory.page_size();
            pages.memory.resident_bytes(self.blocks.part(to_page(range.start)..to_page(range.end)))
        })
    }

    /// Decommits what it can past the first `length` bytes of blocks.
    ///
    /// # Safety
    /// No block or hole may lie there.
    pub(super) unsafe fn shrink(&mut self, length: usize) {
        let before = self.blocks.committed();
        // SAFETY: no block or hole lies past `length`, so those pages hold nothing of value.
        unsafe { self.blocks.shrink(length) };
        if let Some(pages) = &mut self.pages {
            pages.mark_clean(self.blocks.committed()..before);
        }
        self.tags.shrink(self.blocks.committed() / GRANULE);
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        asan::unpoison(self.blocks.start().as_ptr(), self.blocks.committed());
        if let Some(pages) = &self.pages {
            // SAFETY: this is the reservation that `growing` made, and blocks die with their heap.
            unsafe { pages.memory.release(self.whole) };
        }
    }
}

/// What is left of a range as areas are cut from its start.
struct AreaCutter {
    range: NonNull<[u8]>,
    memory: Option<&'static dyn VirtualMemory>,
}

impl AreaCutter {
    /// # Safety
    /// As for [`Area::new`].
    unsafe fn take(&mut self, length: usize, align: usize, step: usize) -> Option<Area> {
        let padding = self.range.addr().get().wrapping_neg() % align;
        let left = self.range.len().checked_sub(padding + length)?;
        // SAFETY: both parts lie in the range, and the area's part leaves it here, so it is not
        // shared.
        unsafe {
            let start = self.range.cast::<u8>().add(padding);
            self.range = NonNull::slice_from_raw_parts(start.add(length), left);
            Some(Area::new(NonNull::slice_from_raw_parts(start, length), step, self.memory))
        }
    }
}
