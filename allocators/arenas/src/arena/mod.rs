//! The monotonic arena, and its scopes.

mod blocks;
mod chunks;
mod level;
mod values;

use core::cell::Cell;
use core::mem::{self, ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use chunks::ParentChunks;
use level::ScopeLevel;

use crate::buffer::{ALIGN, Storage};
use crate::defer::Defer;
use crate::overflow::debug_as_usage;
use crate::{Allocator, Refuse, Usage, asan};

/// Hands out a buffer from one end to the other, and takes it all back at once.
///
/// `&Arena` is an [`Allocator`], for the [`collections`](crate::collections). The last block grows,
/// shrinks and is freed where it lies. Any other block's bytes come back when its
/// [`scope`](Self::scope) ends, or at [`reset`](Self::reset).
///
/// When the buffer is full the arena refuses, unless it was told to [`spill_to`](Self::spill_to) a
/// parent. Either way, [`usage`](Self::usage) counts it, and says what length would have been
/// enough.
///
/// ```
/// use unheap_arenas::collections::Vec;
/// use unheap_arenas::{Arena, Buffer, Global};
///
/// let mut buffer = Buffer::<1024>::new();
/// let arena = Arena::new(&mut buffer).spill_to(Global);
/// let mut path = Vec::new_in(&arena);
/// for step in 0..300u32 {
///     path.push(step);
/// }
/// let usage = arena.usage();
/// assert_eq!((usage.spills, usage.needed), (1, 2048));
/// ```
///
/// # Layout
/// So that other languages can inline an allocation, an arena begins with 2 pointers: to the last
/// byte in use, and to the last byte that may be used. For an alignment of up to 16, a block follows
/// `last | (align - 1)`. Whoever finds that it ends within the limit may take it, by making its last
/// byte the last in use. Any other request has to go through [`Allocator`].
#[repr(C)]
pub struct Arena<'buf, P: Allocator = Refuse> {
    level: ScopeLevel,
    root: RootRef<'buf, P>,
}

/// A scope is an arena too, so that one function can take either.
enum RootRef<'buf, P> {
    Own(Root<'buf, P>),
    Outer { root: NonNull<Root<'buf, P>>, level: NonNull<ScopeLevel> },
}

/// What an arena shares with its scopes.
struct Root<'buf, P> {
    storage: Storage<'buf>,
    parent: P,
    spills: Cell<u64>,
    refusals: Cell<u64>,
    strictest_align: Cell<usize>,
    most_chunks: Cell<usize>,
    /// The peak of the last frame or scope that spilled, which sizes the next one's first chunk.
    last_peak: Cell<usize>,
    /// The greatest offset in the chunks that levels have left, or in a block that was refused.
    peak: Cell<usize>,
}

impl<P> Root<'_, P> {
    fn raise_peak(&self, offset: usize) {
        self.peak.set(self.peak.get().max(offset));
    }

    fn end_spill(&self, level: &ScopeLevel) {
        self.raise_peak(level.peak());
        self.last_peak.set(level.peak());
    }

    /// How much more padding the same blocks might need at other addresses.
    fn slack(&self) -> usize {
        (self.strictest_align.get() - ALIGN).saturating_mul(self.most_chunks.get() + 1)
    }
}

// SAFETY: it has its buffer and chunks to itself. A scope is only ever lent, so it never moves.
unsafe impl<P: Allocator + Send> Send for Arena<'_, P> {}

impl<'buf> Arena<'buf> {
    /// An arena over a borrowed buffer, such as a [`Buffer`](crate::Buffer) on the stack. The
    /// buffer may be empty, for an arena that only spills.
    #[inline]
    pub fn new(buffer: &'buf mut [MaybeUninit<u8>]) -> Self {
        Self::over(Storage::borrowed(buffer), Refuse)
    }

    /// Spills to a parent when the buffer is full, where it would have refused. It asks for chunks
    /// that double from 4 KiB or from what last spilled, or for less if it must. It gives each back
    /// when its scope ends, or at a reset.
    #[inline]
    pub fn spill_to<P: Allocator>(mut self, parent: P) -> Arena<'buf, P> {
        let storage = match &mut self.root {
            RootRef::Own(root) => mem::replace(&mut root.storage, Storage::borrowed(&mut [])),
            RootRef::Outer { .. } => unreachable!("a scope is only ever lent"),
        };
        Arena::over(storage, parent)
    }
}

#[cfg(feature = "alloc")]
impl Arena<'static> {
    /// An arena with a buffer of its own, from the global allocator.
    ///
    /// # Panics
    /// If there is no memory for that.
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        Self::try_with_capacity(bytes).expect("no memory for the arena's buffer")
    }

    /// As [`with_capacity`](Self::with_capacity), but returns an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, crate::AllocError> {
        Ok(Self::over(Storage::owned(bytes)?, Refuse))
    }
}

impl<'buf, P: Allocator> Arena<'buf, P> {
    #[inline]
    fn over(storage: Storage<'buf>, parent: P) -> Self {
        let level = ScopeLevel::new(storage.range);
        let root = Root {
            storage,
            parent,
            spills: Cell::new(0),
            refusals: Cell::new(0),
            strictest_align: Cell::new(ALIGN),
            most_chunks: Cell::new(0),
            last_peak: Cell::new(0),
            peak: Cell::new(0),
        };
        Self { level, root: RootRef::Own(root) }
    }

