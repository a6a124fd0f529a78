//! A back end with the project's arenas beside it, for the blocks that are pooled or declare a lifetime.

use std::ptr::NonNull;

use unheap_arenas::{Heap, ThreadHeap};
use unheap_backends::{Backend, Lifetime, Request, Traits};

pub(super) struct BesideArena<'a, B> {
    pub(super) backend: &'a B,
    pub(super) heap: &'a Heap<'static>,
}

type Both<'a, B> = (<B as Backend>::Local<'a>, ThreadHeap<'a>);

/// A huge page would be most of what a few sites use.
pub(super) fn heap() -> Heap<'static> {
    Heap::new().without_huge_pages()
}

#[inline(always)]
fn is_moved(request: Request) -> bool {
    request.is_pooled || request.lifetime != Lifetime::Heap
}

// SAFETY: both keep the promise, and a block stays with the one that made it, since a realloc keeps
// its declaration in a trace with no scopes.
unsafe impl<'a, B: Backend> Backend for BesideArena<'a, B> {
    type Local<'b>
        = Both<'a, B>
    where
        Self: 'b;

    fn traits(&self) -> Traits {
        self.backend.traits()
    }

    fn local(&self) -> Self::Local<'_> {
        (self.backend.local(), self.heap.thread())
    }

    unsafe fn start_up(&self, local: &mut Both<'a, B>) {
        // SAFETY: the back end's part of `local` is this thread's too.
        unsafe { self.backend.start_up(&mut local.0) }
    }

    #[inline(always)]
    unsafe fn alloc(&self, local: &mut Both<'a, B>, request: Request) -> Option<NonNull<u8>> {
        match is_moved(request) {
            // SAFETY: the back end has the same contract.
            false => unsafe { self.backend.alloc(&mut local.0, request) },
            true => local.1.alloc(request.layout, request.lifetime),
        }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(
        &self,
        local: &mut Both<'a, B>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the contract is the same, and a block goes back to the one that made it.
        unsafe {
            match is_moved(request) {
                false => self.backend.alloc_zeroed(&mut local.0, request),
                true => local.1.alloc_zeroed(request.layout, request.lifetime),
            }
        }
    }

    #[inline(always)]
    unsafe fn free(&self, local: &mut Both<'a, B>, block: NonNull<u8>, request: Request) {
        // SAFETY: the contract is the same, and a block goes back to the one that made it.
        unsafe {
            match is_moved(request) {
                false => self.backend.free(&mut local.0, block, request),
                true => local.1.free(block, request.layout, request.lifetime),
            }
        }
    }

    #[inline(always)]
    unsafe fn realloc(
        &self,
        local: &mut Both<'a, B>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the contract is the same, and a block goes back to the one that made it.
        unsafe {
            match is_moved(old) {
                false => self.backend.realloc(&mut local.0, block, old, new),
                true => {
                    local.1.realloc(block, (old.layout, old.lifetime), (new.layout, new.lifetime))
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn end_frame(&self) {
        self.heap.end_frame();
        // SAFETY: the back end has the same contract.
        unsafe { self.backend.end_frame() }
    }
}
