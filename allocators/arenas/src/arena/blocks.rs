//! An arena's raw blocks: the fast paths, and what happens when they fail.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use super::Arena;
use super::chunks::Chunks;
use super::level::Level;
use crate::buffer::ALIGN;
use crate::{AllocError, Allocator, asan, raw};

const SHORTEST_CHUNK: usize = 4096;

impl<P: Allocator> Arena<'_, P> {
    #[inline]
    pub(crate) fn block(&self, layout: Layout) -> Option<NonNull<u8>> {
        let Some(block) = self.level.bump.alloc(layout) else { return self.block_slowly(layout) };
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
        let Level { bump, .. } = &self.level;
        if new.align() <= old.align() {
            if bump.is_last(block, old.size()) {
                if new.size() < old.size() {
                    self.level.note_height();
                }
                if let Some(block) = bump.resize_last(block, old.size(), new.size()) {
                    return Some(block);
                }
            } else if new.size() <= old.size() {
                asan::resize(block.as_ptr(), old.size(), new.size());
                return Some(block);
            } else if let Some(moved) = bump.alloc(new) {
                // SAFETY: the caller's promise.
                return Some(unsafe { abandon((block, old), (moved, new)) });
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.resize_slowly(block, old, new) }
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
    fn block_slowly(&self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(raw::dangling(layout));
        }
        self.note_alignment(layout);
        let top = self.level.innermost();
        let block = top.bump.alloc(layout).or_else(|| self.overflow(top.offset(), layout))?;
        self.level.catch_up();
        Some(block)
    }

    #[cold]
    #[inline(never)]
    unsafe fn resize_slowly(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let top = self.level.innermost();
        let moved = if new.align() > old.align() || !top.bump.is_last(block, old.size()) {
            self.block(new)?
        } else if let Some(block) = top.bump.resize_last(block, old.size(), new.size()) {
            self.level.catch_up();
            return Some(block);
        } else {
            // In a longer buffer it would have grown where it lies.
            self.overflow(top.offset() - old.size(), new).inspect(|_| self.level.catch_up())?
        };
        // SAFETY: the caller's promise.
        Some(unsafe { abandon((block, old), (moved, new)) })
    }

    /// Puts a block in a new chunk of the innermost level, counting it as if it came at `offset`.
    fn overflow(&self, offset: usize, layout: Layout) -> Option<NonNull<u8>> {
        let (root, top) = (self.root(), self.level.innermost());
        // SAFETY: a level's chunk lives as long as it does.
        let previous = unsafe { top.chunks.get().room() }.map_or(0, NonNull::len);
        let as_last_time = root.last_peak.get().saturating_sub(offset) / 8 * 9;
        let doubled = previous.max(layout.size()).saturating_mul(2);
        let preferred = doubled.max(as_last_time).max(SHORTEST_CHUNK);
        let Some(chunk) = Chunks::EMPTY.pushed(&root.parent, layout, preferred) else {
            root.refusals.set(root.refusals.get() + 1);
            let start = offset.checked_next_multiple_of(layout.align()).unwrap_or(usize::MAX);
            root.raise_peak(start.saturating_add(layout.size()));
            return None;
        };
        root.raise_peak(top.peak());
        root.spills.set(root.spills.get() + 1);
        // SAFETY: the chunk is new. It is linked only now, since the parent may have used the
        // arena.
        unsafe {
            chunk.rest_on(top.chunks.replace(chunk));
            root.most_chunks.set(root.most_chunks.get().max(chunk.count()));
            top.continue_in(chunk.room()?, offset);
        }
        top.bump.alloc(layout)
    }
}

/// # Safety
/// As for [`raw::relocate`].
#[inline]
unsafe fn abandon(from: (NonNull<u8>, Layout), to: (NonNull<u8>, Layout)) -> NonNull<u8> {
    // SAFETY: the caller's promise.
    unsafe { raw::relocate(from, to, || asan::poison(from.0.as_ptr(), from.1.size())) }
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
            self.level.note_height();
            self.level.bump.rewind(block);
        }
    }

    raw::resize_methods!();
}
