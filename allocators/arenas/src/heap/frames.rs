//! Arenas for blocks that live for a few frames: in each thread, a cursor for each frame in which
//! blocks may expire.
//!
//! The chunks belong to the heap, which drops them when their frame ends. So a block may outlive
//! its thread, and an idle thread holds nothing.

use core::alloc::Layout;
use core::mem;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::Heap;
use super::transient::{Transient, chunk_length};
use crate::bump::Bump;
use crate::chunks::Chunks;
use crate::lock::Lock;

/// The longest lifetime that gets an arena, in frames.
pub(super) const RING: usize = 8;

pub(super) struct Frames {
    /// Relaxed is enough: a game that relies on a block's frame orders its use with `end_frame`.
    current: AtomicUsize,
    /// The chunks, by their last frame modulo the ring's length.
    expiring: Lock<[Chunks; RING]>,
}

impl Frames {
    pub(super) const fn new() -> Self {
        Self { current: AtomicUsize::new(0), expiring: Lock::new([Chunks::EMPTY; RING]) }
    }

    #[inline]
    pub(super) fn after(&self, frames: usize) -> usize {
        self.current.load(Ordering::Relaxed).wrapping_add(frames)
    }

    pub(super) fn end(&self, heap: &Heap<'_>) {
        let mut expiring = self.expiring.lock();
        let ended = self.current.fetch_add(1, Ordering::Relaxed);
        let chunks = mem::replace(&mut expiring[ended % RING], Chunks::EMPTY);
        drop(expiring);
        // SAFETY: that was the stack's only copy, and its blocks' time is over.
        unsafe { chunks.release_to(Chunks::EMPTY, &Transient(heap)) };
    }
}

pub(super) struct FrameArenas([Arena; RING]);

struct Arena {
    last_frame: usize,
    bump: Bump,
    chunk_count: u32,
}

impl Arena {
    const fn new(last_frame: usize) -> Self {
        Self { last_frame, bump: Bump::empty(), chunk_count: 0 }
    }
}

impl FrameArenas {
    pub(super) const fn new() -> Self {
        Self([const { Arena::new(0) }; RING])
    }

    /// The cursor for blocks that live to the end of `last_frame`.
    #[inline]
    pub(super) fn bump(&mut self, last_frame: usize) -> &Bump {
        let arena = &mut self.0[last_frame % RING];
        if arena.last_frame != last_frame {
            *arena = Arena::new(last_frame);
        }
        &arena.bump
    }

    #[inline]
    pub(super) fn alloc(
        &mut self,
        layout: Layout,
        last_frame: usize,
        heap: &Heap<'_>,
    ) -> Option<NonNull<u8>> {
        let block = self.bump(last_frame).alloc(layout);
        block.or_else(|| self.alloc_in_new_chunk(layout, last_frame % RING, heap))
    }

    #[cold]
    fn alloc_in_new_chunk(
        &mut self,
        layout: Layout,
        place: usize,
        heap: &Heap<'_>,
    ) -> Option<NonNull<u8>> {
        let arena = &mut self.0[place];
        let chunk =
            Chunks::EMPTY.pushed(&Transient(heap), layout, chunk_length(arena.chunk_count))?;
        let expiring = &mut heap.frames.expiring.lock()[place];
        // SAFETY: the chunk is new, and no frame can end while the lock is held.
        unsafe {
            chunk.rest_on(mem::replace(expiring, chunk));
            arena.bump = Bump::new(chunk.room()?);
        }
        arena.chunk_count += 1;
        arena.bump.alloc(layout)
    }
}