    /// Lends the rest of the arena to a closure, and rewinds when that returns or panics.
    ///
    /// The outer arena still works meanwhile, so a result can be built in it. A block that it makes
    /// then keeps whatever the scope holds at that moment, until the outer arena itself rewinds.
    ///
    /// ```
    /// use unheap_arenas::Arena;
    /// use unheap_arenas::collections::Vec;
    ///
    /// let arena = Arena::with_capacity(4096);
    /// let mut nearest = Vec::with_capacity_in(3, &arena);
    /// arena.scope(|scope| {
    ///     let distances = scope.alloc_slice_copy(&[9, 2, 7, 4, 5]);
    ///     distances.sort_unstable();
    ///     nearest.extend_from_slice(&distances[..3]);
    /// });
    /// assert_eq!((&nearest[..], arena.usage().used), (&[2, 4, 5][..], 12));
    /// ```
    #[inline]
    pub fn scope<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        let outer = self.level.innermost();
        let scope = ManuallyDrop::new(self.scope_within(outer));
        // SAFETY: the scope stays in this frame, and `_rewind` leaves it on every way out.
        unsafe { outer.enter(&scope.level) };
        let _rewind = Defer(|| scope.rewind_to(outer));
        work(&scope)
    }

    /// Opens a [scope](Self::scope) in `place`, for a caller that has no closures, such as C.
    ///
    /// # Safety
    /// Until [`close_scope`](Self::close_scope) is called on the result, neither it nor this arena
    /// may be moved, dropped or borrowed mutably. The scope must be closed before any that was
    /// opened earlier, and must not be dropped.
    #[inline]
    pub unsafe fn open_scope<'a>(&self, place: &'a mut MaybeUninit<Self>) -> &'a Self {
        let outer = self.level.innermost();
        let scope = &*place.write(self.scope_within(outer));
        // SAFETY: the caller keeps the scope in place until `close_scope` leaves it.
        unsafe { outer.enter(&scope.level) };
        scope
    }

    /// Ends a scope, and takes back its blocks. On an arena that is no scope, it does nothing.
    ///
    /// # Safety
    /// A scope must be from [`open_scope`](Self::open_scope), and have none open inside it. Neither
    /// it nor its blocks may be used again.
    #[inline]
    pub unsafe fn close_scope(&self) {
        if let RootRef::Outer { level, .. } = self.root {
            // SAFETY: the outer level stays put for as long as this scope is open.
            self.rewind_to(unsafe { level.as_ref() });
        }
    }

    /// Whether this is a scope of another arena.
    #[inline]
    pub fn is_scope(&self) -> bool {
        matches!(self.root, RootRef::Outer { .. })
    }

    /// Whether a scope is open inside this one.
    #[inline]
    pub fn has_open_scope(&self) -> bool {
        !self.level.is_innermost()
    }

    /// Takes back every block. No value is dropped, and [`usage`](Self::usage) keeps its counts.
    #[inline]
    pub fn reset(&mut self) {
        match &self.root {
            RootRef::Own(root) if self.level.chunks.get() == ParentChunks::EMPTY => {
                self.level.update_high_water();
                self.level.bump.rewind(root.storage.range.cast());
            }
            _ => self.reset_past_chunks(),
        }
    }

    #[cold]
    fn reset_past_chunks(&mut self) {
        let buffer = self.root().storage.range;
        asan::poison(buffer.as_ptr().cast(), buffer.len());
        let old = mem::replace(&mut self.level, ScopeLevel::new(buffer));
        self.root().end_spill(&old);
        self.release(old.chunks.get(), ParentChunks::EMPTY);
    }

    /// Counts the bytes and spills of the whole arena, also when asked of a scope.
    pub fn usage(&self) -> Usage {
        let root = self.root();
        let peak = self.level.inward().map(ScopeLevel::peak).fold(root.peak.get(), usize::max);
        Usage {
            capacity: root.storage.range.len(),
            used: self.level.innermost().offset() - ScopeLevel::new(root.storage.range).offset(),
            needed: peak.saturating_add(root.slack()),
            spills: root.spills.get(),
            refusals: root.refusals.get(),
        }
    }

    #[inline]
    fn root(&self) -> &Root<'buf, P> {
        match &self.root {
            RootRef::Own(root) => root,
            // SAFETY: the outermost arena is borrowed for as long as any of its scopes is open.
            RootRef::Outer { root, .. } => unsafe { root.as_ref() },
        }
    }

    #[inline]
    fn scope_within(&self, outer: &ScopeLevel) -> Self {
        let (root, level) = (NonNull::from_ref(self.root()), NonNull::from_ref(outer));
        Self { level: outer.nested(), root: RootRef::Outer { root, level } }
    }

    #[inline]
    fn rewind_to(&self, outer: &ScopeLevel) {
        if outer.chunks.get() == self.level.chunks.get() {
            outer.leave(&self.level);
        } else {
            self.rewind_past_chunks(outer);
        }
    }

    #[cold]
    fn rewind_past_chunks(&self, outer: &ScopeLevel) {
        // SAFETY: a level's chunk lives as long as it does.
        let room = unsafe { outer.chunks.get().room() };
        outer.leave_for(room.unwrap_or(self.root().storage.range));
        self.root().end_spill(&self.level);
        self.release(self.level.chunks.get(), outer.chunks.get());
    }

    #[inline]
    fn release(&self, chunks: ParentChunks, floor: ParentChunks) {
        if chunks != floor {
            // SAFETY: each caller has just taken these chunks from the last level that had them.
            unsafe { chunks.release_to(floor, &self.root().parent) };
        }
    }
}

impl<P: Allocator> Drop for Arena<'_, P> {
    #[inline]
    fn drop(&mut self) {
        self.release(self.level.chunks.get(), ParentChunks::EMPTY);
    }
}

debug_as_usage!(Arena, impl<P: Allocator> for Arena<'_, P>);
