//! Arenas for blocks that live for a few frames: in each thread, a cursor for each frame in which
//! blocks may expire.
//!
//! The chunks belong to the heap, which drops them when their frame ends. So a block may outlive
//! its thread, and an idle thread holds nothing.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::frontend::Frontend;
use super::shard::{FRAME_SLOTS, chunk_length};
use crate::bump::BumpCursor;

pub(super) struct FrameArenas([ExpiringArena; FRAME_SLOTS]);

struct ExpiringArena {
    last_frame: usize,
    bump: BumpCursor,
    chunk_count: u32,
}

impl ExpiringArena {
    const fn new(last_frame: usize) -> Self {
        Self { last_frame, bump: BumpCursor::empty(), chunk_count: 0 }
    }
}

impl FrameArenas {
    pub(super) const fn new() -> Self {
        Self([const { ExpiringArena::new(0) }; FRAME_SLOTS])
    }

    /// The cursor for blocks that live to the end of `last_frame`.
    #[inline]
    pub(super) fn bump(&mut self, last_frame: usize) -> &BumpCursor {
        let arena = &mut self.0[last_frame % FRAME_SLOTS];
        if arena.last_frame != last_frame {
            *arena = ExpiringArena::new(last_frame);
        }
        &arena.bump
    }

    #[inline]
    pub(super) fn alloc(
        &mut self,
        layout: Layout,
        last_frame: usize,
        frontend: Frontend<'_>,
    ) -> Option<NonNull<u8>> {
        let block = self.bump(last_frame).alloc(layout);
        block.or_else(|| self.alloc_in_new_chunk(layout, last_frame, frontend))
    }

    #[cold]
    fn alloc_in_new_chunk(
        &mut self,
        layout: Layout,
        last_frame: usize,
        frontend: Frontend<'_>,
    ) -> Option<NonNull<u8>> {
        let arena = &mut self.0[last_frame % FRAME_SLOTS];
        let length = chunk_length(8 << 10, arena.chunk_count);
        let room =
            frontend.attempt(layout, |shard| shard.push_expiring_chunk(last_frame, layout, length));
        arena.bump = BumpCursor::new(room?);
        arena.chunk_count += 1;
        arena.bump.alloc(layout)
    }
}
