//! A back end without its type, so that the oracle is compiled once.

use std::ops::Range;
use std::ptr::NonNull;

use unheap_backends::{Backend, Request, Traits};

/// An allocator under test.
pub struct AllocatorUnderTest<'a> {
    pub(super) backend: &'a dyn DynBackend,
    /// The addresses of its fixed heap.
    pub(crate) region: Option<Range<usize>>,
    pub(crate) is_thread_safe: bool,
}

impl<'a> AllocatorUnderTest<'a> {
    /// `None` if its blocks are only addresses.
    pub fn new(backend: &'a impl Backend) -> Option<Self> {
        let Traits { has_memory, thread_safe: is_thread_safe, .. } = backend.traits();
        has_memory.then(|| Self { backend, region: backend.region(), is_thread_safe })
    }
}

pub(super) trait DynBackend: Sync {
    fn purge(&self);

    /// Lets the calling thread make calls.
    fn with_calls(&self, work: &mut dyn FnMut(&mut dyn ThreadCalls));
}

/// One thread's calls.
///
/// # Safety
/// Each unsafe method has the contract of [`Backend`]'s.
pub(super) trait ThreadCalls {
    unsafe fn alloc(&mut self, request: Request, zeroed: bool) -> Option<NonNull<u8>>;
    unsafe fn realloc(
        &mut self,
        at: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>>;
    unsafe fn free(&mut self, at: NonNull<u8>, request: Request);
    /// Only of the block that this thread has just been given.
    unsafe fn usable_size(&self, at: NonNull<u8>, request: Request) -> Option<usize>;
    unsafe fn end_frame(&mut self);
    fn begin_scope(&mut self);
    fn end_scope(&mut self);
}

impl<B: Backend> DynBackend for B {
    fn purge(&self) {
        Backend::purge(self);
    }

    fn with_calls(&self, work: &mut dyn FnMut(&mut dyn ThreadCalls)) {
        work(&mut BackendCalls { backend: self, local: self.local() });
    }
}

struct BackendCalls<'a, B: Backend> {
    backend: &'a B,
    local: B::Local<'a>,
}

impl<B: Backend> ThreadCalls for BackendCalls<'_, B> {
    unsafe fn alloc(&mut self, request: Request, zeroed: bool) -> Option<NonNull<u8>> {
        let alloc = if zeroed { B::alloc_zeroed } else { B::alloc };
        // SAFETY: the contract is the back end's own, and `local` is this thread's.
        unsafe { alloc(self.backend, &mut self.local, request) }
    }

    unsafe fn realloc(
        &mut self,
        at: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the contract is the back end's own, and `local` is this thread's.
        unsafe { self.backend.realloc(&mut self.local, at, old, new) }
    }

    unsafe fn free(&mut self, at: NonNull<u8>, request: Request) {
        // SAFETY: the contract is the back end's own, and `local` is this thread's.
        unsafe { self.backend.free(&mut self.local, at, request) }
    }

    unsafe fn usable_size(&self, at: NonNull<u8>, request: Request) -> Option<usize> {
        // SAFETY: the contract is the back end's own, and `local` is this thread's.
        unsafe { self.backend.usable_size(&self.local, at, request) }
    }

    unsafe fn end_frame(&mut self) {
        // SAFETY: the contract is the back end's own.
        unsafe { self.backend.end_frame() }
    }

    fn begin_scope(&mut self) {
        self.backend.begin_scope(&mut self.local);
    }

    fn end_scope(&mut self) {
        self.backend.end_scope(&mut self.local);
    }
}
