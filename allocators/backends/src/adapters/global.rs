//! Any [`GlobalAlloc`].

use std::alloc::GlobalAlloc;
use std::ptr::NonNull;

use crate::setup::{Adapter, Setup};
use crate::{Backend, Error, Request, Traits};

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

/// Writes a [`Backend`]'s calls as calls to a [`GlobalAlloc`], which is its field `0`.
macro_rules! forward_to_global_alloc {
    () => {
        type Local<'a>
            = ()
        where
            Self: 'a;

        fn local(&self) {}

        #[inline]
        unsafe fn alloc(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
            // SAFETY: the caller keeps `GlobalAlloc`'s contract.
            NonNull::new(unsafe { self.0.alloc(request.layout) })
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
            // SAFETY: the caller keeps `GlobalAlloc`'s contract.
            NonNull::new(unsafe { self.0.alloc_zeroed(request.layout) })
        }

        #[inline]
        unsafe fn realloc(
            &self,
            (): &mut (),
            block: NonNull<u8>,
            old: Request,
            new: Request,
        ) -> Option<NonNull<u8>> {
            // SAFETY: the caller keeps `GlobalAlloc`'s contract.
            NonNull::new(unsafe { self.0.realloc(block.as_ptr(), old.layout, new.layout.size()) })
        }

        #[inline]
        unsafe fn free(&self, (): &mut (), block: NonNull<u8>, request: Request) {
            // SAFETY: the caller keeps `GlobalAlloc`'s contract.
            unsafe { self.0.dealloc(block.as_ptr(), request.layout) }
        }
    };
}
pub(super) use forward_to_global_alloc;

// SAFETY: `GlobalAlloc`'s promise.
unsafe impl<A: GlobalAlloc + Sync> Backend for Global<A> {
    forward_to_global_alloc!();

    fn traits(&self) -> Traits {
        Traits::new(std::any::type_name::<A>())
    }
}

impl<A: GlobalAlloc + Sync + Default> Adapter for Global<A> {
    fn open(_: &Setup, _: usize) -> Result<Self, Error> {
        Ok(Self::default())
    }
}
