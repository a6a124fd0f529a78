//! Sends each of a thread's requests to the allocator that suits its lifetime.

use core::alloc::Layout;
use core::fmt;
use core::num::NonZeroU16;
use core::ptr::NonNull;

use super::cache::ThreadCache;
use super::calls::{allocator_by_frontend, malloc_by_frontend};
use super::frames::FrameArenas;
use super::frontend::Frontend;
use super::scopes::ScopeArena;
use super::shard::FRAME_SLOTS;
use super::shared::Heap;
use crate::bump::BumpCursor;
use crate::{asan, raw};

/// The longest that a block may be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// Until it is freed.
    #[default]
    Heap,
    /// Until the end of the scope that is now innermost on its thread.
    Scope,
    /// For this many frames: 1 is the current frame alone. Over 8, it must be freed.
    Frames(NonZeroU16),
}

/// One thread's way into a [`Heap`]. Any thread may free or resize any of the heap's blocks.
///
/// It caches up to 512 KiB of free blocks, and once it has used scopes it keeps up to 160 KiB for
/// them. In a small fixed heap these come to a twentieth at most.
///
/// It is an [`Allocator`](crate::Allocator). Its own methods are for an engine that deals in raw
/// blocks, and knows their [`Lifetime`]s only at run time. A block for a scope or a few frames then
/// costs a pointer bump, and freeing it costs nothing.
///
/// ```
/// use std::alloc::Layout;
/// use unheap_arenas::{Heap, Lifetime};
///
/// let heap = Heap::new();
/// let mut thread = heap.thread();
/// let mut search = || {
///     thread.begin_scope();
///     let nodes = thread.alloc(Layout::new::<[u32; 64]>(), Lifetime::Scope);
///     thread.end_scope();
///     nodes
/// };
/// assert_eq!(search(), search());
/// ```
///
/// Dropping it ends its scopes, and returns its cached blocks.
pub struct ThreadHeap<'heap> {
    heap: &'heap Heap<'heap>,
    cache: ThreadCache,
    frames: FrameArenas,
    scopes: ScopeArena,
    /// For scope blocks that had to move to grow. They will likely grow again, and here no small
    /// block is put after them, so they can grow in place.
    growing: ScopeArena,
}

// SAFETY: its pointers lead only into the heap, which is `Sync`, and nothing is tied to a thread.
unsafe impl Send for ThreadHeap<'_> {}

/// The allocator that serves a lifetime.
#[derive(Clone, Copy)]
enum Route {
    Heap,
    Scope,
    Frames { more: usize },
}

impl Route {
    #[inline]
    fn of(lifetime: Lifetime) -> Self {
        match lifetime {
            Lifetime::Scope => Self::Scope,
            Lifetime::Frames(frames) if usize::from(frames.get()) <= FRAME_SLOTS => {
                Self::Frames { more: usize::from(frames.get()) - 1 }
            }
            _ => Self::Heap,
        }
    }
}

impl Heap<'_> {
    /// A handle for one thread, with a cache that makes most calls lock-free.
    pub fn thread(&self) -> ThreadHeap<'_> {
        // This sets the heap up, which is better done now than during a frame.
        let share = self.open().shards.capacity / 64;
        let [scopes, growing] = [32 << 10, 128 << 10].map(|kept| ScopeArena::new(share.min(kept)));
        let cache = ThreadCache::new();
        ThreadHeap { heap: self, cache, frames: FrameArenas::new(), scopes, growing }
    }
}

