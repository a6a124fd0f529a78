//! Decides where to ask for huge pages. One costs a sixth as much as faulting in its small pages,
//! but is resident as a whole, so it pays only where nearly all of it will be written.

use core::ops::Range;

use super::memory::HUGE_PAGE;
use super::space::Space;

/// What an extent is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// Small blocks, which lie close together and are written.
    Slabs,
    /// Games leave many of these mostly unwritten.
    LongBlocks,
}

/// A zone's next pages are huge if its latest growth was mostly slabs, or if its latest small
/// pages were nearly all written.
pub(super) struct HugePagePolicy {
    /// The page size is decided for every offset below this.
    decided_until: usize,
    /// Where the last run of small pages begins.
    small_from: usize,
    /// The length that the last sample gave huge pages to. It doubles while samples are full, so a
    /// change of habit wastes no more than was well used.
    trusted: usize,
    /// The growth since the last decision, for each [`Content`].
    growth: [usize; 2],
}

impl HugePagePolicy {
    pub(super) const ADAPTIVE: Self =
        Self { decided_until: 0, small_from: 0, trusted: HUGE_PAGE, growth: [0; 2] };
    pub(super) const NEVER: Self = Self { decided_until: usize::MAX, ..Self::ADAPTIVE };

    /// Takes a new extent's offsets before it is written, and how far it raised the footprint.
    #[inline]
    pub(super) fn on_alloc(
        &mut self,
        space: &mut Space,
        extent: Range<usize>,
        content: Content,
        growth: usize,
    ) {
        let count = &mut self.growth[content as usize];
        *count = count.saturating_add(growth);
        if extent.end > self.decided_until {
            self.decide(space, extent);
        }
    }

    #[cold]
    fn decide(&mut self, space: &mut Space, extent: Range<usize>) {
        let end = extent.end.next_multiple_of(HUGE_PAGE);
        let [slabs, long_blocks] = core::mem::take(&mut self.growth);
        let sample = extent.start.saturating_sub(HUGE_PAGE).max(self.small_from)..extent.start;
        let mut huge = self.decided_until..self.decided_until;
        if slabs / 3 >= long_blocks {
            huge.end = end;
        } else if sample.len() >= HUGE_PAGE / 2 {
            let is_full = space.resident_bytes(sample.clone()) >= sample.len() / 8 * 7;
            self.trusted = if is_full { self.trusted.saturating_mul(2) } else { HUGE_PAGE };
            huge.end = huge.end.saturating_add(if is_full { self.trusted } else { 0 });
        }
        self.decided_until = end.max(huge.end);
        if !huge.is_empty() {
            self.small_from = huge.end;
            space.advise_huge_pages(huge);
        }
    }
}
