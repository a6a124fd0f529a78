//! The memory that an arena starts with.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::asan;

/// Every buffer made here, and every arena chunk's room, starts at a multiple of this.
pub(crate) const ALIGN: usize = 16;

/// `N` bytes for an allocator to borrow, on the stack or in a struct. Making one costs nothing.
#[repr(C, align(16))]
pub struct Buffer<const N: usize>([MaybeUninit<u8>; N]);

impl<const N: usize> Buffer<N> {
    /// A buffer whose bytes are not initialised.
    #[inline]
    pub const fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; N])
    }

    /// What `&mut buffer` becomes by itself, for use in a `const` or a `static`.
    #[inline]
    pub const fn as_mut_slice(&mut self) -> &mut [MaybeUninit<u8>] {
        &mut self.0
    }
}

impl<const N: usize> Default for Buffer<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Deref for Buffer<N> {
    type Target = [MaybeUninit<u8>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<const N: usize> DerefMut for Buffer<N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.as_mut_slice()
    }
}

impl<const N: usize> core::fmt::Debug for Buffer<N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Buffer<{N}>")
    }
}

/// A buffer that is borrowed, or owned. Either way it stays put when this moves.
pub(crate) struct Storage<'buf> {
    pub(crate) range: NonNull<[u8]>,
    #[cfg(feature = "alloc")]
    is_owned: bool,
    borrow: PhantomData<&'buf mut [MaybeUninit<u8>]>,
}

impl<'buf> Storage<'buf> {
    #[inline]
    pub(crate) fn borrowed(buffer: &'buf mut [MaybeUninit<u8>]) -> Self {
        let length = buffer.len();
        let range = NonNull::slice_from_raw_parts(NonNull::from_mut(buffer).cast(), length);
        asan::poison(range.as_ptr().cast(), length);
        Self {
            range,
            #[cfg(feature = "alloc")]
            is_owned: false,
            borrow: PhantomData,
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn owned(length: usize) -> Result<Self, crate::AllocError> {
        use crate::Allocator;
        let start = crate::Global.allocate(Self::layout(length).ok_or(crate::AllocError)?)?.cast();
        asan::poison(start.as_ptr(), length);
        let range = NonNull::slice_from_raw_parts(start, length);
        Ok(Self { range, is_owned: true, borrow: PhantomData })
    }

    #[cfg(feature = "alloc")]
    fn layout(length: usize) -> Option<core::alloc::Layout> {
        core::alloc::Layout::from_size_align(length, ALIGN).ok()
    }
}

impl Drop for Storage<'_> {
    #[inline]
    fn drop(&mut self) {
        asan::unpoison(self.range.as_ptr().cast(), self.range.len());
        #[cfg(feature = "alloc")]
        if let Some(layout) = Self::layout(self.range.len()).filter(|_| self.is_owned) {
            // SAFETY: `owned` allocated it so, and its blocks die with their arena.
            unsafe { crate::Allocator::deallocate(&crate::Global, self.range.cast(), layout) };
        }
    }
}