impl ThreadHeap<'_> {
    /// Allocates a block, or returns `None` when memory runs out.
    #[inline(always)]
    pub fn alloc(&mut self, layout: Layout, lifetime: Lifetime) -> Option<NonNull<u8>> {
        let frontend = Frontend { heap: self.heap, cache: Some(&self.cache) };
        match Route::of(lifetime) {
            Route::Heap => frontend.alloc(layout),
            Route::Scope => self.scopes.alloc(layout, frontend),
            Route::Frames { more } => {
                self.frames.alloc(layout, self.heap.frame_after(more), frontend)
            }
        }
    }

    /// As [`alloc`](Self::alloc), for a block of zeros.
    ///
    /// # Safety
    /// The block's lifetime must outlast this call: no other thread may end its last frame
    /// meanwhile.
    #[inline(always)]
    pub unsafe fn alloc_zeroed(
        &mut self,
        layout: Layout,
        lifetime: Lifetime,
    ) -> Option<NonNull<u8>> {
        match Route::of(lifetime) {
            Route::Heap => self.frontend().alloc_zeroed(layout),
            _ => self.alloc(layout, lifetime).inspect(|new| {
                // SAFETY: a new block holds its size, and this one's lifetime outlasts the call.
                unsafe { new.write_bytes(0, layout.size()) }
            }),
        }
    }

    /// Frees a block. In an arena this does nothing.
    ///
    /// # Safety
    /// `block` must be live and from this heap, with the layout and lifetime last given for it.
    #[inline(always)]
    pub unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout, lifetime: Lifetime) {
        if let Route::Heap = Route::of(lifetime) {
            // SAFETY: the block is live, and with this lifetime it came from the front end.
            unsafe { self.frontend().free(block, layout) };
        } else {
            asan::poison(block.as_ptr(), layout.size());
        }
    }

    /// Gives a block a new layout and lifetime, keeping its content. After a failure it is as it
    /// was. An arena's last block grows where it lies.
    ///
    /// # Safety
    /// As for [`free`](Self::free), with `old`. If both lifetimes are [`Lifetime::Scope`], they
    /// must mean the same scope. The new lifetime must outlast this call.
    #[inline]
    pub unsafe fn realloc(
        &mut self,
        block: NonNull<u8>,
        (old, old_lifetime): (Layout, Lifetime),
        (new, lifetime): (Layout, Lifetime),
    ) -> Option<NonNull<u8>> {
        let in_place = |bump: &BumpCursor| {
            let is_last = bump.is_last(block, old.size()) && raw::is_aligned(block, new);
            is_last.then(|| bump.resize_last(block, old.size(), new.size()))?
        };
        let moved = match (Route::of(old_lifetime), Route::of(lifetime)) {
            (Route::Heap, Route::Heap) => {
                // SAFETY: the block is live with the old layout, and came from the front end.
                return unsafe { self.frontend().resize(block, old, new) };
            }
            (Route::Scope, Route::Scope) => {
                match in_place(self.scopes.bump()).or_else(|| in_place(self.growing.bump())) {
                    None if new.size() <= old.size() && raw::is_aligned(block, new) => {
                        asan::resize(block.as_ptr(), old.size(), new.size());
                        return Some(block);
                    }
                    None => {
                        let frontend = Frontend { heap: self.heap, cache: Some(&self.cache) };
                        self.growing.alloc(new, frontend).or_else(|| self.alloc(new, lifetime))?
                    }
                    resized => return resized,
                }
            }
            (Route::Frames { .. }, Route::Frames { more }) => {
                match in_place(self.frames.bump(self.heap.frame_after(more))) {
                    None => self.alloc(new, lifetime)?,
                    resized => return resized,
                }
            }
            _ => self.alloc(new, lifetime)?,
        };
        // SAFETY: the old block is live until it is freed here, and the new one was just made.
        Some(unsafe {
            raw::relocate((block, old), (moved, new), || self.free(block, old, old_lifetime))
        })
    }

    /// The bytes that are set aside for such a block, which may be more than were asked for.
    pub fn rounded_size(&self, layout: Layout, lifetime: Lifetime) -> usize {
        match Route::of(lifetime) {
            Route::Heap => Frontend::rounded_size(layout),
            Route::Scope | Route::Frames { .. } => layout.size(),
        }
    }

    /// Enters a scope.
    #[inline]
    pub fn begin_scope(&mut self) {
        self.scopes.begin();
        self.growing.begin();
    }

    /// Leaves the innermost scope, if there is one, and ends the blocks that were made for it.
    #[inline]
    pub fn end_scope(&mut self) {
        let frontend = Frontend { heap: self.heap, cache: Some(&self.cache) };
        self.scopes.end(frontend);
        self.growing.end(frontend);
    }

    #[inline]
    fn frontend(&self) -> Frontend<'_> {
        Frontend { heap: self.heap, cache: Some(&self.cache) }
    }

    #[inline(always)]
    fn with_frontend<R>(&self, call: impl FnOnce(Frontend<'_>) -> R) -> R {
        call(self.frontend())
    }
}

allocator_by_frontend!(ThreadHeap<'_>);
malloc_by_frontend!(ThreadHeap<'_>);

impl Drop for ThreadHeap<'_> {
    fn drop(&mut self) {
        let frontend = Frontend { heap: self.heap, cache: Some(&self.cache) };
        self.scopes.release(frontend);
        self.growing.release(frontend);
        self.cache.release(self.heap.open());
    }
}

impl fmt::Debug for ThreadHeap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadHeap").field(self.heap).finish()
    }
}
