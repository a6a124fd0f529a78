//! Which of a zone's pages are dirty: handed out since they were last given back.

use core::ops::Range;

use super::area::{Area, ZeroedTable};
use super::memory::{HUGE_PAGE, VirtualMemory};

/// Offsets are in bytes from the start of the zone's blocks.
pub(super) struct DirtyPages {
    pub(super) memory: &'static dyn VirtualMemory,
    /// Pages below this are small.
    pub(super) huge_from: usize,
    /// Clean pages from here on hold zeros.
    zeros_from: usize,
    size_log2: u32,
    dirty: ZeroedTable<u64>,
    dirty_count: usize,
}

impl DirtyPages {
    pub(super) fn new(memory: &'static dyn VirtualMemory, dirty: ZeroedTable<u64>) -> Self {
        let size_log2 = memory.page_size().ilog2();
        Self { memory, huge_from: usize::MAX, zeros_from: 0, size_log2, dirty, dirty_count: 0 }
    }

    pub(super) fn cover(&mut self, length: usize) -> Option<()> {
        self.dirty.reserve((length >> self.size_log2).div_ceil(64) + 1)
    }

    /// Faults in the first bits, none of which may be set.
    pub(super) fn prefault(&mut self) {
        self.dirty.prefault(1);
    }

    #[inline]
    pub(super) fn dirty_bytes(&self) -> usize {
        self.dirty_count << self.size_log2
    }

    /// Marks a block's pages dirty. Returns the part of it, as offsets, that may not be zeros.
    #[inline]
    pub(super) fn mark_dirty(&mut self, block: Range<usize>) -> Range<usize> {
        let pages = block.start >> self.size_log2..((block.end - 1) >> self.size_log2) + 1;
        let (mut first, mut end) = (pages.end, pages.start);
        for (word, mask) in words(pages) {
            let dirty = self.dirty[word] & mask;
            if dirty != 0 {
                first = first.min(word * 64 + dirty.trailing_zeros() as usize);
                end = word * 64 + dirty.ilog2() as usize + 1;
            }
            if dirty != mask {
                self.dirty_count += (mask ^ dirty).count_ones() as usize;
                self.dirty[word] |= mask;
            }
        }
        if block.start < self.zeros_from {
            return 0..block.len();
        }
        let offset =
            |page: usize| (page << self.size_log2).clamp(block.start, block.end) - block.start;
        offset(first.min(end))..offset(end)
    }

    /// Gives back up to about `most` bytes of a hole: its highest dirty pages below `swept`.
    /// Returns the new `swept`.
    ///
    /// # Safety
    /// `hole` must be a committed part of `blocks` that holds nothing of value.
    pub(super) unsafe fn sweep(
        &mut self,
        blocks: &Area,
        hole: Range<usize>,
        swept: usize,
        most: usize,
    ) -> usize {
        let page = 1 << self.size_log2;
        let pages = hole.start.div_ceil(page)..swept.div_ceil(page).min(hole.end / page);
        let mut dirty =
            words(pages.clone()).rev().map(|(word, mask)| (word, self.dirty[word] & mask));
        let Some((word, bits)) = dirty.find(|&(_, bits)| bits != 0) else { return hole.start };
        let mut end = word * 64 + bits.ilog2() as usize + 1;
        let mut first = end.saturating_sub(most.div_ceil(page));
        if first * page >= self.huge_from {
            // A huge page that goes whole is quick to free, and comes back as one.
            first -= first % (HUGE_PAGE / page);
            end = end.next_multiple_of(HUGE_PAGE / page).min(hole.end / page);
        }
        first = first.max(pages.start);
        // SAFETY: these are whole pages of the hole.
        if unsafe { self.memory.discard(blocks.part(first * page..end * page)) } {
            self.mark_clean(first * page..end * page);
            if !self.memory.discard_zeroes() {
                self.zeros_from = self.zeros_from.max(end * page);
            }
        }
        if first == pages.start { hole.start } else { first * page }
    }

    /// Takes whole pages, which must not be resident.
    pub(super) fn mark_clean(&mut self, range: Range<usize>) {
        for (word, mask) in words(range.start >> self.size_log2..range.end >> self.size_log2) {
            self.dirty_count -= (self.dirty[word] & mask).count_ones() as usize;
            self.dirty[word] &= !mask;
        }
    }
}

/// The words that hold a range of bits, each with a mask of those bits.
#[inline]
fn words(bits: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    let words = if bits.is_empty() { 0..0 } else { bits.start / 64..bits.end.div_ceil(64) };
    words.map(move |word| {
        let below = bits.start.saturating_sub(word * 64);
        let above = (word * 64 + 64).saturating_sub(bits.end);
        (word, (u64::MAX << below) & (u64::MAX >> above))
    })
}
