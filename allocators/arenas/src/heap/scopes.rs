//! A thread's arena for blocks that live for a scope.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::chunks::{HeapChunks, chunk_length};
use super::shared::Heap;
use crate::bump::BumpCursor;

/// Deeper scopes give their memory back when the deepest marked one ends.
const MARKED_DEPTH: usize = 32;

pub(super) struct ScopeArena {
    current: ScopeMark,
    marks: [ScopeMark; MARKED_DEPTH],
    depth: usize,
    /// The lowest chunk is kept between scopes, so that most never take the lock.
    kept: HeapChunks,
    first_length: usize,
}

#[derive(Clone)]
struct ScopeMark {
    bump: BumpCursor,
    chunks: HeapChunks,
    chunk_count: u32,
}

impl ScopeMark {
    const fn empty() -> Self {
        Self { bump: BumpCursor::empty(), chunks: HeapChunks::EMPTY, chunk_count: 0 }
    }
}

impl ScopeArena {
    pub(super) const fn new(first_length: usize) -> Self {
        Self {
            current: ScopeMark::empty(),
            marks: [const { ScopeMark::empty() }; _],
            depth: 0,
            kept: HeapChunks::EMPTY,
            first_length,
        }
    }

    #[inline]
    pub(super) fn bump(&self) -> &BumpCursor {
        &self.current.bump
    }

    #[inline]
    pub(super) fn alloc(&mut self, layout: Layout, heap: &Heap<'_>) -> Option<NonNull<u8>> {
        self.current.bump.alloc(layout).or_else(|| self.alloc_in_new_chunk(layout, heap))
    }

    #[inline]
    pub(super) fn begin(&mut self) {
        if let Some(mark) = self.marks.get_mut(self.depth) {
            *mark = self.current.clone();
        }
        self.depth += 1;
    }

    #[inline]
    pub(super) fn end(&mut self, heap: &Heap<'_>) {
        let Some(depth) = self.depth.checked_sub(1) else { return };
        self.depth = depth;
        match self.marks.get(depth) {
            Some(mark) if mark.chunks == self.current.chunks => {
                mark.bump.reopen(&self.current.bump);
                self.current.bump.set(&mark.bump);
            }
            Some(mark) => self.rewind_past_chunks(mark.clone(), heap),
            None => {}
        }
    }

    pub(super) fn release(&mut self, heap: &Heap<'_>) {
        // SAFETY: `current` is the stack's top, and the arena starts afresh below.
        unsafe { heap.lock().release_chunks(self.current.chunks, HeapChunks::EMPTY) };
        *self = Self::new(self.first_length);
    }

    #[cold]
    fn alloc_in_new_chunk(&mut self, layout: Layout, heap: &Heap<'_>) -> Option<NonNull<u8>> {
        // The kept chunk has the usual size, even if the first block is huge.
        let is_first = self.kept == HeapChunks::EMPTY;
        let room_for = if is_first { Layout::new::<u8>() } else { layout };
        let ScopeMark { bump, chunks, chunk_count } = &mut self.current;
        let (mut central, length) = (heap.lock(), chunk_length(self.first_length, *chunk_count));
        *chunks = central.push_chunk(*chunks, room_for, length)?;
        *bump = BumpCursor::new(central.chunk_room(*chunks)?);
        drop(central);
        *chunk_count += 1;
        if is_first {
            self.kept = *chunks;
        }
        self.alloc(layout, heap)
    }

    #[cold]
    fn rewind_past_chunks(&mut self, mut mark: ScopeMark, heap: &Heap<'_>) {
        let central = &mut *heap.lock();
        if let (HeapChunks::EMPTY, Some(room)) = (mark.chunks, central.chunk_room(self.kept)) {
            mark = ScopeMark { bump: BumpCursor::new(room), chunks: self.kept, chunk_count: 1 };
        }
        // SAFETY: the scope that had those chunks has ended.
        unsafe { central.release_chunks(self.current.chunks, mark.chunks) };
        central.chunk_room(mark.chunks).inspect(|&room| mark.bump.reopen_to_end(room));
        self.current = mark;
    }
}
