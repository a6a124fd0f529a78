//! Extents that are cut into up to 64 blocks of one class, with a bit for each.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::records::{ExtentRecord, GRANULE, NONE, RecordId};
use super::size_class::SizeClass;
use super::space::SHORTEST_EXTENT;
use super::zone::Zone;

/// For each class, the slabs that have both free blocks and used ones.
pub(super) struct Slabs([RecordId; SizeClass::WITH_SLABS]);

impl Slabs {
    pub(super) const EMPTY: Self = Self([NONE; _]);

    /// Fills as much of `blocks` as it can, and says how much.
    #[inline]
    pub(super) fn take(
        &mut self,
        zone: &mut Zone,
        class: SizeClass,
        blocks: &mut [MaybeUninit<NonNull<u8>>],
    ) -> usize {
        let head = &mut self.0[class.index()];
        let (size, mut taken) = (class.size(), 0);
        while taken < blocks.len() && (*head != NONE || add_slab(zone, class, head).is_some()) {
            let id = *head;
            let ExtentRecord { start, mut free, .. } = zone.space.records[id];
            let first = zone.address(start);
            while free != 0 && taken < blocks.len() {
                // SAFETY: each bit stands for a block in the slab.
                blocks[taken].write(unsafe { first.add(free.trailing_zeros() as usize * size) });
                free &= free - 1;
                taken += 1;
            }
            zone.space.records[id].free = free;
            if free == 0 {
                zone.space.records.unlink(head, id);
            }
        }
        taken
    }

    /// Takes blocks back, and frees each slab that they leave empty.
    #[inline]
    pub(super) fn put(&mut self, zone: &mut Zone, class: SizeClass, blocks: &[NonNull<u8>]) {
        let head = &mut self.0[class.index()];
        let base = zone.address(0).addr().get();
        for block in blocks {
            let offset = block.addr().get() - base;
            let id = zone.space.tags[offset / GRANULE];
            let slab = &mut zone.space.records[id];
            let was_full = slab.free == 0;
            slab.free |= 1 << class.blocks_in(offset - slab.start as usize * GRANULE);
            let ExtentRecord { start, length, blocks, free, .. } = *slab;
            if was_full {
                zone.space.records.link(head, id);
            }
            if free == all_of(blocks) {
                zone.space.records.unlink(head, id);
                zone.space.records.remove(id);
                zone.free(start, length);
            }
        }
    }
}

#[inline(never)]
fn add_slab(zone: &mut Zone, class: SizeClass, head: &mut RecordId) -> Option<()> {
    // A heap that is nearly full may still have room for a shorter one.
    let counts = core::iter::successors(Some(class.slab_blocks()), |&n| (n > 1).then_some(n / 2));
    let shortest = if zone.space.pages.is_none() { SHORTEST_EXTENT } else { GRANULE };
    let mut lengths =
        counts.map(|count| (count * class.size()).max(shortest).div_ceil(GRANULE) as u32);
    let (start, length) = lengths.find_map(|length| Some((zone.alloc(length, 1)?, length)))?;
    zone.mark_dirty(start, length);
    let blocks = class.blocks_in(length as usize * GRANULE).min(u64::BITS);
    let slab =
        ExtentRecord { start, length, blocks, free: all_of(blocks), ..ExtentRecord::default() };
    let id = zone.space.records.insert(slab);
    zone.space.records.link(head, id);
    zone.space.tags[start as usize..slab.end() as usize].fill(id);
    Some(())
}

#[inline]
fn all_of(blocks: u32) -> u64 {
    u64::MAX >> (u64::BITS - blocks)
}
