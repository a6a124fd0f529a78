//! The heap's calls for blocks with no declared lifetime, through a thread's cache or without one.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::Heap;
use super::cache::Cache;
use super::central::{Central, Fresh};
use super::class::Class;
use crate::{asan, raw};

/// The cache must serve no other heap. In the `unsafe` methods, the block must be live and the
/// heap's, with the layout last given for it.
#[derive(Clone, Copy)]
pub(super) struct Calls<'a> {
    pub(super) heap: &'a Heap<'a>,
    pub(super) cache: Option<&'a Cache>,
}

impl Calls<'_> {
    #[inline(always)]
    pub(super) fn alloc(self, layout: Layout) -> Option<NonNull<u8>> {
        self.pop(layout).or_else(|| self.alloc_slowly(layout, false))
    }

    #[inline(always)]
    pub(super) fn alloc_zeroed(self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: a new block holds its size.
        let zero = |block: &NonNull<u8>| unsafe { block.write_bytes(0, layout.size()) };
        self.pop(layout).inspect(zero).or_else(|| self.alloc_slowly(layout, true))
    }

    #[inline(always)]
    pub(super) unsafe fn free(self, block: NonNull<u8>, layout: Layout) {
        asan::poison(block.as_ptr(), layout.size());
        let place = self.cache.zip(Class::in_slab(layout));
        // SAFETY: the caller's promise.
        unsafe {
            if !place.is_some_and(|(cache, class)| cache.push(class, block)) {
                self.free_slowly(block, layout);
            }
        }
    }

    #[inline]
    pub(super) unsafe fn resize(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let stays = match (Class::in_slab(old), Class::in_slab(new)) {
            // SAFETY: the caller's promise.
            (None, None) => unsafe { self.resize_extent(block, old, new) },
            (from, to) => from == to,
        };
        if stays {
            asan::resize(block.as_ptr(), old.size(), new.size());
            return Some(block);
        }
        // SAFETY: the caller's promise.
        Some(unsafe {
            raw::relocate((block, old), (self.alloc(new)?, new), || self.free(block, old))
        })
    }

    pub(super) fn usable_size(layout: Layout) -> usize {
        match Class::in_slab(layout) {
            Some(class) => class.size(),
            None if layout.size() == 0 => 0,
            None => Central::extent_size(layout.size()),
        }
    }

    #[inline(always)]
    fn pop(self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.cache?.pop(Class::in_slab(layout)?)?;
        asan::unpoison(block.as_ptr(), layout.size());
        Some(block)
    }

    #[inline(never)]
    fn alloc_slowly(self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(raw::dangling(layout));
        }
        let fresh = match self.cache.zip(Class::of(layout)) {
            Some((cache, class)) => {
                (cache.pop(class).map(|block| Fresh { block, dirty: 0..layout.size() }))
                    .or_else(|| cache.refill(self.heap, class, layout))
            }
            None => self.heap.lock().alloc(layout),
        };
        let Fresh { block, dirty } = fresh
            .or_else(|| self.cache?.flush(self.heap).then(|| self.heap.lock().alloc(layout))?)?;
        asan::unpoison(block.as_ptr(), layout.size());
        let dirty = dirty.start..dirty.end.min(layout.size());
        if zeroed && !dirty.is_empty() {
            // SAFETY: the range lies in the new block.
            unsafe { block.add(dirty.start).write_bytes(0, dirty.len()) };
        }
        Some(block)
    }

    #[inline(never)]
    unsafe fn free_slowly(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.cache.zip(Class::of(layout)) {
                Some((cache, class)) if cache.push(class, block) => {}
                Some((cache, class)) => cache.overflow(self.heap, class, block),
                None if layout.size() == 0 => {}
                None => self.heap.lock().free(block, layout),
            }
        }
    }

    #[inline(never)]
    unsafe fn resize_extent(self, block: NonNull<u8>, old: Layout, new: Layout) -> bool {
        old.size() > 0
            && new.size() > 0
            && raw::is_aligned(block, new)
            && (Central::extent_size(old.size()) == Central::extent_size(new.size())
                // SAFETY: the caller's promise.
                || unsafe { self.heap.lock().resize(block, old.size(), new.size()).is_some() })
    }
}

/// Implements `Allocator` for a type with a method `calls`.
macro_rules! allocator_by_calls {
    ($type:ty) => {
        // SAFETY: a block lives as long as the heap, which outlives this, and stays where it is.
        unsafe impl $crate::Allocator for $type {
            #[inline]
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.calls().alloc(layout), layout)
            }

            #[inline]
            fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.calls().alloc_zeroed(layout), layout)
            }

            #[inline]
            unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller's promise.
                unsafe { self.calls().free(block, layout) }
            }

            $crate::raw::resize_methods!();
        }

        impl $type {
            #[inline]
            unsafe fn resize(
                &self,
                block: NonNull<u8>,
                old: Layout,
                new: Layout,
            ) -> Option<NonNull<u8>> {
                // SAFETY: the block is live and the heap's, with the old layout.
                unsafe { self.calls().resize(block, old, new) }
            }
        }
    };
}
pub(super) use allocator_by_calls;
