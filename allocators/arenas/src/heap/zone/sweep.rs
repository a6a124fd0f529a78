//! Gives a zone's free pages back.

use super::{SHORTEST_SWEPT_HOLE, Zone, sweepable};
use crate::heap::extents::{GRANULE, RecordId, Relaxed, bytes};
use crate::heap::memory::HUGE_PAGE;
use crate::heap::retention::ZoneBytes;
use crate::heap::space::Space;

/// The most holes that one call gives pages back from.
const MOST_SWEEPS: usize = 4;

/// Which free pages go first. Those past the frontier count as the longest hole.
#[derive(Clone, Copy)]
pub(in crate::heap) enum SweepOrder {
    /// The fewest system calls, and the fewest huge pages split.
    Longest,
    /// A buffer that comes and goes then moves on to a longer hole, and is not given back each
    /// time.
    Shortest,
}

impl Zone {
    #[inline]
    pub(in crate::heap) fn totals(&self) -> ZoneBytes {
        let (used, dirty) =
            (bytes(self.used), self.space.pages.as_ref().map_or(0, |pages| pages.dirty_bytes()));
        let sweepable = bytes(self.sweepable + self.swept.saturating_sub(self.frontier));
        ZoneBytes { used, dirty, idle: dirty.saturating_sub(used).min(sweepable) }
    }

    /// Tries to give back so many bytes. Returns how many it could not.
    #[cold]
    pub(in crate::heap) fn give_back(&mut self, wanted: usize, first: SweepOrder) -> usize {
        let (before, mut left) = (self.totals().dirty, wanted);
        for _ in 0..MOST_SWEEPS {
            let hole = match first {
                SweepOrder::Longest if self.swept > self.frontier => None,
                SweepOrder::Longest => {
                    self.dirty.longest().filter(|&id| sweepable(&self.extents[id]) > 0)
                }
                SweepOrder::Shortest => self.dirty.fitting(&self.extents, SHORTEST_SWEPT_HOLE, 1),
            };
            if left < bytes(SHORTEST_SWEPT_HOLE) || !self.sweep(hole, left) {
                break;
            }
            left = wanted.saturating_sub(before - self.totals().dirty);
        }
        left
    }

    /// The most calls of [`purge`](Self::purge) that could find something now.
    pub(in crate::heap) fn purge_steps(&self, most: usize) -> usize {
        self.holes + self.space.blocks.committed() / most + 1
    }

    /// Gives back up to about `most` bytes from any hole. Returns `false` when none has any.
    pub(in crate::heap) fn purge(&mut self, most: usize) -> bool {
        self.sweep(self.dirty.longest(), most)
    }

    /// Gives back and decommits all that lies past the frontier. Returns whether there was any.
    pub(in crate::heap) fn trim(&mut self) -> bool {
        let before = self.space.blocks.committed();
        // The rest of the frontier's huge page is resident, though it was never handed out.
        let end = self.granule(self.offset(self.frontier).next_multiple_of(HUGE_PAGE).min(before));
        if self.space.pages.is_some() && end > self.frontier {
            self.mark_dirty(self.frontier..end);
            self.swept = self.swept.max(end);
        }
        self.sweep(None, before);
        // SAFETY: nothing lies past the frontier.
        unsafe { self.space.shrink(self.offset(self.frontier)) };
        self.space.blocks.committed() < before
    }

    /// Gives back part of a hole, or with `None` of the free tail. Returns whether there was any.
    fn sweep(&mut self, hole: Option<RecordId>, most: usize) -> bool {
        let (range, swept) = match hole.map(|id| &self.extents[id]) {
            Some(hole) => (self.offset(hole.start.get())..self.offset(hole.end()), hole.swept()),
            None if self.swept > self.frontier => {
                (self.offset(self.frontier)..self.space.blocks.committed(), self.swept)
            }
            None => return false,
        };
        let swept = self.offset(swept);
        let Space { pages: Some(pages), blocks, .. } = &mut self.space else { return false };
        // SAFETY: the range is committed, and holds no block.
        let swept = unsafe { pages.sweep(blocks, range, swept, most) };
        if let Some(id) = hole {
            self.remove_hole(id);
            self.add_hole(id, self.granule(swept));
        } else {
            self.swept = self.granule(swept);
            // SAFETY: nothing lies past the frontier. Some stays committed, to grow back into.
            unsafe { self.space.shrink(swept.saturating_add(self.space.ahead())) };
        }
        true
    }

    fn granule(&self, offset: usize) -> u32 {
        self.space.first + (offset / GRANULE) as u32
    }
}
