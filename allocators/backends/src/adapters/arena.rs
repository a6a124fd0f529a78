//! This project's allocator for games.

use std::ptr::NonNull;

use unheap_arenas::{Heap, ThreadHeap};

use crate::setup::{Adapter, Setup, error};
use crate::{Backend, Error, Request, Traits};

pub(super) struct Arena(Heap);

impl Backend for Arena {
    type Local<'a> = ThreadHeap<'a>;

    fn traits(&self) -> Traits {
        Traits::new(concat!("unheap-arenas ", env!("CARGO_PKG_VERSION")))
    }

    fn local(&self) -> ThreadHeap<'_> {
        self.0.thread()
    }

    #[inline]
    unsafe fn alloc(&self, thread: &mut ThreadHeap<'_>, request: Request) -> Option<NonNull<u8>> {
        thread.alloc(request.layout, request.lifetime)
    }

    #[inline]
    unsafe fn free(&self, thread: &mut ThreadHeap<'_>, block: NonNull<u8>, request: Request) {
        // SAFETY: the block is live, and comes with its last request.
        unsafe { thread.free(block, request.layout, request.lifetime) }
    }

    #[inline]
    unsafe fn realloc(
        &self,
        thread: &mut ThreadHeap<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, comes with its last request, and keeps its declaration.
        unsafe { thread.realloc(block, (old.layout, old.lifetime), (new.layout, new.lifetime)) }
    }

    unsafe fn usable_size(
        &self,
        thread: &ThreadHeap<'_>,
        block: NonNull<u8>,
        request: Request,
    ) -> Option<usize> {
        // SAFETY: the block is live, and comes with its last request.
        Some(unsafe { thread.usable_size(block, request.layout, request.lifetime) })
    }

    #[inline]
    unsafe fn end_frame(&self) {
        self.0.end_frame();
    }

    #[inline]
    fn begin_scope(&self, thread: &mut ThreadHeap<'_>) {
        thread.begin_scope();
    }

    #[inline]
    fn end_scope(&self, thread: &mut ThreadHeap<'_>) {
        thread.end_scope();
    }
}

impl Adapter for Arena {
    fn open(_: &Setup, _: usize) -> Result<Self, Error> {
        let heap = Heap::new().ok_or_else(|| error!("it has no address space; raise `ulimit -v`"));
        heap.map(Self)
    }
}
