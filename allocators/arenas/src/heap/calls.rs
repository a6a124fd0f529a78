//! The calls that the heap's public handles have in common.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::frontend::Frontend;
use super::shared::Heap;

/// Implements `Allocator` for a type with a method `with_frontend`.
macro_rules! allocator_by_frontend {
    ($type:ty) => {
        // SAFETY: a block lives as long as the heap, which outlives this, and stays where it is.
        unsafe impl $crate::Allocator for $type {
            #[inline]
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.with_frontend(move |it| it.alloc(layout)), layout)
            }

            #[inline]
            fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.with_frontend(move |it| it.alloc_zeroed(layout)), layout)
            }

            #[inline]
            unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: by `Allocator`'s contract, the block is live and this heap's, with this
                // layout.
                self.with_frontend(move |it| unsafe { it.free(block, layout) })
            }

            $crate::raw::resize_methods!();
        }

        impl $type {
            /// # Safety
            /// The block must be live and this heap's, with the old layout.
            #[inline]
            unsafe fn resize(
                &self,
                block: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Option<NonNull<u8>> {
                // SAFETY: the caller promises what the front end asks.
                self.with_frontend(move |it| unsafe { it.resize(block, old, new) })
            }
        }
    };
}
pub(super) use allocator_by_frontend;

/// Gives a type with a method `with_frontend` the calls of C's `malloc`.
macro_rules! malloc_by_frontend {
    ($type:ty) => {
        /// For callers that do not keep a block's layout. The last three also take the heap's other
        /// blocks, unless those are empty or have a declared lifetime.
        impl $type {
            /// Allocates a block that is aligned to 16, or to 8 if the size is at most 8. A size of
            /// 0 gets a block too.
            #[inline(always)]
            pub fn malloc(&self, size: usize) -> Option<NonNull<u8>> {
                self.with_frontend(move |it| it.malloc(size))
            }

            /// As [`malloc`](Self::malloc), for a block of zeros.
            #[inline]
            pub fn calloc(&self, size: usize) -> Option<NonNull<u8>> {
                let layout = $crate::heap::size_class::malloc_layout(size)?;
                self.with_frontend(move |it| it.alloc_zeroed(layout))
            }

            /// Frees a block a little sooner than [`free_unsized`](Self::free_unsized).
            ///
            /// # Safety
            /// The block must be live, and `malloc`, `calloc` or `realloc_unsized` of this heap
            /// must have returned it for this size.
            #[inline(always)]
            pub unsafe fn free_sized(&self, block: NonNull<u8>, size: usize) {
                // SAFETY: the caller promises what the front end asks.
                self.with_frontend(move |it| unsafe { it.free_sized(block, size) })
            }

            /// Frees a block. It ignores an address outside the heap.
            ///
            /// # Safety
            /// A block in the heap must be live.
            #[inline(always)]
            pub unsafe fn free_unsized(&self, block: NonNull<u8>) {
                // SAFETY: the caller promises what the front end asks.
                self.with_frontend(move |it| unsafe { it.free_unsized(block) })
            }

            /// Resizes a block, and aligns it as `malloc` would. After a failure the block is as it
            /// was. It fails for an address outside the heap.
            ///
            /// # Safety
            /// A block in the heap must be live.
            #[inline]
            pub unsafe fn realloc_unsized(
                &self,
                block: NonNull<u8>,
                size: usize,
            ) -> Option<NonNull<u8>> {
                // SAFETY: the caller promises what the front end asks.
                self.with_frontend(move |it| unsafe { it.realloc_unsized(block, size) })
            }

            /// How many bytes of a block may be used, or 0 for an address outside the heap.
            ///
            /// # Safety
            /// A block in the heap must be live.
            #[inline]
            pub unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
                // SAFETY: the caller promises what the front end asks.
                let layout = self.with_frontend(move |it| unsafe { it.usable_layout(block) });
                layout.map_or(0, |layout| layout.size())
            }
        }
    };
}
pub(super) use malloc_by_frontend;

impl Heap<'_> {
    #[inline]
    pub(super) fn frontend(&self) -> Frontend<'_> {
        Frontend { heap: self, cache: None }
    }

    #[inline]
    fn with_frontend<R>(&self, call: impl FnOnce(Frontend<'_>) -> R) -> R {
        call(self.frontend())
    }
}

allocator_by_frontend!(Heap<'_>);
