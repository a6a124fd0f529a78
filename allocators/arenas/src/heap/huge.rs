//! Decides where to ask for huge pages. One costs a sixth as much as faulting in its small pages,
//! but is resident as a whole, so it pays only where nearly all of it will be written.

use core::ops::Range;

use super::space::Space;

pub(super) const HUGE_PAGE: usize = 2 << 20;
/// One look at a zone's pages is trusted for so many times its length, which bounds a bad bet.
const TRUST: usize = 4;

/// Small blocks lie close together, and are written.
pub(super) fn advise_dense(space: &mut Space) {
    space.advise_huge_pages(0..usize::MAX);
}

/// Games leave many large blocks mostly unwritten, so these get huge pages only when the last of
/// them on small pages proved to be full.
pub(super) struct Evidence {
    /// Each step of the zone below this has been judged.
    judged: usize,
    /// Where the small pages below that begin.
    small_from: usize,
}

impl Evidence {
    pub(super) const NONE: Self = Self { judged: HUGE_PAGE, small_from: 0 };
    pub(super) const NEVER: Self = Self { judged: usize::MAX, small_from: 0 };

    /// Takes a new block's offsets, before it is written.
    #[inline]
    pub(super) fn consider(&mut self, space: &mut Space, block: Range<usize>) {
        if block.end > self.judged {
            self.judge(space, block);
        }
    }

    #[cold]
    fn judge(&mut self, space: &mut Space, block: Range<usize>) {
        let sample = block.start.saturating_sub(HUGE_PAGE).max(self.small_from)..block.start;
        let is_full = sample.len() >= HUGE_PAGE / 2
            && space.resident_bytes(sample.clone()) >= sample.len() / 8 * 7;
        if is_full {
            self.small_from = self.judged.saturating_add(self.judged.saturating_mul(TRUST));
            space.advise_huge_pages(self.judged..self.small_from);
        }
        self.judged = self.small_from.max(block.end.next_multiple_of(HUGE_PAGE));
    }
}
