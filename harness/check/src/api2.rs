//! An allocator-api2 allocator, as the oracle calls it.

use std::ops::Range;
use std::ptr::NonNull;

use allocator_api2::alloc::Allocator;
use unheap_backends::Request;

use crate::oracle::{AllocatorUnderTest, ThreadCalls};

pub(crate) struct Api2<'a, A> {
    allocator: &'a A,
    is_thread_safe: bool,
}

// SAFETY: it is thread-safe only if `A` is `Sync`. If not, `Subject::check` refuses any thread but
// the one that lent it, and the oracle keeps to the calling thread.
unsafe impl<A> Sync for Api2<'_, A> {}

impl<'a, A> Api2<'a, A> {
    pub(crate) fn on_one_thread(allocator: &'a A) -> Self {
        Self { allocator, is_thread_safe: false }
    }

    pub(crate) fn on_any_thread(allocator: &'a A) -> Self
    where
        A: Sync,
    {
        Self { allocator, is_thread_safe: true }
    }
}

impl<A: Allocator> AllocatorUnderTest for Api2<'_, A> {
    fn is_thread_safe(&self) -> bool {
        self.is_thread_safe
    }

    fn region(&self) -> Option<Range<usize>> {
        None
    }

    fn purge(&self) {}

    fn with_calls(&self, work: &mut dyn FnMut(&mut dyn ThreadCalls)) {
        work(&mut Api2Calls { allocator: self.allocator, last_length: 0 });
    }
}

struct Api2Calls<'a, A> {
    allocator: &'a A,
    last_length: usize,
}

impl<A> Api2Calls<'_, A> {
    fn start_of<E>(&mut self, block: Result<NonNull<[u8]>, E>) -> Option<NonNull<u8>> {
        let block = block.ok()?;
        self.last_length = block.len();
        Some(block.cast())
    }
}

impl<A: Allocator> ThreadCalls for Api2Calls<'_, A> {
    unsafe fn alloc(&mut self, request: Request, zeroed: bool) -> Option<NonNull<u8>> {
        let allocate = if zeroed { A::allocate_zeroed } else { A::allocate };
        self.start_of(allocate(self.allocator, request.layout))
    }

    unsafe fn realloc(
        &mut self,
        at: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        let resize = if new.layout.size() < old.layout.size() { A::shrink } else { A::grow };
        // SAFETY: the caller's promise, and the sizes suit the call.
        self.start_of(unsafe { resize(self.allocator, at, old.layout, new.layout) })
    }

    unsafe fn free(&mut self, at: NonNull<u8>, request: Request) {
        // SAFETY: the caller's promise.
        unsafe { self.allocator.deallocate(at, request.layout) }
    }

    unsafe fn usable_size(&self, _: NonNull<u8>, _: Request) -> Option<usize> {
        Some(self.last_length)
    }

    unsafe fn end_frame(&mut self) {}

    fn begin_scope(&mut self) {}

    fn end_scope(&mut self) {}
}
