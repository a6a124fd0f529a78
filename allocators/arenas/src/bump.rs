//! A cursor that moves up through a range of memory.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

#[derive(Clone, Copy)]
pub(crate) struct Bump {
    cursor: *mut u8,
    end: usize,
}

impl Bump {
    /// A range in which everything fails.
    pub(crate) const EMPTY: Self = Self { cursor: ptr::null_mut(), end: 0 };

    pub(crate) fn new(range: NonNull<[u8]>) -> Self {
        Self { cursor: range.as_ptr().cast(), end: range.addr().get() + range.len() }
    }

    #[inline]
    pub(crate) fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // Addresses and padded sizes are both below 2^63, so neither sum overflows.
        let start = (self.cursor.addr() + layout.align() - 1) & !(layout.align() - 1);
        if start + layout.size() > self.end {
            return None;
        }
        let block = self.cursor.with_addr(start);
        self.cursor = block.wrapping_add(layout.size());
        NonNull::new(block)
    }

    /// Resizes a block where it lies, which works for the last one while there is room.
    #[inline]
    pub(crate) fn resize(&mut self, block: NonNull<u8>, old_size: usize, new_size: usize) -> bool {
        let start = block.addr().get();
        let fits = start + old_size == self.cursor.addr() && start + new_size <= self.end;
        if fits {
            self.cursor = self.cursor.with_addr(start + new_size);
        }
        fits
    }
}
