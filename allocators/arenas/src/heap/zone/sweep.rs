//! Gives a zone's free pages back.

use super::{GRANULE, Zone, bytes};
use crate::heap::huge::HUGE_PAGE;
use crate::heap::records::{Id, Record};
use crate::heap::retention::Totals;
use crate::heap::space::Space;

/// A shorter hole is not worth a system call, except in a purge.
const WORTHWHILE: u32 = (64 << 10) / GRANULE as u32;
/// The most holes that one call gives pages back from.
const SWEEPS: usize = 4;

/// Which free pages go first. Those past the frontier count as the longest hole.
#[derive(Clone, Copy)]
pub(in crate::heap) enum First {
    /// The fewest system calls, and the fewest huge pages split.
    Longest,
    /// A buffer that comes and goes then moves on to a longer hole, and is not given back each
    /// time.
    Shortest,
}

/// The granules of a hole that a sweep would look at.
#[inline]
pub(super) fn sweepable(hole: &Record) -> u32 {
    if hole.length >= WORTHWHILE { hole.swept.saturating_sub(hole.start) } else { 0 }
}

impl Zone {
    #[inline]
    pub(in crate::heap) fn totals(&self) -> Totals {
        let (used, dirty) =
            (bytes(self.used), self.space.pages.as_ref().map_or(0, |pages| pages.dirty_bytes()));
        let sweepable = bytes(self.sweepable + self.swept.saturating_sub(self.frontier));
        Totals { used, dirty, idle: dirty.saturating_sub(used).min(sweepable) }
    }

    /// Tries to give back so many bytes. Returns how many it could not.
    #[cold]
    pub(in crate::heap) fn give_back(&mut self, wanted: usize, first: First) -> usize {
        let (before, mut left) = (self.totals().dirty, wanted);
        for _ in 0..SWEEPS {
            let hole = match first {
                First::Longest if self.swept > self.frontier => None,
                First::Longest => {
                    self.dirty.longest().filter(|&id| sweepable(&self.space.records[id]) > 0)
                }
                First::Shortest => self.dirty.fitting(&self.space.records, WORTHWHILE),
            };
            if left < bytes(WORTHWHILE) || !self.sweep(hole, left) {
                break;
            }
            left = wanted.saturating_sub(before - self.totals().dirty);
        }
        left
    }

    /// The most calls of [`purge`](Self::purge) that could find something now.
    pub(in crate::heap) fn purge_steps(&self, most: usize) -> usize {
        self.space.records.count() + self.space.blocks.ready() / most + 1
    }

    /// Gives back up to about `most` bytes from any hole. Returns `false` when none has any.
    pub(in crate::heap) fn purge(&mut self, most: usize) -> bool {
        self.sweep(self.dirty.longest(), most)
    }

    /// Gives back and decommits all that lies past the frontier. Returns whether there was any.
    pub(in crate::heap) fn trim(&mut self) -> bool {
        let before = self.space.blocks.ready();
        // The rest of the frontier's huge page is resident, though it was never handed out.
        let end = (bytes(self.frontier).next_multiple_of(HUGE_PAGE).min(before) / GRANULE) as u32;
        if self.space.pages.is_some() && end > self.frontier {
            self.hand_out(self.frontier, end - self.frontier);
            self.swept = self.swept.max(end);
        }
        self.sweep(None, before);
        // SAFETY: nothing lies past the frontier.
        unsafe { self.space.shrink(bytes(self.frontier)) };
        self.space.blocks.ready() < before
    }

    /// Sweeps part of a hole, or else of what lies past the frontier, if there is anything to
    /// sweep.
    fn sweep(&mut self, hole: Option<Id>, most: usize) -> bool {
        let Space { pages: Some(pages), blocks, records, .. } = &mut self.space else {
            return false;
        };
        if let Some(id) = hole {
            let hole = records[id];
            // SAFETY: it is a hole.
            let swept = unsafe { pages.sweep(blocks, hole.bytes(), bytes(hole.swept), most) };
            self.delist(id);
            self.space.records[id].swept = (swept / GRANULE) as u32;
            self.enlist(id);
        } else if self.swept > self.frontier {
            // SAFETY: nothing lies past the frontier. Some stays committed, to grow back into.
            unsafe {
                let swept = pages.sweep(
                    blocks,
                    bytes(self.frontier)..blocks.ready(),
                    bytes(self.swept),
                    most,
                );
                self.swept = (swept / GRANULE) as u32;
                self.space.shrink(swept.saturating_add(self.space.ahead()));
            }
        } else {
            return false;
        }
        true
    }
}
