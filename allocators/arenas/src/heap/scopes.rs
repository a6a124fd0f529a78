//! A thread's arena for blocks that live for a scope.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::extents::RecordList;
use super::frontend::Frontend;
use super::shard::chunk_length;
use crate::bump::BumpCursor;

/// Deeper scopes give their memory back when the deepest marked one ends.
const MARKED_DEPTH: usize = 32;

pub(super) struct ScopeArena {
    current: ScopeMark,
    marks: [ScopeMark; MARKED_DEPTH],
    depth: usize,
    /// The lowest chunk is kept between scopes, so that most take no lock.
    kept: RecordList,
    first_length: usize,
}

#[derive(Clone)]
struct ScopeMark {
    bump: BumpCursor,
    chunks: RecordList,
}

impl ScopeMark {
    const fn empty() -> Self {
        Self { bump: BumpCursor::empty(), chunks: RecordList::EMPTY }
    }
}

impl ScopeArena {
    pub(super) const fn new(first_length: usize) -> Self {
        Self {
            current: ScopeMark::empty(),
            marks: [const { ScopeMark::empty() }; _],
            depth: 0,
            kept: RecordList::EMPTY,
            first_length,
        }
    }

    #[inline]
    pub(super) fn bump(&self) -> &BumpCursor {
        &self.current.bump
    }

    #[inline]
    pub(super) fn alloc(&mut self, layout: Layout, frontend: Frontend<'_>) -> Option<NonNull<u8>> {
        self.current.bump.alloc(layout).or_else(|| self.alloc_in_new_chunk(layout, frontend))
    }

    #[inline]
    pub(super) fn begin(&mut self) {
        if let Some(mark) = self.marks.get_mut(self.depth) {
            *mark = self.current.clone();
        }
        self.depth += 1;
    }

    #[inline]
    pub(super) fn end(&mut self, frontend: Frontend<'_>) {
        let Some(depth) = self.depth.checked_sub(1) else { return };
        self.depth = depth;
        match self.marks.get(depth) {
            Some(mark) if mark.chunks == self.current.chunks => {
                mark.bump.reopen(&self.current.bump);
                self.current.bump.set(&mark.bump);
            }
            Some(mark) => self.rewind_past_chunks(mark.clone(), frontend),
            None => {}
        }
    }

    pub(super) fn release(&mut self, frontend: Frontend<'_>) {
        if self.kept != RecordList::EMPTY {
            // SAFETY: `current` is the stack's top, and the arena starts afresh below.
            frontend.with_shard(|shard| unsafe { shard.release_chunks(self.current.chunks, 0) });
        }
        *self = Self::new(self.first_length);
    }

    #[cold]
    fn alloc_in_new_chunk(
        &mut self,
        layout: Layout,
        frontend: Frontend<'_>,
    ) -> Option<NonNull<u8>> {
        // The kept chunk has the usual size, even if the first block is huge.
        let is_first = self.kept == RecordList::EMPTY;
        let room_for = if is_first { Layout::new::<u8>() } else { layout };
        let ScopeMark { bump, chunks } = &mut self.current;
        let length = chunk_length(self.first_length, chunks.count());
        let room = frontend.attempt(room_for, |shard| shard.push_chunk(chunks, room_for, length));
        *bump = BumpCursor::new(room?);
        if is_first {
            self.kept = *chunks;
        }
        self.alloc(layout, frontend)
    }

    #[cold]
    fn rewind_past_chunks(&mut self, mut mark: ScopeMark, frontend: Frontend<'_>) {
        frontend.with_shard(|shard| {
            if let (RecordList::EMPTY, Some(room)) = (mark.chunks, shard.chunk_room(self.kept)) {
                mark = ScopeMark { bump: BumpCursor::new(room), chunks: self.kept };
            }
            // SAFETY: the scope that had those chunks has ended.
            unsafe { shard.release_chunks(self.current.chunks, mark.chunks.count()) };
            shard.chunk_room(mark.chunks).inspect(|&room| mark.bump.reopen_to_end(room));
        });
        self.current = mark;
    }
}
