//! Extents that are cut into up to 64 blocks of one class, with a bit for each.

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::Ordering;

use super::LockedShard;
use crate::heap::extents::{COMMON, GRANULE, NONE, RecordId, Relaxed, ZoneId};
use crate::heap::huge::Content;
use crate::heap::size_class::SizeClass;

/// The most slabs that one call takes over from an idle shard.
const MOST_ADOPTED: usize = 8;
const NO_OFFER: u8 = 0;

impl LockedShard<'_> {
    /// Fills as much of `blocks` as it can, and says how much.
    #[inline]
    pub(in crate::heap) fn take_blocks(
        &mut self,
        class: SizeClass,
        blocks: &mut [MaybeUninit<NonNull<u8>>],
    ) -> usize {
        let (extents, size, mut taken) = (self.extents, class.size(), 0);
        while taken < blocks.len() {
            if self.state.slabs[class.index()] == NONE && self.add_slab(class).is_none() {
                break;
            }
            let head = &mut self.state.slabs[class.index()];
            let slab = &extents[*head];
            let (first, mut free) = (extents.address(slab.start.get()), slab.free.get());
            while free != 0 && taken < blocks.len() {
                // SAFETY: each bit stands for a block in the slab.
                blocks[taken].write(unsafe { first.add(free.trailing_zeros() as usize * size) });
                free &= free - 1;
                taken += 1;
            }
            slab.free.set(free);
            if free == 0 {
                extents.unlink(head, *head);
            }
        }
        taken
    }

    /// Takes back blocks of one of its own extents, and frees the extent if that leaves it empty.
    #[inline]
    pub(super) fn free_own(&mut self, id: RecordId, bits: usize) {
        let (extents, slab) = (self.extents, &self.extents[id]);
        if slab.blocks.get() == 0 {
            return self.free_block_extent(id);
        }
        let head = &mut self.state.slabs[usize::from(slab.class.get())];
        let old = slab.free.get();
        if old | bits != all_of(slab.blocks.get()) {
            slab.free.set(old | bits);
            if old == 0 {
                extents.link(head, id);
            }
            return;
        }
        if old != 0 {
            extents.unlink(head, id);
        }
        self.free_extent(id);
    }

    /// Lets other shards know of the free blocks in its slabs, if it will not soon use them.
    pub(in crate::heap) fn offer_slabs(&self) {
        if self.gives_slabs_away() {
            for (offer, &head) in self.shards.offers.iter().zip(&self.state.slabs) {
                if offer.get() == NO_OFFER && self.extents.list(head).nth(1).is_some() {
                    offer.set(self.id);
                }
            }
        }
    }

    fn gives_slabs_away(&self) -> bool {
        self.state.is_idle || self.id == COMMON
    }

    #[inline(never)]
    fn add_slab(&mut self, class: SizeClass) -> Option<()> {
        if self.shards.offers[class.index()].get() != NO_OFFER && self.adopt_slabs(class) {
            return Some(());
        }
        // A shard that builds and drops much saves time with fewer, longer slabs.
        let count = class.slab_blocks() << u8::from(self.state.allowance.has_grown());
        let (extents, mut count) = (self.extents, count.min(usize::BITS as usize));
        // A heap that is nearly full may still have room for a shorter one.
        let id = loop {
            let length = ((count * class.size()).div_ceil(GRANULE) as u32).max(extents.shortest());
            match self.take_extent(ZoneId::Dense, length, 1, Content::Slabs) {
                Some((id, _)) => break id,
                None if count > 1 => count /= 2,
                None => return None,
            }
        };
        let (slab, byte) = (&extents[id], SizeClass::to_byte(Some(class)));
        let blocks = class.blocks_in(slab.size()).min(usize::BITS) as u8;
        slab.class.set(byte);
        slab.blocks.set(blocks);
        slab.free.set(all_of(blocks));
        extents.mark_slab(id, byte);
        extents.link(&mut self.state.slabs[class.index()], id);
        Some(())
    }

    /// Takes over some slabs from the shard that offers them. Returns whether it got any.
    #[cold]
    fn adopt_slabs(&mut self, class: SizeClass) -> bool {
        let (extents, offer) = (self.extents, &self.shards.offers[class.index()]);
        let donor = Some(offer.get()).filter(|&id| id != NO_OFFER && id != self.id);
        let donor = donor.and_then(|id| self.shards.try_lock(id)).filter(Self::gives_slabs_away);
        let head = &mut self.state.slabs[class.index()];
        if let Some(mut donor) = donor {
            let theirs = &mut donor.state.slabs[class.index()];
            for _ in 0..MOST_ADOPTED {
                // The donor keeps the slab that it would use next.
                let Some(id) = extents.list(*theirs).nth(1) else { break };
                extents.unlink(theirs, id);
                extents[id].owner.store(self.id, Ordering::Release);
                extents.link(head, id);
            }
        }
        if *head == NONE {
            offer.set(NO_OFFER);
        }
        *head != NONE
    }
}

#[inline]
fn all_of(blocks: u8) -> usize {
    usize::MAX >> (usize::BITS - u32::from(blocks))
}
