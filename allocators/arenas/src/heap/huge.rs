//! Decides where to ask for huge pages. One costs a sixth as much as faulting in its small pages,
//! but is resident as a whole, so it pays only where nearly all of it will be written.

use core::ops::Range;

use super::memory::HUGE_PAGE;
use super::space::Space;

/// One full sample gives huge pages to this many times the zone's length so far, which limits the
/// waste if later blocks are sparse.
const GROWTH_PER_SAMPLE: usize = 4;

/// Games leave many large blocks mostly unwritten, so these get huge pages only when the latest
/// blocks on small pages were nearly all written.
pub(super) struct HugePagePolicy {
    /// The page size is decided for every offset below this.
    decided_until: usize,
    /// Where the last run of small pages begins.
    small_from: usize,
}

impl HugePagePolicy {
    pub(super) const ADAPTIVE: Self = Self { decided_until: HUGE_PAGE, small_from: 0 };
    pub(super) const NEVER: Self = Self { decided_until: usize::MAX, small_from: 0 };

    /// Takes a new block's offsets, before it is written.
    #[inline]
    pub(super) fn on_alloc(&mut self, space: &mut Space, block: Range<usize>) {
        if block.end > self.decided_until {
            self.decide(space, block);
        }
    }

    #[cold]
    fn decide(&mut self, space: &mut Space, block: Range<usize>) {
        let sample = block.start.saturating_sub(HUGE_PAGE).max(self.small_from)..block.start;
        let is_full = sample.len() >= HUGE_PAGE / 2
            && space.resident_bytes(sample.clone()) >= sample.len() / 8 * 7;
        if is_full {
            self.small_from = self.decided_until.saturating_mul(1 + GROWTH_PER_SAMPLE);
            space.advise_huge_pages(self.decided_until..self.small_from);
        }
        self.decided_until = self.small_from.max(block.end.next_multiple_of(HUGE_PAGE));
    }
}
