//! A thread's scope arena, which rewinds when a scope ends.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::bump::Bump;
use crate::chunks::Chunks;
use crate::heap::Heap;

/// Deeper scopes give their memory back when the deepest marked one ends.
const MARKED_DEPTH: usize = 32;

pub(crate) struct ScopeArena {
    now: Mark,
    marks: [Mark; MARKED_DEPTH],
    depth: usize,
    /// The lowest chunk is kept between scopes, so that most never take the lock.
    kept: Chunks,
}

#[derive(Clone, Copy)]
struct Mark {
    bump: Bump,
    chunks: Chunks,
    chunk_count: u32,
}

impl ScopeArena {
    pub(crate) fn new() -> Self {
        let now = Mark { bump: Bump::EMPTY, chunks: Chunks::EMPTY, chunk_count: 0 };
        Self { now, marks: [now; MARKED_DEPTH], depth: 0, kept: Chunks::EMPTY }
    }

    #[inline]
    pub(crate) fn bump(&mut self) -> &mut Bump {
        &mut self.now.bump
    }

    #[inline]
    pub(crate) fn alloc(&mut self, layout: Layout, heap: &Heap) -> Option<NonNull<u8>> {
        self.now.bump.alloc(layout).or_else(|| self.alloc_in_new_chunk(layout, heap))
    }

    #[inline]
    pub(crate) fn begin(&mut self) {
        if let Some(mark) = self.marks.get_mut(self.depth) {
            *mark = self.now;
        }
        self.depth += 1;
    }

    #[inline]
    pub(crate) fn end(&mut self, heap: &Heap) {
        let Some(depth) = self.depth.checked_sub(1) else { return };
        self.depth = depth;
        match self.marks.get(depth) {
            Some(mark) if mark.chunks == self.now.chunks => self.now.bump = mark.bump,
            Some(&mark) => self.unwind(mark, heap),
            None => {}
        }
    }

    pub(crate) fn release(&mut self, heap: &Heap) {
        // SAFETY: `now` is the stack's top, and the arena starts afresh below.
        unsafe { self.now.chunks.release_to(Chunks::EMPTY, &mut heap.lock().general) };
        *self = Self::new();
    }

    #[cold]
    fn alloc_in_new_chunk(&mut self, layout: Layout, heap: &Heap) -> Option<NonNull<u8>> {
        // The kept chunk has the usual size, even if the first block is huge.
        let is_first = self.kept == Chunks::EMPTY;
        let room_for = if is_first { Layout::new::<u8>() } else { layout };
        let Mark { bump, chunks, chunk_count } = &mut self.now;
        *bump = chunks.push(room_for, *chunk_count, &mut heap.lock().general)?;
        *chunk_count += 1;
        if is_first {
            self.kept = *chunks;
        }
        self.alloc(layout, heap)
    }

    #[cold]
    fn unwind(&mut self, mut mark: Mark, heap: &Heap) {
        if mark.chunks == Chunks::EMPTY {
            // SAFETY: the kept chunk lives until `release`.
            mark = Mark { bump: unsafe { self.kept.top() }, chunks: self.kept, chunk_count: 1 };
        }
        // SAFETY: `now` is the stack's top.
        unsafe { self.now.chunks.release_to(mark.chunks, &mut heap.lock().general) };
        self.now = mark;
    }
}
