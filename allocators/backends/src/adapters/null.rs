//! An allocator that does nothing, to show the harness's own cost.

use std::num::NonZeroUsize;
use std::ptr::NonNull;

use crate::setup::{Adapter, Setup};
use crate::{Backend, Error, Request, Traits, Visitor};

pub(super) struct Null;

// SAFETY: its traits say that it has no memory.
unsafe impl Backend for Null {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        Traits { has_memory: false, ..Traits::new("no allocator") }
    }

    fn local(&self) {}

    #[inline]
    unsafe fn alloc(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
        NonZeroUsize::new(request.layout.align()).map(NonNull::without_provenance)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
        // SAFETY: it touches nothing.
        unsafe { self.alloc(&mut (), request) }
    }

    #[inline]
    unsafe fn realloc(
        &self,
        (): &mut (),
        block: NonNull<u8>,
        _: Request,
        _: Request,
    ) -> Option<NonNull<u8>> {
        Some(block)
    }

    /// Makes the loop fetch the block's address, as it must for any real allocator.
    #[inline]
    unsafe fn free(&self, (): &mut (), block: NonNull<u8>, _: Request) {
        std::hint::black_box(block);
    }
}

impl Adapter for Null {
    fn open<V: Visitor>(_: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        Ok(visitor.visit(&Self))
    }
}
