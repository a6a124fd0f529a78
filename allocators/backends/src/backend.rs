//! What the harness asks of an allocator.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use crate::Lifetime;

/// All that a game would tell its allocator about a block. No back end sees the future.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Size, which is never 0, and alignment.
    pub layout: Layout,
    /// The declared lifetime. The block is freed before it runs out.
    pub lifetime: Lifetime,
}

impl Request {
    /// A request with no declared lifetime.
    #[inline]
    pub fn new(layout: Layout) -> Self {
        Self { layout, lifetime: Lifetime::Heap }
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
/// The `unsafe` methods share the contract of [`GlobalAlloc`](std::alloc::GlobalAlloc), and a
/// little more. A block must be live, and come with the request last given for it. `local` must be
/// the calling thread's. The caller must respect the [`Traits`] and each declared lifetime.
///
/// # Safety
/// As for `GlobalAlloc`: unless the traits say that it has no memory, a block must be aligned, hold
/// its size and its usable size, and be the caller's alone until it is freed.
#[expect(clippy::missing_safety_doc, reason = "the contract is the same for all, and stands above")]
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
    unsafe fn alloc(&self, local: &mut Self::Local<'_>, request: Request) -> Option<NonNull<u8>>;

    /// Frees a block.
    unsafe fn free(&self, local: &mut Self::Local<'_>, block: NonNull<u8>, request: Request);

    /// Allocates a block of zeros.
    #[inline]
    unsafe fn alloc_zeroed(
        &self,
        local: &mut Self::Local<'_>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { zero_by_writing(self, local, request) }
    }

    /// Resizes a block, whose alignment stays the same. After a failure the old block lives on.
    #[inline]
    unsafe fn realloc(
        &self,
        local: &mut Self::Local<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { realloc_by_moving(self, local, block, old, new) }
    }

    /// The bytes that a block really has, if the allocator can tell.
    unsafe fn usable_size(&self, _: &Self::Local<'_>, _: NonNull<u8>, _: Request) -> Option<usize> {
        None
    }

    /// A frame ends.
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
    // SAFETY: the caller's promise, and a new block holds its size.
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
    // SAFETY: the caller's promise. Both blocks hold the smaller size.
    unsafe {
        let moved = backend.alloc(local, new)?;
        moved.copy_from(block, old.layout.size().min(new.layout.size()));
        backend.free(local, block, old);
        Some(moved)
    }
}
