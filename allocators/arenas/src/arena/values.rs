//! Typed values in an arena.

use core::alloc::Layout;
use core::fmt;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::Arena;
use crate::overflow::or_panic;
use crate::{AllocError, Allocator};

/// These values are never dropped. For one that must be, use a `Box` from the
/// [`collections`](crate::collections).
///
/// # Panics
/// Each method panics if the arena refuses, and its `try_` form returns an error.
#[expect(clippy::mut_from_ref, reason = "each call returns a block of its own")]
impl<P: Allocator> Arena<'_, P> {
    /// Moves a value into the arena.
    #[inline]
    #[track_caller]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        or_panic(self.try_alloc(value), || self.usage())
    }

    /// As [`alloc`](Self::alloc), but returns an error.
    #[inline]
    pub fn try_alloc<T>(&self, value: T) -> Result<&mut T, AllocError> {
        self.try_alloc_with(|| value)
    }

    /// Makes a value once there is room for it, which may spare a large one a trip over the stack.
    #[inline]
    #[track_caller]
    pub fn alloc_with<T>(&self, make: impl FnOnce() -> T) -> &mut T {
        or_panic(self.try_alloc_with(make), || self.usage())
    }

    /// As [`alloc_with`](Self::alloc_with), but returns an error.
    #[inline]
    pub fn try_alloc_with<T>(&self, make: impl FnOnce() -> T) -> Result<&mut T, AllocError> {
        let block = self.block(Layout::new::<T>()).ok_or(AllocError)?;
        // SAFETY: the block is new, suits a `T`, and lives as long as the borrow of the arena.
        Ok(unsafe { block.cast::<MaybeUninit<T>>().as_mut() }.write(make()))
    }

    /// Makes a slice with no values in it yet, such as a buffer for another allocator.
    #[inline]
    #[track_caller]
    pub fn alloc_uninit_slice<T>(&self, length: usize) -> &mut [MaybeUninit<T>] {
        or_panic(self.try_alloc_uninit_slice(length), || self.usage())
    }

    /// As [`alloc_uninit_slice`](Self::alloc_uninit_slice), but returns an error.
    #[inline]
    pub fn try_alloc_uninit_slice<T>(
        &self,
        length: usize,
    ) -> Result<&mut [MaybeUninit<T>], AllocError> {
        let layout = Layout::array::<T>(length).map_err(|_| AllocError)?;
        let block = self.block(layout).ok_or(AllocError)?;
        // SAFETY: the block is new, suits the slice, and lives as long as the borrow of the arena.
        Ok(unsafe { NonNull::slice_from_raw_parts(block.cast(), length).as_mut() })
    }

    /// Makes a slice from a function of the index.
    #[inline]
    #[track_caller]
    pub fn alloc_slice_with<T>(&self, length: usize, make: impl FnMut(usize) -> T) -> &mut [T] {
        or_panic(self.try_alloc_slice_with(length, make), || self.usage())
    }

    /// As [`alloc_slice_with`](Self::alloc_slice_with), but returns an error.
    #[inline]
    pub fn try_alloc_slice_with<T>(
        &self,
        length: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> Result<&mut [T], AllocError> {
        let slots = self.try_alloc_uninit_slice(length)?;
        for (index, slot) in slots.iter_mut().enumerate() {
            slot.write(make(index));
        }
        // SAFETY: every slot has been written.
        Ok(unsafe { core::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), length) })
    }

    /// Copies a slice.
    #[inline]
    #[track_caller]
    pub fn alloc_slice_copy<T: Copy>(&self, values: &[T]) -> &mut [T] {
        or_panic(self.try_alloc_slice_copy(values), || self.usage())
    }

    /// As [`alloc_slice_copy`](Self::alloc_slice_copy), but returns an error.
    #[inline]
    pub fn try_alloc_slice_copy<T: Copy>(&self, values: &[T]) -> Result<&mut [T], AllocError> {
        let copy = self.block(Layout::for_value(values)).ok_or(AllocError)?.cast::<T>();
        // SAFETY: the block is new, suits the slice, and lives as long as the borrow of the arena.
        unsafe {
            copy.as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(NonNull::slice_from_raw_parts(copy, values.len()).as_mut())
        }
    }

    /// Copies a string.
    #[inline]
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        or_panic(self.try_alloc_str(text), || self.usage())
    }

    /// As [`alloc_str`](Self::alloc_str), but returns an error.
    #[inline]
    pub fn try_alloc_str(&self, text: &str) -> Result<&mut str, AllocError> {
        let bytes = self.try_alloc_slice_copy(text.as_bytes())?;
        // SAFETY: they are a copy of a string.
        Ok(unsafe { core::str::from_utf8_unchecked_mut(bytes) })
    }

    /// Formats a string, which takes just its own length.
    ///
    /// ```
    /// let arena = unheap_arenas::Arena::with_capacity(64);
    /// assert_eq!(arena.alloc_fmt(format_args!("wave {}", 7)), "wave 7");
    /// ```
    #[track_caller]
    pub fn alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> &mut str {
        or_panic(self.try_alloc_fmt(arguments), || self.usage())
    }

    /// As [`alloc_fmt`](Self::alloc_fmt), but returns an error. A value that fails to format
    /// is an error too.
    pub fn try_alloc_fmt(&self, arguments: fmt::Arguments<'_>) -> Result<&mut str, AllocError> {
        let mut text =
            GrowingText { arena: self, start: NonNull::dangling(), layout: Layout::new::<()>() };
        if fmt::write(&mut text, arguments).is_err() {
            // SAFETY: the block is the arena's, or is empty.
            unsafe { self.deallocate(text.start, text.layout) };
            return Err(AllocError);
        }
        let mut bytes = NonNull::slice_from_raw_parts(text.start, text.layout.size());
        // SAFETY: the block is a run of whole strings, and lives as long as the borrow of the
        // arena.
        Ok(unsafe { core::str::from_utf8_unchecked_mut(bytes.as_mut()) })
    }
}

struct GrowingText<'a, 'buf, P: Allocator> {
    arena: &'a Arena<'buf, P>,
    start: NonNull<u8>,
    layout: Layout,
}

impl<P: Allocator> fmt::Write for GrowingText<'_, '_, P> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let (longer, at) = self.layout.extend(Layout::for_value(piece)).map_err(|_| fmt::Error)?;
        // SAFETY: the block is the arena's, or is empty, and it grows by the piece's length.
        unsafe {
            self.start = self.arena.resize(self.start, self.layout, longer).ok_or(fmt::Error)?;
            self.start.add(at).as_ptr().copy_from_nonoverlapping(piece.as_ptr(), piece.len());
        }
        self.layout = longer;
        Ok(())
    }
}
