//! The checks that are cheap enough for a soak: they keep no books, and read a word at each end of
//! a block. Blocks that overlap show by breaking one another's seals.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use super::paint::Paint;
use crate::violation::Rule;

const WORD: usize = 8;

/// A live block, and the bytes at its start that its program writes. No others are touched.
#[derive(Clone, Copy, Debug)]
pub struct Seal {
    /// Its address.
    pub start: NonNull<u8>,
    /// The bytes that are written.
    pub touched: usize,
    /// Differs from that of every other live block, and stays the same across a realloc.
    pub number: u32,
}

impl Seal {
    /// Checks where a new block lies.
    pub fn admit(&self, layout: Layout, region: Option<&Range<usize>>) -> Result<(), Rule> {
        let start = self.start.addr().get();
        let is_outside = |heap: &Range<usize>| {
            start < heap.start || layout.size() > heap.end.saturating_sub(start)
        };
        if !start.is_multiple_of(layout.align()) {
            return Err(Rule::Alignment);
        }
        if region.is_some_and(is_outside) { Err(Rule::Containment) } else { Ok(()) }
    }

    /// Marks the block.
    ///
    /// # Safety
    /// The block must be live and hold what is touched.
    pub unsafe fn apply(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.paint().apply(self.start, self.ends()) }
    }

    /// Checks that the block is as it was left.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    pub unsafe fn verify(&self) -> Result<(), Rule> {
        // SAFETY: the caller's promise.
        unsafe { self.paint().blemish(self.start, self.ends()) }
            .map_or(Ok(()), |_| Err(Rule::Contents))
    }

    /// Checks a block that has been resized, and has these bytes from before.
    ///
    /// # Safety
    /// The block must be live and hold them.
    pub unsafe fn verify_kept(&self, kept: usize) -> Result<(), Rule> {
        // SAFETY: the caller's promise.
        unsafe { Self { touched: kept.min(WORD), ..*self }.verify() }.map_err(|_| Rule::Realloc)
    }

    /// Checks a new block that was to be zeroed.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    pub unsafe fn verify_zeroed(&self) -> Result<(), Rule> {
        // SAFETY: the caller's promise.
        unsafe { Paint::ZERO.blemish(self.start, self.ends()) }
            .map_or(Ok(()), |_| Err(Rule::Zeroing))
    }

    fn paint(&self) -> Paint {
        Paint::of_event(self.number.into())
    }

    fn ends(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        [0..self.touched.min(WORD), self.touched.saturating_sub(WORD)..self.touched].into_iter()
    }
}
