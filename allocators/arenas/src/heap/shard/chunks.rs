//! Stacks of extents for the scope and frame arenas. They are linked through their records, so
//! that neither taking nor dropping one touches its pages.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::LockedShard;
use crate::heap::extents::{RecordList, Relaxed, ZoneId};

/// The longest lifetime that gets an arena, in frames.
pub(in crate::heap) const FRAME_SLOTS: usize = 8;

/// The length of an arena's next chunk, given how many it has. They double, up to 128 KiB.
pub(in crate::heap) fn chunk_length(first: usize, count: u32) -> usize {
    (first << count.min(4)).min(128 << 10)
}

impl LockedShard<'_> {
    /// Pushes a chunk that holds `layout`, `preferred` bytes long if possible. Returns its room.
    pub(in crate::heap) fn push_chunk(
        &mut self,
        stack: &mut RecordList,
        layout: Layout,
        preferred: usize,
    ) -> Option<NonNull<[u8]>> {
        let least = layout.size().checked_add(layout.align())?;
        // A large block gets room to double, or one that grows in steps would move at each.
        let most = least.saturating_mul(2).max(preferred);
        let halved = |&size: &usize| (size > least).then(|| least.max(size / 2));
        let mut sizes = core::iter::successors(Some(most), halved);
        // Chunks lie apart from small blocks, whose survivors would split the room that they leave.
        let (id, _) = sizes
            .find_map(|size| self.alloc_extent(ZoneId::Large, Layout::array::<u8>(size).ok()?))?;
        self.state.chunk_bytes += self.extents[id].size();
        let peak = &self.shard.peak_chunk_bytes;
        peak.set(peak.get().max(self.state.chunk_bytes));
        stack.push(self.extents, id);
        self.chunk_room(*stack)
    }

    /// The same for a chunk that the shard drops when a frame ends.
    pub(in crate::heap) fn push_expiring_chunk(
        &mut self,
        last_frame: usize,
        layout: Layout,
        preferred: usize,
    ) -> Option<NonNull<[u8]>> {
        let mut stack = self.state.expiring[last_frame % FRAME_SLOTS];
        let room = self.push_chunk(&mut stack, layout, preferred);
        self.state.expiring[last_frame % FRAME_SLOTS] = stack;
        room
    }

    /// The top chunk, less its first byte, so that no block elsewhere ends where its room begins.
    pub(in crate::heap) fn chunk_room(&self, stack: RecordList) -> Option<NonNull<[u8]>> {
        let chunk = self.extents.memory(stack.top()?);
        // SAFETY: no extent is empty.
        Some(NonNull::slice_from_raw_parts(unsafe { chunk.cast().add(1) }, chunk.len() - 1))
    }

    /// Frees all but the lowest `kept` chunks.
    ///
    /// # Safety
    /// They must never be used again.
    pub(in crate::heap) unsafe fn release_chunks(&mut self, mut stack: RecordList, kept: u32) {
        let extents = self.extents;
        for id in (kept..stack.count()).map_while(|_| stack.pop(extents)) {
            // A thread may have taken the chunk before it moved to this shard.
            self.state.chunk_bytes = self.state.chunk_bytes.saturating_sub(self.extents[id].size());
            self.free_whole(id);
        }
    }

    /// # Safety
    /// The frame must be ending.
    pub(in crate::heap) unsafe fn expire_chunks(&mut self, frame: usize) {
        let stack = &mut self.state.expiring[frame % FRAME_SLOTS];
        let expired = core::mem::replace(stack, RecordList::EMPTY);
        // SAFETY: that was the stack's only copy, and its blocks' last frame has ended.
        unsafe { self.release_chunks(expired, 0) };
    }
}
