//! Stacks of extents for the heap's scope and frame arenas. They are linked through their records,
//! so that neither taking nor dropping one touches its pages.

use super::records::{NONE, RecordId};
use super::zone::ZoneId;

/// The length of an arena's next chunk, given how many it has. They double, up to 128 KiB.
pub(super) fn chunk_length(first: usize, count: u32) -> usize {
    (first << count.min(4)).min(128 << 10)
}

/// The top chunk of a stack, packed to fit in a record: its record's id, and its zone in bit 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct HeapChunks(pub(super) u64);

impl HeapChunks {
    pub(super) const EMPTY: Self = Self(NONE as u64);

    pub(super) fn with_top(zone: ZoneId, id: RecordId) -> Self {
        Self(u64::from(id) << 1 | u64::from(zone == ZoneId::Large))
    }

    pub(super) fn top(self) -> Option<(ZoneId, RecordId)> {
        let zone = if self.0 & 1 == 0 { ZoneId::Dense } else { ZoneId::Large };
        (self != Self::EMPTY).then_some((zone, (self.0 >> 1) as RecordId))
    }
}
