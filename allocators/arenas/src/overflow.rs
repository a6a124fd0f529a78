//! What happens when a buffer is full.

use core::alloc::Layout;
use core::fmt;
use core::ptr::NonNull;

use crate::{AllocError, Allocator};

/// The parent that has nothing, and so the policy of an allocator until it is told to `spill_to`
/// another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refuse;

// SAFETY: it never returns a block.
unsafe impl Allocator for Refuse {
    #[inline]
    fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError)
    }

    #[inline]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
}

/// How well a buffer has served, in bytes, since its allocator was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The buffer's length.
    pub capacity: usize,
    /// In use now, with padding and with what has spilled.
    pub used: usize,
    /// The length of a buffer that would have had no spill, if it is aligned to 16 as
    /// [`Buffer`](crate::Buffer) is. Blocks with a stricter alignment are allowed their worst
    /// padding. After a refusal it covers that block, but not those that would have followed.
    pub needed: usize,
    /// How often the parent gave more memory.
    pub spills: u64,
    /// How often a block was refused.
    pub refusals: u64,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { capacity, used, needed, spills, refusals } = self;
        write!(
            f,
            "{used} of {capacity} bytes used, {needed} needed; spills: {spills}, refusals: {refusals}"
        )
    }
}

/// Turns the result of a `try_` form into that of the plain one.
#[inline]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, AllocError>, usage: impl FnOnce() -> Usage) -> T {
    #[cold]
    #[track_caller]
    fn fail(usage: Usage) -> ! {
        panic!("out of memory ({usage}); use a larger buffer, `spill_to`, or the `try_` form")
    }
    match result {
        Ok(value) => value,
        Err(AllocError) => fail(usage()),
    }
}

/// Implements `Debug` as the type's name and its `usage()`.
macro_rules! debug_as_usage {
    ($name:ident, impl<$($generic:ident $(: $bound:path)?),*> for $type:ty) => {
        impl<$($generic $(: $bound)?),*> core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.usage()).finish()
            }
        }
    };
}
pub(crate) use debug_as_usage;
