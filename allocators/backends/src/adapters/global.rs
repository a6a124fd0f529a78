//! Any [`GlobalAlloc`].

use std::alloc::GlobalAlloc;
use std::ptr::NonNull;

use crate::setup::{Adapter, Setup};
use crate::{Backend, Error, Request, Traits, Visitor};

/// Makes a back end of a [`GlobalAlloc`].
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Global<A>(pub A);

impl<A> Global<A> {
    /// Makes a back end of an allocator that stays where it is, such as a static.
    pub fn from_ref(allocator: &A) -> &Self {
        // SAFETY: `Self` is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(allocator).cast() }
    }
}

/// Writes a [`Backend`]'s calls as calls to a [`GlobalAlloc`], which is the named field.
macro_rules! forward_to_global_alloc {
    ($field:tt) => {
        type Local<'a>
            = ()
        where
            Self: 'a;

        fn local(&self) {}

        #[inline]
        unsafe fn alloc(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
            // SAFETY: a request's size is never 0.
            NonNull::new(unsafe { self.$field.alloc(request.layout) })
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
            // SAFETY: a request's size is never 0.
            NonNull::new(unsafe { self.$field.alloc_zeroed(request.layout) })
        }

        #[inline]
        unsafe fn realloc(
            &self,
            (): &mut (),
            block: NonNull<u8>,
            old: Request,
            new: Request,
        ) -> Option<NonNull<u8>> {
            // SAFETY: the block is live with the old layout, and the new one is valid.
            NonNull::new(unsafe {
                self.$field.realloc(block.as_ptr(), old.layout, new.layout.size())
            })
        }

        #[inline]
        unsafe fn free(&self, (): &mut (), block: NonNull<u8>, request: Request) {
            // SAFETY: the block is live and this allocator's, with this layout.
            unsafe { self.$field.dealloc(block.as_ptr(), request.layout) }
        }
    };
}
pub(super) use forward_to_global_alloc;

// SAFETY: a `GlobalAlloc`'s blocks are aligned and disjoint, and no usable size is claimed.
unsafe impl<A: GlobalAlloc + Sync> Backend for Global<A> {
    forward_to_global_alloc!(0);

    fn traits(&self) -> Traits {
        Traits::new(std::any::type_name::<A>())
    }
}

impl<A: GlobalAlloc + Sync + Default> Adapter for Global<A> {
    fn open<V: Visitor>(_: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        Ok(visitor.visit(&Self::default()))
    }
}
