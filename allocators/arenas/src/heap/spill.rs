//! The overflow policy for a fixed heap.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::calls::Calls;
use super::space::Space;
use super::{Heap, Source};
use crate::lock::Lock;
use crate::{AllocError, Allocator, Usage, raw};

/// A fixed [`Heap`] that passes on to a parent what it cannot hold. See [`Heap::spill_to`].
pub struct SpillingHeap<'m, P> {
    heap: Heap<'m>,
    parent: P,
    tally: Lock<Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The bytes that the live spilled blocks would take in the heap.
    spilled: usize,
    peak: usize,
    spills: u64,
    refusals: u64,
}

impl<'m> Heap<'m> {
    /// Spills blocks to a parent when the heap is full, where it would have refused them.
    pub fn spill_to<P: Allocator>(self, parent: P) -> SpillingHeap<'m, P> {
        SpillingHeap { heap: self, parent, tally: Lock::new(Tally::default()) }
    }
}

impl<P: Allocator> SpillingHeap<'_, P> {
    /// Counts its bytes and spills. Here `needed` is a least figure, since it allows for no holes.
    pub fn usage(&self) -> Usage {
        let (heap, tally) = (self.heap.usage(), *self.tally.lock());
        Usage {
            capacity: match self.heap.source {
                Source::Fixed(region) => region.len(),
                Source::Growing { .. } => heap.used + heap.free,
            },
            used: heap.used + tally.spilled,
            needed: Space::region_for(heap.peak.max(tally.peak)),
            spills: tally.spills,
            refusals: tally.refusals,
        }
    }

    fn alloc(&self, layout: Layout) -> Option<NonNull<u8>> {
        let own = self.heap.calls().alloc(layout);
        let block = own.or_else(|| Some(self.parent.allocate(layout).ok()?.cast()));
        let used = self.heap.lock().used();
        let extra = if own.is_some() { 0 } else { Calls::usable_size(layout) };
        let tally = &mut *self.tally.lock();
        tally.peak = tally.peak.max((used + tally.spilled).saturating_add(extra));
        match (own, block) {
            (None, Some(_)) => {
                (tally.spills, tally.spilled) = (tally.spills + 1, tally.spilled + extra)
            }
            (None, None) => tally.refusals += 1,
            (Some(_), _) => {}
        }
        block
    }

    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, with the old layout.
        unsafe {
            let is_own = self.owns(block, old);
            is_own.then(|| self.heap.calls().resize(block, old, new)).flatten().or_else(|| {
                Some(raw::relocate((block, old), (self.alloc(new)?, new), || {
                    self.deallocate(block, old)
                }))
            })
        }
    }

    fn owns(&self, block: NonNull<u8>, layout: Layout) -> bool {
        layout.size() == 0 || self.heap.lock().locate(block).is_some()
    }
}

// SAFETY: a block is the heap's or the parent's, which both live as long as this, and its address
// tells which.
unsafe impl<P: Allocator> Allocator for &SpillingHeap<'_, P> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        raw::sized(self.alloc(layout), layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.owns(block, layout) {
                return self.heap.calls().free(block, layout);
            }
            self.parent.deallocate(block, layout);
        }
        self.tally.lock().spilled -= Calls::usable_size(layout);
    }

    raw::resize_methods!();
}

impl<P: Allocator> core::fmt::Debug for SpillingHeap<'_, P> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("SpillingHeap").field(&self.usage()).finish()
    }
}
