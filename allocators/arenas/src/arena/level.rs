//! The cursor of an arena, or of one of its open scopes.
//!
//! Only the innermost level has room. The others are closed at the place that they will rewind to.

use core::cell::Cell;
use core::ptr::NonNull;

use super::chunks::ParentChunks;
use crate::buffer::ALIGN;
use crate::bump::{BumpCursor, load};

#[repr(C)]
pub(super) struct ScopeLevel {
    pub(super) bump: BumpCursor,
    pub(super) chunks: Cell<ParentChunks>,
    /// Where the buffer would begin, if it were long enough to end in the current chunk.
    origin: Cell<usize>,
    /// The highest address in the current chunk from which the cursor has moved back.
    high_water: Cell<usize>,
    inner: Cell<Option<NonNull<ScopeLevel>>>,
}

impl ScopeLevel {
    #[inline]
    pub(super) fn new(buffer: NonNull<[u8]>) -> Self {
        Self {
            bump: BumpCursor::new(buffer),
            chunks: Cell::new(ParentChunks::EMPTY),
            origin: Cell::new(origin_of(buffer)),
            high_water: Cell::new(0),
            inner: Cell::new(None),
        }
    }

    /// The bytes that would be in use in one long buffer.
    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.bump.position().wrapping_sub(self.origin.get())
    }

    /// The greatest offset that the current chunk has reached.
    pub(super) fn peak(&self) -> usize {
        (self.high_water.get().max(self.bump.last_address()) + 1).wrapping_sub(self.origin.get())
    }

    /// Updates the high-water mark. Call it before the cursor moves back.
    #[inline]
    pub(super) fn update_high_water(&self) {
        self.high_water.set(self.high_water.get().max(self.bump.last_address()));
    }

    /// This level, and then those of the scopes that are open inside it.
    #[inline]
    pub(super) fn inward(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: a scope's level stays put until it unlinks itself, and the caller, which runs
        // inside every open scope, returns before then.
        let inner = |level: &Self| level.inner.get().map(|inner| unsafe { inner.as_ref() });
        core::iter::successors(Some(self), move |&level| inner(level))
    }

    #[inline]
    pub(super) fn is_innermost(&self) -> bool {
        self.inner.get().is_none()
    }

    #[inline]
    pub(super) fn innermost(&self) -> &Self {
        #[cold]
        fn walk(level: &ScopeLevel) -> &ScopeLevel {
            level.inward().last().unwrap_or(level)
        }
        if self.is_innermost() { self } else { walk(self) }
    }

    /// A level that carries on from this one.
    #[inline]
    pub(super) fn nested(&self) -> Self {
        Self {
            bump: self.bump.clone(),
            chunks: Cell::new(load(&self.chunks)),
            origin: Cell::new(load(&self.origin)),
            high_water: Cell::new(load(&self.high_water)),
            inner: Cell::new(None),
        }
    }

    /// # Safety
    /// `inner` must stay put until this level leaves it.
    #[inline]
    pub(super) unsafe fn enter(&self, inner: &Self) {
        self.bump.close();
        self.inner.set(Some(NonNull::from_ref(inner)));
    }

    /// Leaves a scope that ended in the same chunk as this level.
    #[inline]
    pub(super) fn leave(&self, inner: &Self) {
        self.inner.set(None);
        self.high_water.set(inner.high_water.get().max(inner.bump.last_address()));
        self.bump.reopen(&inner.bump);
    }

    /// Leaves a scope that went on to other chunks.
    pub(super) fn leave_for(&self, own_room: NonNull<[u8]>) {
        self.inner.set(None);
        self.bump.reopen_to_end(own_room);
    }

    /// Moves this level's rewind point, and those of its open scopes, up to the innermost cursor,
    /// so that a block just made there outlives those scopes.
    pub(super) fn raise_rewind_points(&self) {
        let top = self.innermost();
        for level in self.inward().take_while(|level| level.inner.get().is_some()) {
            level.bump.set(&top.bump);
            level.bump.close();
            level.chunks.set(top.chunks.get());
            level.origin.set(top.origin.get());
            level.high_water.set(top.high_water.get());
        }
    }

    /// Carries on in another range, as if from `offset`. Both are as far past a multiple of 16, so
    /// that blocks get the padding that they would in one long buffer.
    pub(super) fn continue_in(&self, room: NonNull<[u8]>, offset: usize) {
        self.high_water.set(0);
        self.bump.set(&BumpCursor::new(room));
        self.bump.skip(offset % ALIGN);
        self.origin.set(self.bump.position().wrapping_sub(offset));
    }
}

#[inline]
fn origin_of(buffer: NonNull<[u8]>) -> usize {
    if buffer.is_empty() { buffer.addr().get() } else { buffer.addr().get() & !(ALIGN - 1) }
}
