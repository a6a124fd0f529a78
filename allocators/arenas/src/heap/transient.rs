//! Chunks for the heap's scope and frame arenas.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::Heap;
use crate::{AllocError, Allocator, asan, raw};

/// The length of an arena's chunk, given how many it has already.
pub(super) fn chunk_length(count: u32) -> usize {
    (8 << 10) << count.min(4)
}

/// Keeps chunks apart from small blocks, whose survivors would split the room that they leave.
pub(super) struct Transient<'a>(pub(super) &'a Heap<'a>);

// SAFETY: a chunk is an extent of the heap, which outlives this. No chunk is empty.
unsafe impl Allocator for Transient<'_> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let fresh = self.0.lock().alloc_extent(layout, true).ok_or(AllocError)?;
        asan::unpoison(fresh.block.as_ptr(), layout.size());
        raw::sized(Some(fresh.block), layout)
    }

    unsafe fn deallocate(&self, chunk: NonNull<u8>, layout: Layout) {
        asan::poison(chunk.as_ptr(), layout.size());
        self.0.lock().free_extent(chunk, layout.size());
    }
}
