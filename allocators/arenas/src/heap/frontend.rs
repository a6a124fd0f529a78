//! The heap's calls for blocks with no declared lifetime, through a thread's cache or without one.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::cache::ThreadCache;
use super::central::{Central, FreshBlock};
use super::shared::Heap;
use super::size_class::SizeClass;
use crate::{asan, raw};

/// A heap, and the calling thread's cache if it has one. The cache must serve no other heap.
#[derive(Clone, Copy)]
pub(super) struct Frontend<'a> {
    pub(super) heap: &'a Heap<'a>,
    pub(super) cache: Option<&'a ThreadCache>,
}

impl Frontend<'_> {
    #[inline(always)]
    pub(super) fn alloc(self, layout: Layout) -> Option<NonNull<u8>> {
        self.pop(layout).or_else(|| self.alloc_slow(layout, false))
    }

    #[inline(always)]
    pub(super) fn alloc_zeroed(self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: a new block holds its size.
        let zero = |block: &NonNull<u8>| unsafe { block.write_bytes(0, layout.size()) };
        self.pop(layout).inspect(zero).or_else(|| self.alloc_slow(layout, true))
    }

    /// # Safety
    /// The block must be live and this heap's, with the layout last given for it.
    #[inline(always)]
    pub(super) unsafe fn free(self, block: NonNull<u8>, layout: Layout) {
        asan::poison(block.as_ptr(), layout.size());
        let place = self.cache.zip(SizeClass::in_slab(layout));
        // SAFETY: the block is this heap's and no longer used, and its layout gives its class.
        unsafe {
            if !place.is_some_and(|(cache, class)| cache.push(class, block)) {
                self.free_slow(block, layout);
            }
        }
    }

    /// # Safety
    /// As for [`free`](Self::free), with the old layout.
    #[inline]
    pub(super) unsafe fn resize(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let stays = match (SizeClass::in_slab(old), SizeClass::in_slab(new)) {
            // SAFETY: the block is live, with the old layout.
            (None, None) => unsafe { self.resize_extent(block, old, new) },
            (from, to) => from == to,
        };
        if stays {
            asan::resize(block.as_ptr(), old.size(), new.size());
            return Some(block);
        }
        // SAFETY: the old block is live until it is freed here, and the new one was just made.
        Some(unsafe {
            raw::relocate((block, old), (self.alloc(new)?, new), || self.free(block, old))
        })
    }

    pub(super) fn usable_size(layout: Layout) -> usize {
        match SizeClass::in_slab(layout) {
            Some(class) => class.size(),
            None if layout.size() == 0 => 0,
            None => Central::extent_size(layout.size()),
        }
    }

    #[inline(always)]
    fn pop(self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.cache?.pop(SizeClass::in_slab(layout)?)?;
        asan::unpoison(block.as_ptr(), layout.size());
        Some(block)
    }

    #[inline(never)]
    fn alloc_slow(self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(raw::dangling(layout));
        }
        let new_block = match self.cache.zip(SizeClass::of(layout)) {
            Some((cache, class)) => {
                (cache.pop(class).map(|block| FreshBlock { block, dirty: 0..layout.size() }))
                    .or_else(|| cache.refill(self.heap, class, layout))
            }
            None => self.heap.lock().alloc(layout),
        };
        let FreshBlock { block, dirty } = new_block
            .or_else(|| self.cache?.flush(self.heap).then(|| self.heap.lock().alloc(layout))?)?;
        asan::unpoison(block.as_ptr(), layout.size());
        let dirty = dirty.start..dirty.end.min(layout.size());
        if zeroed && !dirty.is_empty() {
            // SAFETY: the range lies in the new block.
            unsafe { block.add(dirty.start).write_bytes(0, dirty.len()) };
        }
        Some(block)
    }

    /// # Safety
    /// As for [`free`](Self::free).
    #[inline(never)]
    unsafe fn free_slow(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is this heap's and no longer used, and its layout gives its class.
        unsafe {
            match self.cache.zip(SizeClass::of(layout)) {
                Some((cache, class)) if cache.push(class, block) => {}
                Some((cache, class)) => cache.overflow(self.heap, class, block),
                None if layout.size() == 0 => {}
                None => self.heap.lock().free(block, layout),
            }
        }
    }

    /// # Safety
    /// As for [`free`](Self::free), with the old layout.
    #[inline(never)]
    unsafe fn resize_extent(self, block: NonNull<u8>, old: Layout, new: Layout) -> bool {
        old.size() > 0
            && new.size() > 0
            && raw::is_aligned(block, new)
            && (Central::extent_size(old.size()) == Central::extent_size(new.size())
                // SAFETY: the block is live and has the old size, so it is an extent of this heap.
                || unsafe { self.heap.lock().resize(block, old.size(), new.size()).is_some() })
    }
}

/// Implements `Allocator` for a type with a method `frontend`.
macro_rules! allocator_by_frontend {
    ($type:ty) => {
        // SAFETY: a block lives as long as the heap, which outlives this, and stays where it is.
        unsafe impl $crate::Allocator for $type {
            #[inline]
            fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.frontend().alloc(layout), layout)
            }

            #[inline]
            fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, $crate::AllocError> {
                $crate::raw::sized(self.frontend().alloc_zeroed(layout), layout)
            }

            #[inline]
            unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: by `Allocator`'s contract, the block is live and this heap's, with this
                // layout.
                unsafe { self.frontend().free(block, layout) }
            }

            $crate::raw::resize_methods!(frontend);
        }
    };
}
pub(super) use allocator_by_frontend;

impl Heap<'_> {
    #[inline]
    pub(super) fn frontend(&self) -> Frontend<'_> {
        Frontend { heap: self, cache: None }
    }
}

allocator_by_frontend!(Heap<'_>);
