//! What the harness asks of an allocator.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

// The arenas' own type, so that the `arena` back end converts nothing in a timed call.
#[cfg(feature = "arena")]
pub use unheap_arenas::Lifetime;

/// The longest that a block may be used.
#[cfg(not(feature = "arena"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// Until it is freed.
    #[default]
    Heap,
    /// Until the end of the scope that is now innermost on its thread.
    Scope,
    /// For this many frames: 1 is the current frame alone.
    Frames(std::num::NonZeroU16),
}

/// All that a game would tell its allocator about a block. No back end sees the future.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Size, which is never 0, and alignment.
    pub layout: Layout,
    /// The declared lifetime. The block is freed before it runs out.
    pub lifetime: Lifetime,
    /// Whether the game took it from a pool of its own, and not from the general heap.
    pub is_pooled: bool,
}

impl Request {
    /// A request with no declared lifetime.
    #[inline]
    pub fn new(layout: Layout) -> Self {
        Self { layout, lifetime: Lifetime::Heap, is_pooled: false }
    }

    /// The same request with a declared lifetime.
    #[inline]
    #[must_use]
    pub fn living(self, lifetime: Lifetime) -> Self {
        Self { lifetime, ..self }
    }
}

/// Facts about an open back end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traits {
    /// What is really running, such as `glibc 2.36` or a library's path.
    pub version: String,
    /// If not, no two calls may overlap, and a block is resized and freed on the thread that made it.
    pub thread_safe: bool,
    /// If not, its blocks are only addresses, and must not be read or written.
    pub has_memory: bool,
    /// The length of its heap, if that cannot grow.
    pub fixed_heap: Option<usize>,
}

impl Traits {
    /// A thread-safe allocator whose heap grows.
    pub fn new(version: impl Into<String>) -> Self {
        Self { version: version.into(), thread_safe: true, has_memory: true, fixed_heap: None }
    }
}

/// An allocator under test.
///
/// In every `unsafe` method, `local` must be the calling thread's, and the caller must respect the
/// [`Traits`].
///
/// # Safety
/// Unless the traits say that it has no memory, a block must be aligned, hold its size and its
/// usable size, and be the caller's alone until it is freed.
pub unsafe trait Backend: Sync {
    /// A thread's own state, which is dropped when the thread ends.
    type Local<'a>
    where
        Self: 'a;

    /// Describes the back end.
    fn traits(&self) -> Traits;

    /// The addresses of its heap, if that cannot grow.
    fn region(&self) -> Option<Range<usize>> {
        None
    }

    /// Makes the calling thread's state.
    fn local(&self) -> Self::Local<'_>;

    /// Does now what would otherwise be left to the first call, so that it is timed for no back end.
    ///
    /// # Safety
    /// No other call may be under way, unless the back end is thread-safe.
    unsafe fn start_up(&self, local: &mut Self::Local<'_>) {
        let request = Request::new(Layout::new::<u64>());
        // SAFETY: `local` is this thread's, the size is not 0, and the block is freed as it was made.
        unsafe {
            if let Some(block) = self.alloc(local, request) {
                self.free(local, std::hint::black_box(block), request);
            }
        }
    }

    /// Allocates a block, or returns `None` when memory runs out.
    ///
    /// # Safety
    /// The size must not be 0, and the block must not be used past its declared lifetime.
    unsafe fn alloc(&self, local: &mut Self::Local<'_>, request: Request) -> Option<NonNull<u8>>;

    /// Frees a block.
    ///
    /// # Safety
    /// The block must be live and this back end's, and come with the request last given for it.
    unsafe fn free(&self, local: &mut Self::Local<'_>, block: NonNull<u8>, request: Request);

    /// Allocates a block of zeros.
    ///
    /// # Safety
    /// As for [`alloc`](Self::alloc).
    #[inline]
    unsafe fn alloc_zeroed(
        &self,
        local: &mut Self::Local<'_>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: `local` is this thread's, and the size is not 0.
        unsafe { zero_by_writing(self, local, request) }
    }

    /// Resizes a block, whose alignment stays the same. After a failure the old block lives on.
    ///
    /// # Safety
    /// As for [`free`](Self::free) with `old`, and for [`alloc`](Self::alloc) with `new`.
    #[inline]
    unsafe fn realloc(
        &self,
        local: &mut Self::Local<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block is live with the old request, and the new size is not 0.
        unsafe { realloc_by_moving(self, local, block, old, new) }
    }

    /// The bytes that a block really has, if the allocator can tell.
    ///
    /// # Safety
    /// As for [`free`](Self::free).
    unsafe fn usable_size(&self, _: &Self::Local<'_>, _: NonNull<u8>, _: Request) -> Option<usize> {
        None
    }

    /// A frame ends.
    ///
    /// # Safety
    /// Every block whose declared lifetime ends with this frame must have been freed.
    #[inline]
    unsafe fn end_frame(&self) {}

    /// The thread enters a scope.
    #[inline]
    fn begin_scope(&self, _: &mut Self::Local<'_>) {}

    /// The thread leaves its innermost scope.
    #[inline]
    fn end_scope(&self, _: &mut Self::Local<'_>) {}

    /// Gives free memory back to the system. Returns `false` if there is no way to ask.
    fn purge(&self) -> bool {
        false
    }
}

/// # Safety
/// As for [`Backend::alloc_zeroed`].
#[inline]
pub(crate) unsafe fn zero_by_writing<B: Backend + ?Sized>(
    backend: &B,
    local: &mut B::Local<'_>,
    request: Request,
) -> Option<NonNull<u8>> {
    // SAFETY: the size is not 0, and a new block holds its size.
    unsafe {
        backend.alloc(local, request).inspect(|new| new.write_bytes(0, request.layout.size()))
    }
}

/// # Safety
/// As for [`Backend::realloc`].
#[inline]
pub(crate) unsafe fn realloc_by_moving<B: Backend + ?Sized>(
    backend: &B,
    local: &mut B::Local<'_>,
    block: NonNull<u8>,
    old: Request,
    new: Request,
) -> Option<NonNull<u8>> {
    // SAFETY: the old block is live until it is freed here, and both hold the smaller size.
    unsafe {
        let moved = backend.alloc(local, new)?;
        moved.copy_from(block, old.layout.size().min(new.layout.size()));
        backend.free(local, block, old);
        Some(moved)
    }
}
