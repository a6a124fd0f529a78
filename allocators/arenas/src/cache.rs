//! A thread's side of the pools: up to two batches of free blocks for each class. A block joins the
//! cache of whichever thread frees it, so no free needs to know who allocated.

use std::ptr::NonNull;

use crate::class::Class;
use crate::heap::{Heap, Shared};
use crate::slabs::FreeList;

pub(crate) struct Cache([Bin; Class::COUNT]);

#[derive(Clone, Copy)]
struct Bin {
    blocks: FreeList,
    /// How many more blocks it may hold.
    room: usize,
}

impl Cache {
    pub(crate) fn new() -> Self {
        let mut bins = [Bin { blocks: FreeList::default(), room: 0 }; Class::COUNT];
        Class::all().for_each(|class| bins[class.index()].room = 2 * class.batch());
        Self(bins)
    }

    #[inline]
    pub(crate) fn alloc(&mut self, class: Class, heap: &Heap) -> Option<NonNull<u8>> {
        let bin = &mut self.0[class.index()];
        let block = bin.blocks.pop().or_else(|| bin.refill(class, heap))?;
        bin.room += 1;
        Some(block)
    }

    /// # Safety
    /// `block` must be of this class, from `heap`, and no longer used.
    #[inline]
    pub(crate) unsafe fn free(&mut self, class: Class, block: NonNull<u8>, heap: &Heap) {
        let bin = &mut self.0[class.index()];
        if bin.room == 0 {
            bin.release(class, class.batch(), heap);
        }
        bin.room -= 1;
        // SAFETY: the caller's promise.
        unsafe { bin.blocks.push(block) };
    }

    pub(crate) fn flush(&mut self, heap: &Heap) {
        Class::all().for_each(|class| self.0[class.index()].release(class, usize::MAX, heap));
    }
}

impl Bin {
    #[cold]
    fn refill(&mut self, class: Class, heap: &Heap) -> Option<NonNull<u8>> {
        let Shared { slabs, general, .. } = &mut *heap.lock();
        for block in (0..class.batch()).map_while(|_| slabs.take(class, general)) {
            // SAFETY: the block has just left its slab.
            unsafe { self.blocks.push(block) };
            self.room -= 1;
        }
        self.blocks.pop()
    }

    #[cold]
    fn release(&mut self, class: Class, most: usize, heap: &Heap) {
        let Shared { slabs, general, .. } = &mut *heap.lock();
        for block in (0..most).map_while(|_| self.blocks.pop()) {
            // SAFETY: a bin holds only unused blocks of its class.
            unsafe { slabs.put(class, block, general) };
            self.room += 1;
        }
    }
}
