//! Turns requests for blocks into slabs and extents.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::LockedShard;
use crate::heap::backing::SHORTEST_EXTENT;
use crate::heap::central::LARGE;
use crate::heap::extents::{GRANULE, RecordId, Relaxed, ZoneId};
use crate::heap::huge::Content;
use crate::heap::size_class::SizeClass;

const LARGE_GRAIN: usize = 4096;

pub(in crate::heap) struct FreshBlock {
    pub(in crate::heap) block: NonNull<u8>,
    /// The offsets in it that may not hold zeros.
    pub(in crate::heap) dirty: Range<usize>,
}

/// The least length of the extent for a block that is not in a slab.
#[inline]
pub(in crate::heap) fn extent_size(size: usize) -> usize {
    size.next_multiple_of(if size < LARGE { GRANULE } else { LARGE_GRAIN }).max(SHORTEST_EXTENT)
}

impl LockedShard<'_> {
    /// The size must not be 0.
    #[inline]
    pub(in crate::heap) fn alloc(&mut self, layout: Layout) -> Option<FreshBlock> {
        let Some(class) = SizeClass::in_slab(layout) else {
            let (id, dirty) = self.alloc_extent(zone_for(layout.size()), layout)?;
            self.extents.set_class(id, SizeClass::to_byte(SizeClass::of(layout)));
            return Some(FreshBlock { block: self.extents.memory(id).cast(), dirty });
        };
        let mut block = [MaybeUninit::uninit()];
        (self.take_blocks(class, &mut block) == 1).then_some(())?;
        // SAFETY: the slot has been filled.
        Some(FreshBlock { block: unsafe { block[0].assume_init() }, dirty: 0..layout.size() })
    }

    /// Allocates for the heap's own use. The heap writes such a block at once, so it stays off the
    /// dense zone's huge pages, where a first write would stall the call.
    pub(in crate::heap) fn alloc_internal(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let (id, _) = self.alloc_extent(ZoneId::Large, layout)?;
        let memory = self.extents.memory(id);
        crate::asan::unpoison(memory.as_ptr().cast(), memory.len());
        Some(memory.cast())
    }

    /// # Safety
    /// The block must be live and from [`alloc_internal`](Self::alloc_internal), on any shard.
    pub(in crate::heap) unsafe fn free_internal(&mut self, block: NonNull<u8>) {
        // SAFETY: the block is live and this heap's.
        self.free_whole(unsafe { self.extents.record_of(block) });
    }

    /// Each block's class comes from its records. So one that C++ has deleted as its smaller base
    /// class does no harm.
    ///
    /// # Safety
    /// The blocks must be this heap's, and no longer used.
    #[inline]
    pub(in crate::heap) unsafe fn free_blocks(&mut self, mut blocks: &[NonNull<u8>]) {
        while let Some(&first) = blocks.first() {
            // SAFETY: the block is this heap's, and its extent is in use until it is freed here.
            let id = unsafe { self.extents.record_of(first) };
            let (slab, mut bits) = (self.extents.memory(id), 0);
            // In an extent that is one block, the offset is 0, and any class gives bit 0.
            let class =
                SizeClass::from_byte(self.extents[id].class.get()).unwrap_or(SizeClass::nth(0));
            // Blocks are often freed in the order of their addresses.
            while let Some((block, rest)) = blocks.split_first() {
                let offset = block.addr().get().wrapping_sub(slab.addr().get());
                if offset >= slab.len() {
                    break;
                }
                bits |= 1 << class.blocks_in(offset);
                blocks = rest;
            }
            self.free_bits(id, bits);
        }
    }

    /// Resizes a block of its own that is not in a slab, before or after, if it can do so in place.
    pub(in crate::heap) fn resize(&mut self, id: RecordId, new: Layout) -> Option<()> {
        self.resize_extent(id, granules(new.size())?)
    }

    pub(super) fn alloc_extent(
        &mut self,
        zone: ZoneId,
        layout: Layout,
    ) -> Option<(RecordId, Range<usize>)> {
        let (id, dirty) =
            self.take_extent(zone, granules(layout.size())?, layout.align(), Content::LongBlocks)?;
        self.extents[id].blocks.set(0);
        Some((id, dirty))
    }

    /// Frees an extent that the heap used itself.
    pub(super) fn free_whole(&mut self, id: RecordId) {
        let memory = self.extents.memory(id);
        crate::asan::poison(memory.as_ptr().cast(), memory.len());
        self.free_bits(id, 1);
    }
}

#[inline]
pub(in crate::heap) fn zone_for(size: usize) -> ZoneId {
    if size < LARGE { ZoneId::Dense } else { ZoneId::Large }
}

/// The length of the extent for a size.
#[inline]
fn granules(size: usize) -> Option<u32> {
    u32::try_from(extent_size(size) / GRANULE).ok()
}
