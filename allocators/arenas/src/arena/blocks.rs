//! An arena's raw blocks: the fast paths, and what happens when they fail.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use super::Arena;
use super::chunks::ParentChunks;
use crate::buffer::ALIGN;
use crate::{AllocError, Allocator, asan, raw};

const SHORTEST_CHUNK: usize = 4096;

impl<P: Allocator> Arena<'_, P> {
    #[inline]
    pub(crate) fn block(&self, layout: Layout) -> Option<NonNull<u8>> {
        let Some(block) = self.level.bump.alloc(layout) else { return self.block_slow(layout) };
        self.note_alignment(layout);
        Some(block)
    }

    /// # Safety
    /// The block must be live and this arena's, with the old layout.
    #[inline]
    pub(super) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let (bump, poison) = (&self.level.bump, || asan::poison(block.as_ptr(), old.size()));
        if new.align() <= old.align() {
            if bump.is_last(block, old.size()) {
                if new.size() < old.size() {
                    self.level.update_high_water();
                }
                if let Some(block) = bump.resize_last(block, old.size(), new.size()) {
                    return Some(block);
                }
            } else if new.size() <= old.size() {
                asan::resize(block.as_ptr(), old.size(), new.size());
                return Some(block);
            } else if let Some(moved) = bump.alloc(new) {
                // SAFETY: the old block is live, and the new one was just made.
                return Some(unsafe { raw::relocate((block, old), (moved, new), poison) });
            }
        }
        // SAFETY: the block is live and this arena's, with the old layout.
        unsafe { self.resize_slow(block, old, new) }
    }

    #[inline]
    fn note_alignment(&self, layout: Layout) {
        #[cold]
        #[inline]
        fn note(strictest: &Cell<usize>, align: usize) {
            strictest.set(strictest.get().max(align));
        }
        if layout.align() > ALIGN {
            note(&self.root().strictest_align, layout.align());
        }
    }

    /// The buffer is full, or a scope has the rest of it.
    #[cold]
    #[inline(never)]
    fn block_slow(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(raw::dangling(layout));
        }
        self.note_alignment(layout);
        let top = self.level.innermost();
        let block = top.bump.alloc(layout).or_else(|| self.overflow(top.offset(), layout))?;
        self.level.raise_rewind_points();
        Some(block)
    }

    /// # Safety
    /// As for [`resize`](Self::resize).
    #[cold]
    #[inline(never)]
    unsafe fn resize_slow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let top = self.level.innermost();
        let moved = if new.align() > old.align() || !top.bump.is_last(block, old.size()) {
            self.block(new)?
        } else if let Some(block) = top.bump.resize_last(block, old.size(), new.size()) {
            self.level.raise_rewind_points();
            return Some(block);
        } else {
            // In a longer buffer it would have grown where it lies.
            self.overflow(top.offset() - old.size(), new)
                .inspect(|_| self.level.raise_rewind_points())?
        };
        let poison = || asan::poison(block.as_ptr(), old.size());
        // SAFETY: the old block is live, and the new one was just made.
        Some(unsafe { raw::relocate((block, old), (moved, new), poison) })
    }

    /// Puts a block in a new chunk of the innermost level, counting it as if it came at `offset`.
    fn overflow(&self, offset: usize, layout: Layout) -> Option<NonNull<u8>> {
        let (root, top) = (self.root(), self.level.innermost());
        // SAFETY: a level's chunk lives as long as it does.
        let previous = unsafe { top.chunks.get().room() }.map_or(0, NonNull::len);
        let as_last_time = root.last_peak.get().saturating_sub(offset) / 8 * 9;
        let doubled = previous.max(layout.size()).saturating_mul(2);
        let preferred = doubled.max(as_last_time).max(SHORTEST_CHUNK);
        let Some(chunk) = ParentChunks::new(&root.parent, layout, preferred) else {
            root.refusals.set(root.refusals.get() + 1);
            let start = offset.checked_next_multiple_of(layout.align()).unwrap_or(usize::MAX);
            root.raise_peak(start.saturating_add(layout.size()));
            return None;
        };
        root.raise_peak(top.peak());
        root.spills.set(root.spills.get() + 1);
        // SAFETY: the chunk is new. It is linked only now, as the parent may have used the arena.
        unsafe {
            chunk.link_to(top.chunks.replace(chunk));
            root.most_chunks.set(root.most_chunks.get().max(chunk.count()));
            top.continue_in(chunk.room()?, offset);
        }
        top.bump.alloc(layout)
    }
}

// SAFETY: a block lives until the arena is reset or dropped, or its scope ends, and the borrow in
// `&Arena` ends before each of those.
unsafe impl<P: Allocator> Allocator for &Arena<'_, P> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        raw::sized(self.block(layout), layout)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        asan::poison(block.as_ptr(), layout.size());
        if self.level.bump.is_last(block, layout.size()) {
            self.level.update_high_water();
            self.level.bump.rewind(block);
        }
    }

    raw::resize_methods!();
}
