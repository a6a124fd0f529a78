//! An allocator-api2 allocator as a back end.

use std::ptr::{self, NonNull};

use allocator_api2::alloc::{AllocError, Allocator};
use unheap_backends::{Backend, Request, Traits};

#[repr(transparent)]
pub(crate) struct Api2<A>(A);

// SAFETY: unless `A` is `Sync`, `Subject::check` refuses any thread but the one that lent it, and
// the oracle keeps to the calling thread.
unsafe impl<A> Sync for Api2<A> {}

impl<A> Api2<A> {
    pub(crate) fn from_ref(allocator: &A) -> &Self {
        // SAFETY: the wrapper is transparent.
        unsafe { &*ptr::from_ref(allocator).cast() }
    }
}

fn start_of(block: Result<NonNull<[u8]>, AllocError>, length: &mut usize) -> Option<NonNull<u8>> {
    block.ok().inspect(|block| *length = block.len()).map(NonNull::cast)
}

// SAFETY: an `Allocator` makes the same promises of its blocks. The oracle asks for the usable size
// only of the block that its thread has just been given.
unsafe impl<A: Allocator> Backend for Api2<A> {
    /// The length of the thread's newest block.
    type Local<'a>
        = usize
    where
        A: 'a;

    fn traits(&self) -> Traits {
        Traits::new("allocator-api2")
    }

    fn local(&self) -> usize {
        0
    }

    unsafe fn alloc(&self, length: &mut usize, request: Request) -> Option<NonNull<u8>> {
        start_of(self.0.allocate(request.layout), length)
    }

    unsafe fn alloc_zeroed(&self, length: &mut usize, request: Request) -> Option<NonNull<u8>> {
        start_of(self.0.allocate_zeroed(request.layout), length)
    }

    unsafe fn realloc(
        &self,
        length: &mut usize,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        let resize = if new.layout.size() < old.layout.size() { A::shrink } else { A::grow };
        // SAFETY: the block is live and has the old layout, and the sizes suit the call.
        start_of(unsafe { resize(&self.0, block, old.layout, new.layout) }, length)
    }

    unsafe fn free(&self, _: &mut usize, block: NonNull<u8>, request: Request) {
        // SAFETY: the block is live, and has this layout.
        unsafe { self.0.deallocate(block, request.layout) }
    }

    unsafe fn usable_size(&self, &length: &usize, _: NonNull<u8>, _: Request) -> Option<usize> {
        Some(length)
    }
}
