//! Sends each request to the allocator that suits it.

use std::alloc::Layout;
use std::num::NonZeroU16;
use std::ptr::NonNull;

use crate::Heap;
use crate::cache::Cache;
use crate::class::Class;
use crate::frames::{FrameArenas, RING};
use crate::scopes::ScopeArena;

/// The longest that a block may be used. It should be freed before then in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// Until it is freed.
    #[default]
    Heap,
    /// Until the end of the scope that is now innermost on its thread.
    Scope,
    /// For this many frames: 1 is the current frame alone.
    Frames(NonZeroU16),
}

/// One thread's way into a [`Heap`]. Any thread may free or resize any of the heap's blocks.
///
/// Dropping it ends its scopes, and returns its cached blocks.
pub struct ThreadHeap<'heap> {
    heap: &'heap Heap,
    cache: Cache,
    frames: FrameArenas,
    scopes: ScopeArena,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Scope,
    Frames { more: usize },
    Pool(Class),
    General,
}

impl Home {
    #[inline]
    fn of(layout: Layout, lifetime: Lifetime) -> Self {
        match lifetime {
            Lifetime::Scope => Self::Scope,
            Lifetime::Frames(frames) if usize::from(frames.get()) <= RING => {
                Self::Frames { more: usize::from(frames.get()) - 1 }
            }
            _ => Class::of(layout).map_or(Self::General, Self::Pool),
        }
    }
}

impl<'heap> ThreadHeap<'heap> {
    pub(crate) fn new(heap: &'heap Heap) -> Self {
        Self { heap, cache: Cache::new(), frames: FrameArenas::new(), scopes: ScopeArena::new() }
    }

    /// Allocates a block, or returns `None` when memory runs out.
    #[inline]
    pub fn alloc(&mut self, layout: Layout, lifetime: Lifetime) -> Option<NonNull<u8>> {
        match Home::of(layout, lifetime) {
            Home::Scope => self.scopes.alloc(layout, self.heap),
            Home::Frames { more } => self.frames.alloc(layout, self.heap.frame() + more, self.heap),
            Home::Pool(class) => self.cache.alloc(class, self.heap),
            Home::General => self.alloc_general(layout),
        }
    }

    /// Frees a block. In an arena this does nothing.
    ///
    /// # Safety
    /// `block` must be live and from this heap, with the layout and lifetime last given for it.
    #[inline]
    pub unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout, lifetime: Lifetime) {
        // SAFETY: by the caller's promise, this is the home that the block came from.
        unsafe {
            match Home::of(layout, lifetime) {
                Home::Scope | Home::Frames { .. } => {}
                Home::Pool(class) => self.cache.free(class, block, self.heap),
                Home::General => self.free_general(block, layout),
            }
        }
    }

    /// Gives a block a new layout and lifetime, keeping its content. After a failure it is as it
    /// was. An arena's last block grows where it lies.
    ///
    /// # Safety
    /// As for [`free`](Self::free), with `old`. If both lifetimes are [`Lifetime::Scope`], they must
    /// mean the same scope.
    pub unsafe fn realloc(
        &mut self,
        block: NonNull<u8>,
        (old, old_lifetime): (Layout, Lifetime),
        (new, lifetime): (Layout, Lifetime),
    ) -> Option<NonNull<u8>> {
        let stays = old.align() == new.align()
            && match (Home::of(old, old_lifetime), Home::of(new, lifetime)) {
                (Home::Scope, Home::Scope) => {
                    self.scopes.bump().resize(block, old.size(), new.size())
                }
                (Home::Frames { .. }, Home::Frames { more }) => {
                    self.frames.bump(self.heap.frame() + more).resize(block, old.size(), new.size())
                }
                (Home::General, Home::General) => {
                    // SAFETY: the block is live, from the general heap, and keeps its alignment.
                    return unsafe { self.heap.lock().general.realloc(block, new) };
                }
                (from, to) => from == to,
            };
        if stays {
            return Some(block);
        }
        let moved = self.alloc(new, lifetime)?;
        // SAFETY: both blocks are live, so they are apart, and each holds the smaller size.
        unsafe {
            moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.free(block, old, old_lifetime);
        }
        Some(moved)
    }

    /// The bytes that a block really has, which may be more than were asked for.
    ///
    /// # Safety
    /// As for [`free`](Self::free).
    pub unsafe fn usable_size(
        &self,
        block: NonNull<u8>,
        layout: Layout,
        lifetime: Lifetime,
    ) -> usize {
        match Home::of(layout, lifetime) {
            Home::Scope | Home::Frames { .. } => layout.size(),
            Home::Pool(class) => class.size(),
            // SAFETY: the block is live and from the general heap.
            Home::General => unsafe { self.heap.lock().general.usable_size(block) },
        }
    }

    /// Enters a scope.
    #[inline]
    pub fn begin_scope(&mut self) {
        self.scopes.begin();
    }

    /// Leaves the innermost scope, if there is one, and ends the blocks that were made for it.
    #[inline]
    pub fn end_scope(&mut self) {
        self.scopes.end(self.heap);
    }

    #[inline(never)]
    fn alloc_general(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.heap.lock().general.alloc(layout)
    }

    #[inline(never)]
    unsafe fn free_general(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: `free` passes only live blocks of the general heap.
        unsafe { self.heap.lock().general.free(block, layout.align()) }
    }
}

impl Drop for ThreadHeap<'_> {
    fn drop(&mut self) {
        self.cache.flush(self.heap);
        self.scopes.release(self.heap);
    }
}

impl std::fmt::Debug for ThreadHeap<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ThreadHeap").field("heap", self.heap).finish_non_exhaustive()
    }
}
