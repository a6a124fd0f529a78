//! The checks that are cheap enough for a soak: they keep no shadow map, and read a word at each end of
//! a block. Blocks that overlap show by breaking one another's canaries.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use crate::violation::Rule;

const WORD: usize = 8;

/// A live block, and the bytes at its start that its program writes. No others are touched.
#[derive(Clone, Copy, Debug)]
pub struct Canary {
    /// Its address.
    pub start: NonNull<u8>,
    /// The bytes that are written.
    pub touched: usize,
    /// Differs from that of every other live block, and stays the same across a realloc.
    pub number: u32,
}

impl Canary {
    /// Checks where a new block lies.
    #[inline]
    pub fn check_placement(
        &self,
        layout: Layout,
        region: Option<&Range<usize>>,
    ) -> Result<(), Rule> {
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
    #[inline]
    pub unsafe fn apply(&self) {
        let pattern = self.pattern();
        // SAFETY: each word, or else each byte, lies within what is touched.
        unsafe {
            match self.ends(pattern) {
                Some(ends) => ends
                    .into_iter()
                    .for_each(|(at, word)| self.start.add(at).cast().write_unaligned(word)),
                None => self.start.as_ptr().copy_from(pattern.to_le_bytes().as_ptr(), self.touched),
            }
        }
    }

    /// Checks that the block is as it was left.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline]
    pub unsafe fn verify(&self) -> Result<(), Rule> {
        // SAFETY: the block is live, and holds the bytes that are read.
        unsafe { self.holds(self.pattern()) }.then_some(()).ok_or(Rule::Contents)
    }

    /// Checks a block that has been resized, and has these bytes from before.
    ///
    /// # Safety
    /// The block must be live and hold them.
    #[inline]
    pub unsafe fn verify_kept(&self, kept: usize) -> Result<(), Rule> {
        // SAFETY: the block is live, and holds the bytes that are read.
        unsafe { Self { touched: kept.min(WORD), ..*self }.verify() }.map_err(|_| Rule::Realloc)
    }

    /// Checks a new block that was to be zeroed.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline]
    pub unsafe fn verify_zeroed(&self) -> Result<(), Rule> {
        // SAFETY: the block is live, and holds the bytes that are read.
        unsafe { self.holds(0) }.then_some(()).ok_or(Rule::Zeroing)
    }

    /// # Safety
    /// The block must be live and hold what is touched.
    #[inline]
    unsafe fn holds(&self, pattern: u64) -> bool {
        // SAFETY: each word, or else each byte, lies within what is touched.
        unsafe {
            match self.ends(pattern) {
                Some(ends) => ends
                    .into_iter()
                    .all(|(at, word)| self.start.add(at).cast::<[u8; WORD]>().read() == word),
                None => (0..self.touched)
                    .all(|at| self.start.add(at).read() == pattern.to_le_bytes()[at]),
            }
        }
    }

    /// No byte is 0, which is what a stray write most often leaves.
    #[inline]
    fn pattern(&self) -> u64 {
        (u64::from(self.number) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0x8080_8080_8080_8080
    }

    /// The first and the last word, with their offsets. The pattern repeats, so they may overlap.
    #[inline]
    fn ends(&self, pattern: u64) -> Option<[(usize, [u8; WORD]); 2]> {
        let last = self.touched.checked_sub(WORD)?;
        Some([0, last].map(|at| (at, pattern.rotate_right(8 * (at % WORD) as u32).to_le_bytes())))
    }
}
