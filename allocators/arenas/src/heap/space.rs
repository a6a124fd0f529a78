//! A zone's blocks, and the tables that grow and shrink with them.

use core::ops::Range;
use core::sync::atomic::{AtomicU8, AtomicU32};

use super::area::{Area, ZeroedTable};
use super::extents::GRANULE;
use super::pages::DirtyPages;
use crate::asan;

/// Offsets are in bytes from the start of the zone's blocks.
pub(super) struct Space {
    /// The number of its first granule.
    pub(super) first: u32,
    pub(super) blocks: Area,
    pub(super) tags: ZeroedTable<AtomicU32>,
    pub(super) classes: ZeroedTable<AtomicU8>,
    /// Or `None` in a fixed region.
    pub(super) pages: Option<DirtyPages>,
}

impl Space {
    pub(super) const fn none() -> Self {
        Self {
            first: 0,
            blocks: Area::NONE,
            tags: ZeroedTable::NONE,
            classes: ZeroedTable::NONE,
            pages: None,
        }
    }

    /// The first blocks would need a dozen system calls and many faults in the tables. Start-up is
    /// a better time for those than a frame.
    pub(super) fn prefault(&mut self) {
        self.reserve(1);
        let granules = self.blocks.committed() / GRANULE;
        self.tags.prefault(granules);
        self.classes.prefault(granules);
        self.pages.iter_mut().for_each(DirtyPages::prefault);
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
        // The frontier has a tag too.
        self.tags.reserve(committed / GRANULE + 1)?;
        self.classes.reserve(committed / GRANULE)?;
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
        self.tags.shrink(self.blocks.committed() / GRANULE + 1);
        self.classes.shrink(self.blocks.committed() / GRANULE);
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        asan::unpoison(self.blocks.start().as_ptr(), self.blocks.committed());
    }
}
