//! A back end without its type, so that the oracle is compiled once.

use std::ops::Range;
use std::ptr::NonNull;

use unheap_backends::{Backend, Request};

/// An allocator under test.
pub trait AllocatorUnderTest: Sync {
    /// Whether several threads may call it.
    fn is_thread_safe(&self) -> bool;

    /// The addresses of its fixed heap.
    fn region(&self) -> Option<Range<usize>>;

    /// Asks it to give free memory back.
    fn purge(&self);

    /// Lets the calling thread make calls.
    fn with_calls(&self, work: &mut dyn FnMut(&mut dyn ThreadCalls));
}

/// One thread's calls, with the contract of [`Backend`]'s.
#[expect(missing_docs, clippy::missing_safety_doc, reason = "each is as in `Backend`")]
pub trait ThreadCalls {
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

/// A back end that has memory.
pub struct DynBackend<'a, B> {
    backend: &'a B,
    is_thread_safe: bool,
}

impl<'a, B: Backend> DynBackend<'a, B> {
    /// `None` if its blocks are only addresses.
    pub fn new(backend: &'a B) -> Option<Self> {
        let traits = backend.traits();
        traits.has_memory.then_some(Self { backend, is_thread_safe: traits.thread_safe })
    }
}

impl<B: Backend> AllocatorUnderTest for DynBackend<'_, B> {
    fn is_thread_safe(&self) -> bool {
        self.is_thread_safe
    }

    fn region(&self) -> Option<Range<usize>> {
        self.backend.region()
    }

    fn purge(&self) {
        self.backend.purge();
    }

    fn with_calls(&self, work: &mut dyn FnMut(&mut dyn ThreadCalls)) {
        work(&mut BackendCalls { backend: self.backend, local: self.backend.local() });
    }
}

struct BackendCalls<'a, B: Backend> {
    backend: &'a B,
    local: B::Local<'a>,
}

impl<B: Backend> ThreadCalls for BackendCalls<'_, B> {
    unsafe fn alloc(&mut self, request: Request, zeroed: bool) -> Option<NonNull<u8>> {
        let alloc = if zeroed { B::alloc_zeroed } else { B::alloc };
        // SAFETY: the caller's promise.
        unsafe { alloc(self.backend, &mut self.local, request) }
    }

    unsafe fn realloc(
        &mut self,
        at: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { self.backend.realloc(&mut self.local, at, old, new) }
    }

    unsafe fn free(&mut self, at: NonNull<u8>, request: Request) {
        // SAFETY: the caller's promise.
        unsafe { self.backend.free(&mut self.local, at, request) }
    }

    unsafe fn usable_size(&self, at: NonNull<u8>, request: Request) -> Option<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.backend.usable_size(&self.local, at, request) }
    }

    unsafe fn end_frame(&mut self) {
        // SAFETY: the caller's promise.
        unsafe { self.backend.end_frame() }
    }

    fn begin_scope(&mut self) {
        self.backend.begin_scope(&mut self.local);
    }

    fn end_scope(&mut self) {
        self.backend.end_scope(&mut self.local);
    }
}
