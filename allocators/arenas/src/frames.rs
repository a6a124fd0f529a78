//! A thread's frame arenas: a cursor for each frame in which blocks may expire.
//!
//! The chunks belong to the heap, which drops them when their frame ends. So a block may outlive
//! its thread, and an idle thread holds nothing.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::bump::Bump;
use crate::heap::{Heap, Shared};

/// The longest lifetime that gets an arena, in frames.
pub(crate) const RING: usize = 8;

pub(crate) struct FrameArenas([Arena; RING]);

#[derive(Clone, Copy)]
struct Arena {
    last_frame: usize,
    bump: Bump,
    chunk_count: u32,
}

impl Arena {
    const UNUSED: Self = Self { last_frame: 0, bump: Bump::EMPTY, chunk_count: 0 };
}

impl FrameArenas {
    pub(crate) fn new() -> Self {
        Self([Arena::UNUSED; RING])
    }

    /// The cursor for blocks that live to the end of `last_frame`.
    #[inline]
    pub(crate) fn bump(&mut self, last_frame: usize) -> &mut Bump {
        let arena = &mut self.0[last_frame % RING];
        if arena.last_frame != last_frame {
            *arena = Arena { last_frame, ..Arena::UNUSED };
        }
        &mut arena.bump
    }

    #[inline]
    pub(crate) fn alloc(
        &mut self,
        layout: Layout,
        last_frame: usize,
        heap: &Heap,
    ) -> Option<NonNull<u8>> {
        let block = self.bump(last_frame).alloc(layout);
        block.or_else(|| self.alloc_in_new_chunk(layout, last_frame % RING, heap))
    }

    #[cold]
    fn alloc_in_new_chunk(
        &mut self,
        layout: Layout,
        place: usize,
        heap: &Heap,
    ) -> Option<NonNull<u8>> {
        let arena = &mut self.0[place];
        let Shared { expiring, general, .. } = &mut *heap.lock();
        arena.bump = expiring[place].push(layout, arena.chunk_count, general)?;
        arena.chunk_count += 1;
        arena.bump.alloc(layout)
    }
}
