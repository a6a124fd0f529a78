//! The overflow policy for a fixed heap.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::backing::{Backing, region_for};
use super::frontend::Frontend;
use super::shared::Heap;
use crate::lock::Lock;
use crate::overflow::debug_as_usage;
use crate::{AllocError, Allocator, Usage, raw};

/// A fixed [`Heap`] that passes on to a parent what it cannot hold. See [`Heap::spill_to`].
pub struct SpillingHeap<'m, P> {
    heap: Heap<'m>,
    parent: P,
    stats: Lock<SpillStats>,
}

#[derive(Clone, Copy, Default)]
struct SpillStats {
    /// The bytes that the live spilled blocks would take in the heap.
    spilled: usize,
    peak: usize,
    spills: u64,
    refusals: u64,
}

impl<'m> Heap<'m> {
    /// Spills blocks to a parent when the heap is full, where it would have refused them.
    pub fn spill_to<P: Allocator>(self, parent: P) -> SpillingHeap<'m, P> {
        SpillingHeap { heap: self, parent, stats: Lock::new(SpillStats::default()) }
    }
}

impl<P: Allocator> SpillingHeap<'_, P> {
    /// Counts its bytes and spills. Here `needed` is a lower bound, since it allows for no holes.
    pub fn usage(&self) -> Usage {
        let (heap, stats) = (self.heap.usage(), *self.stats.lock());
        Usage {
            capacity: match self.heap.backing {
                Backing::Fixed(region) => region.len(),
                Backing::Growing { .. } => heap.used + heap.free,
            },
            used: heap.used + stats.spilled,
            needed: region_for(heap.peak.max(stats.peak)),
            spills: stats.spills,
            refusals: stats.refusals,
        }
    }

    fn alloc(&self, layout: Layout) -> Option<NonNull<u8>> {
        let own = self.heap.frontend().alloc(layout);
        let block = own.or_else(|| Some(self.parent.allocate(layout).ok()?.cast()));
        let used = self.heap.open().shards.central().totals().used;
        let extra = if own.is_some() { 0 } else { Frontend::rounded_size(layout) };
        let stats = &mut *self.stats.lock();
        stats.peak = stats.peak.max((used + stats.spilled).saturating_add(extra));
        if block.is_none() {
            stats.refusals += 1;
        } else if own.is_none() {
            stats.spills += 1;
            stats.spilled += extra;
        }
        block
    }

    /// # Safety
    /// The block must be live and from this allocator, with the old layout.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, with the old layout.
        unsafe {
            let is_own = self.owns(block, old);
            is_own.then(|| self.heap.frontend().resize(block, old, new)).flatten().or_else(|| {
                Some(raw::relocate((block, old), (self.alloc(new)?, new), || {
                    self.deallocate(block, old)
                }))
            })
        }
    }

    fn owns(&self, block: NonNull<u8>, layout: Layout) -> bool {
        layout.size() == 0 || self.heap.open().shards.extents.map.contains(block)
    }
}

// SAFETY: a block is the heap's or the parent's, which both live as long as this, and its address
// tells which.
unsafe impl<P: Allocator> Allocator for &SpillingHeap<'_, P> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        raw::sized(self.alloc(layout), layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is live with this layout, and goes to the allocator that owns it.
        unsafe {
            if self.owns(block, layout) {
                return self.heap.frontend().free(block, layout);
            }
            self.parent.deallocate(block, layout);
        }
        self.stats.lock().spilled -= Frontend::rounded_size(layout);
    }

    raw::resize_methods!();
}

debug_as_usage!(SpillingHeap, impl<P: Allocator> for SpillingHeap<'_, P>);
