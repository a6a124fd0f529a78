//! Stacks of extents for the heap's scope and frame arenas. They are linked through their records,
//! so that neither taking nor dropping one touches its pages.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::central::{Central, granules};
use super::records::{Id, NONE, Record};
use crate::asan;

/// The length of an arena's next chunk, given how many it has. They double, up to 128 KiB.
pub(super) fn chunk_length(first: usize, count: u32) -> usize {
    (first << count.min(4)).min(128 << 10)
}

/// The top chunk of a stack: its record, and in the lowest bit its zone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Chunks(u64);

impl Chunks {
    pub(super) const EMPTY: Self = Self(NONE as u64);

    /// Puts a chunk that holds a block on top, of the preferred length if it can, and returns its
    /// room.
    pub(super) fn push(
        &mut self,
        central: &mut Central,
        layout: Layout,
        preferred: usize,
    ) -> Option<NonNull<[u8]>> {
        let least = layout.size().checked_add(layout.align())?;
        // A large block gets room to double, or one that grows in steps would move at each.
        let mut sizes = [least.saturating_mul(2).max(preferred), least].into_iter();
        // Chunks lie apart from small blocks, whose survivors would split the room that they leave.
        let (chunk, size) =
            sizes.find_map(|size| Some((central.alloc_extent(size, 1, true)?.block, size)))?;
        let (which, start) = central.locate(chunk)?;
        let record =
            Record { start, length: granules(size)?, blocks: 1, free: self.0, ..Record::default() };
        central.retention.chunk_taken(record.bytes().len());
        self.0 = u64::from(central.zone(which).space.records.insert(record)) << 1 | which as u64;
        self.room(central)
    }

    /// The top chunk, less its first byte, so that no block elsewhere ends where its room begins.
    pub(super) fn room(self, central: &mut Central) -> Option<NonNull<[u8]>> {
        let (which, id) = self.top()?;
        let zone = central.zone(which);
        let bytes = zone.space.records[id].bytes();
        Some(zone.space.blocks.part(bytes.start + 1..bytes.end))
    }

    /// Frees the chunks above `floor`.
    ///
    /// # Safety
    /// They must never be used again, and `floor` must be an earlier state of this stack.
    pub(super) unsafe fn release_to(&mut self, floor: Self, central: &mut Central) {
        while let Some((which, id)) = self.top().filter(|_| *self != floor) {
            let zone = central.zone(which);
            let chunk = zone.space.records[id];
            asan::poison(zone.address(chunk.start).as_ptr(), chunk.bytes().len());
            zone.space.records.remove(id);
            zone.free(chunk.start, chunk.length);
            central.retention.chunk_freed(chunk.bytes().len());
            self.0 = chunk.free;
        }
    }

    fn top(self) -> Option<(usize, Id)> {
        (self != Self::EMPTY).then_some((self.0 as usize & 1, (self.0 >> 1) as Id))
    }
}
