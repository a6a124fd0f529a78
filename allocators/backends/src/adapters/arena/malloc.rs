//! The same heap as a C or C++ game has it: a `malloc`, with arenas for declared lifetimes alone.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use unheap_arenas::{Allocator, ThreadHeap};

use super::ArenaBackend;
use crate::backend::realloc_by_moving;
use crate::malloc::{AsMalloc, MallocFamily};
use crate::{Backend, Lifetime, Request, Traits};

pub(super) struct ArenaMalloc {
    arena: ArenaBackend,
    /// A game that only replaces `malloc` tells the heap of no frames. One with frame arenas must.
    has_frame_blocks: AtomicBool,
}

impl ArenaMalloc {
    pub(super) fn new(arena: ArenaBackend) -> Self {
        Self { arena, has_frame_blocks: false.into() }
    }

    /// Whether a new block is for `malloc`, and not for an arena.
    #[inline(always)]
    fn goes_to_malloc(&self, request: Request) -> bool {
        if matches!(request.lifetime, Lifetime::Frames(_)) && !self.has_frame_blocks.load(Relaxed) {
            self.has_frame_blocks.store(true, Relaxed);
        }
        request.lifetime == Lifetime::Heap
    }
}

// SAFETY: every block is the heap's, and is freed in the way that its lifetime was served.
unsafe impl Backend for ArenaMalloc {
    type Local<'a> = ThreadHeap<'a>;

    fn traits(&self) -> Traits {
        self.arena.traits()
    }

    fn region(&self) -> Option<Range<usize>> {
        self.arena.region()
    }

    fn local(&self) -> ThreadHeap<'_> {
        self.arena.local()
    }

    #[inline(always)]
    unsafe fn alloc(&self, thread: &mut ThreadHeap<'_>, request: Request) -> Option<NonNull<u8>> {
        // SAFETY: both have this method's contract.
        unsafe {
            match self.goes_to_malloc(request) {
                true => NonNull::new(AsMalloc(&*thread).alloc(request.layout)),
                false => self.arena.alloc(thread, request),
            }
        }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(
        &self,
        thread: &mut ThreadHeap<'_>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: both have this method's contract.
        unsafe {
            match self.goes_to_malloc(request) {
                true => NonNull::new(AsMalloc(&*thread).alloc_zeroed(request.layout)),
                false => self.arena.alloc_zeroed(thread, request),
            }
        }
    }

    #[inline(always)]
    unsafe fn free(&self, thread: &mut ThreadHeap<'_>, block: NonNull<u8>, request: Request) {
        // SAFETY: the block is live, and its last lifetime says which of the two made it.
        unsafe {
            match request.lifetime {
                Lifetime::Heap => AsMalloc(&*thread).dealloc(block.as_ptr(), request.layout),
                _ => self.arena.free(thread, block, request),
            }
        }
    }

    #[inline(always)]
    unsafe fn realloc(
        &self,
        thread: &mut ThreadHeap<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, and its last lifetime says which of the two made it.
        unsafe {
            match [old, new].map(|request| request.lifetime == Lifetime::Heap) {
                [true, true] => {
                    let size = new.layout.size();
                    NonNull::new(AsMalloc(&*thread).realloc(block.as_ptr(), old.layout, size))
                }
                [false, false] => self.arena.realloc(thread, block, old, new),
                _ => realloc_by_moving(self, thread, block, old, new),
            }
        }
    }

    unsafe fn usable_size(
        &self,
        thread: &ThreadHeap<'_>,
        block: NonNull<u8>,
        request: Request,
    ) -> Option<usize> {
        // SAFETY: the block is live, and its last lifetime says which of the two made it.
        unsafe {
            match request.lifetime {
                Lifetime::Heap => Some(thread.usable_size(block)),
                _ => self.arena.usable_size(thread, block, request),
            }
        }
    }

    #[inline(always)]
    unsafe fn end_frame(&self) {
        if self.has_frame_blocks.load(Relaxed) {
            // SAFETY: it has this method's contract.
            unsafe { self.arena.end_frame() }
        }
    }

    #[inline(always)]
    fn begin_scope(&self, thread: &mut ThreadHeap<'_>) {
        self.arena.begin_scope(thread);
    }

    #[inline(always)]
    fn end_scope(&self, thread: &mut ThreadHeap<'_>) {
        self.arena.end_scope(thread);
    }

    fn purge(&self) -> bool {
        self.arena.purge()
    }
}

// SAFETY: each of the heap's methods keeps the contract of the C function that it is named for.
// None is inlined, since a C game could not inline them, and no other back end's `malloc` is.
unsafe impl MallocFamily for &ThreadHeap<'_> {
    #[inline(never)]
    fn malloc(&self, size: usize) -> *mut c_void {
        or_null(ThreadHeap::malloc(self, size))
    }

    #[inline(never)]
    fn calloc(&self, size: usize) -> *mut c_void {
        or_null(ThreadHeap::calloc(self, size))
    }

    #[inline(never)]
    fn aligned_alloc(&self, layout: Layout) -> *mut c_void {
        or_null(self.allocate(layout).ok().map(NonNull::cast))
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: the block is live and the heap's, so it is not null.
        or_null(unsafe { self.realloc_unsized(NonNull::new_unchecked(block.cast()), size) })
    }

    #[inline(never)]
    unsafe fn free(&self, block: *mut c_void) {
        // SAFETY: the block is live and the heap's, so it is not null.
        unsafe { self.free_unsized(NonNull::new_unchecked(block.cast())) }
    }
}

#[inline(always)]
fn or_null(block: Option<NonNull<u8>>) -> *mut c_void {
    block.map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}
