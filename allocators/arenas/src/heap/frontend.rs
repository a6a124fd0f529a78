//! Allocates, frees and resizes: through the thread's cache if it can, or else in a shard.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::cache::ThreadCache;
use super::extents::{COMMON, GRANULE, OwnerId, Relaxed};
use super::shard::{FreshBlock, LockedShard, extent_size, zone_for};
use super::shared::Heap;
use super::size_class::{SizeClass, malloc_layout};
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
        let block = self.pop(SizeClass::in_slab(layout), layout.size());
        block.or_else(|| self.alloc_slow(layout, false))
    }

    #[inline(always)]
    pub(super) fn alloc_zeroed(self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: a new block holds its size.
        let zero = |block: &NonNull<u8>| unsafe { block.write_bytes(0, layout.size()) };
        let block = self.pop(SizeClass::in_slab(layout), layout.size());
        block.inspect(zero).or_else(|| self.alloc_slow(layout, true))
    }

    #[inline(always)]
    pub(super) fn malloc(self, size: usize) -> Option<NonNull<u8>> {
        self.pop(SizeClass::for_malloc(size), size).or_else(|| self.malloc_slow(size))
    }

    /// # Safety
    /// The block must be live and this heap's, with the layout last given for it.
    #[inline(always)]
    pub(super) unsafe fn free(self, block: NonNull<u8>, layout: Layout) {
        asan::poison(block.as_ptr(), layout.size());
        // SAFETY: the block is this heap's and no longer used, and its layout gives its class.
        unsafe {
            if !self.push(SizeClass::in_slab(layout), block) && layout.size() > 0 {
                self.free_slow(block, SizeClass::of(layout));
            }
        }
    }

    /// # Safety
    /// The block must be live and this heap's, from a call that gave this size and no alignment.
    #[inline(always)]
    pub(super) unsafe fn free_sized(self, block: NonNull<u8>, size: usize) {
        // SAFETY: the block is this heap's and no longer used, and the size gives its class.
        unsafe {
            if cfg!(asan) || !self.push(SizeClass::for_malloc(size), block) {
                self.free_unsized_slow(block);
            }
        }
    }

    /// # Safety
    /// The block must be live and this heap's, or lie outside the heap.
    #[inline(always)]
    pub(super) unsafe fn free_unsized(self, block: NonNull<u8>) {
        // SAFETY: the block is no longer used, and if it has a class it is this heap's.
        unsafe {
            let byte = self.cache.and_then(|cache| cache.map.get().class_of(block));
            if cfg!(asan) || !self.push(byte.and_then(SizeClass::from_byte), block) {
                self.free_unsized_slow(block);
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
            return Some(self.heap.open().shards.extents.map.own_pointer(block));
        }
        // SAFETY: the old block is live until it is freed here, and the new one was just made.
        Some(unsafe {
            raw::relocate((block, old), (self.alloc(new)?, new), || self.free(block, old))
        })
    }

    /// # Safety
    /// The block must be live and this heap's, or lie outside the heap.
    #[inline]
    pub(super) unsafe fn realloc_unsized(
        self,
        block: NonNull<u8>,
        size: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, and has the layout that its records give.
        unsafe {
            let old = self.usable_layout(block)?;
            let block = self.heap.open().shards.extents.map.own_pointer(block);
            self.resize(block, old, malloc_layout(size)?)
        }
    }

    /// A layout that covers all the usable bytes of a block, and with which it may be freed. It is
    /// `None` for an address outside the heap.
    ///
    /// # Safety
    /// The block must be live and this heap's, or lie outside the heap.
    #[inline]
    pub(super) unsafe fn usable_layout(self, block: NonNull<u8>) -> Option<Layout> {
        let extents = &self.heap.open().shards.extents;
        // SAFETY: a block that the map covers is live. No size comes near the limit of a layout.
        let layout = unsafe {
            match SizeClass::from_byte(extents.map.class_of(block)?) {
                Some(class) => Layout::from_size_align_unchecked(class.size(), 1),
                // Such an alignment keeps even a short extent out of every class.
                None => {
                    let size = extents[extents.record_of(block)].size();
                    Layout::from_size_align_unchecked(size, 2 * GRANULE)
                }
            }
        };
        asan::unpoison(block.as_ptr(), layout.size());
        Some(layout)
    }

    /// The least that is set aside for a block.
    pub(super) fn rounded_size(layout: Layout) -> usize {
        match SizeClass::in_slab(layout) {
            Some(class) => class.size(),
            None if layout.size() == 0 => 0,
            None => extent_size(layout.size()),
        }
    }

    /// Works in the thread's shard.
    #[inline]
    pub(super) fn with_shard<R>(self, work: impl FnOnce(&mut LockedShard<'_>) -> R) -> R {
        self.heap.open().with_shard(self.home(), work)
    }

    /// Counts a visit to the thread's shard.
    #[inline]
    fn home(self) -> OwnerId {
        self.cache.map_or(COMMON, |cache| cache.visit(self.heap.open()))
    }

    /// Does work that needs memory for a layout, in any shard that can find some.
    pub(super) fn attempt<R>(
        self,
        layout: Layout,
        mut work: impl FnMut(&mut LockedShard<'_>) -> Option<R>,
    ) -> Option<R> {
        self.with_shard(&mut work).or_else(|| self.last_resort(layout, work))
    }

    #[cold]
    fn last_resort<R>(
        self,
        layout: Layout,
        mut work: impl FnMut(&mut LockedShard<'_>) -> Option<R>,
    ) -> Option<R> {
        let heap = self.heap.open();
        (layout.size() <= heap.shards.capacity).then_some(())?;
        self.cache.inspect(|cache| cache.flush(heap));
        heap.empty_shards();
        heap.shards.ids().find_map(|id| heap.with_shard(id, &mut work))
    }

    #[inline(always)]
    fn pop(self, class: Option<SizeClass>, size: usize) -> Option<NonNull<u8>> {
        let block = self.cache?.pop(class?)?;
        asan::unpoison(block.as_ptr(), size);
        Some(block)
    }

    /// # Safety
    /// The block must be this heap's, of this class, and no longer used.
    #[inline(always)]
    unsafe fn push(self, class: Option<SizeClass>, block: NonNull<u8>) -> bool {
        // SAFETY: the caller promises what the cache asks.
        self.cache.zip(class).is_some_and(|(cache, class)| unsafe { cache.push(class, block) })
    }

    #[inline(never)]
    fn malloc_slow(self, size: usize) -> Option<NonNull<u8>> {
        self.alloc_slow(malloc_layout(size)?, false)
    }

    #[inline(never)]
    fn alloc_slow(self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        if layout.size() == 0 {
            return Some(raw::dangling(layout));
        }
        let bin = self.cache.zip(SizeClass::of(layout));
        let cached = bin.and_then(|(cache, class)| cache.pop(class));
        let new_block =
            cached.map(|block| FreshBlock { block, dirty: 0..layout.size() }).or_else(|| {
                self.with_shard(|shard| match bin {
                    Some((cache, class)) => cache.refill(shard, class, layout),
                    None => shard.alloc(layout),
                })
            });
        let FreshBlock { block, dirty } =
            new_block.or_else(|| self.last_resort(layout, |shard| shard.alloc(layout)))?;
        asan::unpoison(block.as_ptr(), layout.size());
        let dirty = dirty.start..dirty.end.min(layout.size());
        if zeroed && !dirty.is_empty() {
            // SAFETY: the range lies in the new block.
            unsafe { block.add(dirty.start).write_bytes(0, dirty.len()) };
        }
        Some(block)
    }

    /// # Safety
    /// As for [`free_unsized`](Self::free_unsized).
    #[inline(never)]
    unsafe fn free_unsized_slow(self, block: NonNull<u8>) {
        // SAFETY: the block is live until here, and has the layout that its records give.
        unsafe {
            if let Some(layout) = self.usable_layout(block) {
                asan::poison(block.as_ptr(), layout.size());
                self.free_slow(block, SizeClass::of(layout));
            }
        }
    }

    /// # Safety
    /// The block must be this heap's, of this class, and no longer used.
    #[inline(never)]
    unsafe fn free_slow(self, block: NonNull<u8>, class: Option<SizeClass>) {
        // SAFETY: the block goes to just one of these.
        unsafe {
            if !self.push(class, block) {
                self.with_shard(|shard| match self.cache.zip(class) {
                    Some((cache, class)) => cache.overflow(shard, class, block),
                    None => shard.free_blocks(&[block]),
                });
            }
        }
    }

    /// # Safety
    /// As for [`free`](Self::free), with the old layout.
    #[inline(never)]
    unsafe fn resize_extent(self, block: NonNull<u8>, old: Layout, new: Layout) -> bool {
        if old.size() == 0 || new.size() == 0 || !raw::is_aligned(block, new) {
            return false;
        }
        let heap = self.heap.open();
        let extents = &heap.shards.extents;
        let [from, to] = [old, new].map(|layout| extents.zone_for(zone_for(layout.size())));
        // SAFETY: the block is live and has a size, so it is this heap's.
        let id = unsafe { extents.record_of(block) };
        let resize = || {
            let (home, owner) = (self.home(), extents[id].owner.get());
            // A cache may keep another shard's block for ever, and each use would take its lock.
            let is_borrowed = home != COMMON && owner != home && SizeClass::of(old).is_some();
            !is_borrowed && heap.with_shard(owner, |shard| shard.resize(id, new)).is_some()
        };
        let size = extent_size(new.size());
        let is_same = size == extent_size(old.size()) && size <= extents[id].size();
        let stays = is_same || (from == to && resize());
        if stays {
            extents.set_class(id, SizeClass::to_byte(SizeClass::of(new)));
        }
        stays
    }
}
