//! A cursor that moves up through a range of memory.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::{self, NonNull};

use crate::asan;

/// It points at the last byte in use and not past it, since aligning is then a single `or`, which
/// cannot overflow. Its layout is public: see [`Arena`](crate::Arena#layout).
#[repr(C)]
pub(crate) struct BumpCursor {
    last: Cell<*mut u8>,
    /// The address of the range's last byte.
    limit: Cell<usize>,
}

/// Reads a word by a plain load of its own. If the compiler folds the load into arithmetic, or
/// pairs it with its neighbour's, it waits for the last store to that word, which can triple a
/// call's time.
#[inline]
pub(crate) fn load<T: Copy>(cell: &Cell<T>) -> T {
    // SAFETY: it is the cell's own pointer.
    unsafe { cell.as_ptr().read_volatile() }
}

impl Clone for BumpCursor {
    #[inline]
    fn clone(&self) -> Self {
        Self { last: Cell::new(load(&self.last)), limit: Cell::new(load(&self.limit)) }
    }
}

impl BumpCursor {
    /// A range in which every block of a byte or more fails.
    pub(crate) const fn empty() -> Self {
        Self { last: Cell::new(ptr::null_mut()), limit: Cell::new(0) }
    }

    #[inline]
    pub(crate) fn new(range: NonNull<[u8]>) -> Self {
        let last = range.as_ptr().cast::<u8>().wrapping_sub(1);
        Self { last: Cell::new(last), limit: Cell::new(last.addr() + range.len()) }
    }

    #[inline]
    pub(crate) fn last_address(&self) -> usize {
        self.last.get().addr()
    }

    /// The address of the first free byte.
    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.last.get().addr() + 1
    }

    #[inline]
    pub(crate) fn alloc(&self, layout: Layout) -> Option<NonNull<u8>> {
        let last = load(&self.last);
        self.claim(last.map_addr(|last| last | (layout.align() - 1)), layout.size())
    }

    #[inline]
    pub(crate) fn is_last(&self, block: NonNull<u8>, size: usize) -> bool {
        block.addr().get() + size == self.position()
    }

    /// Resizes the last block where it lies, if there is room.
    #[inline]
    pub(crate) fn resize_last(
        &self,
        block: NonNull<u8>,
        old_size: usize,
        new_size: usize,
    ) -> Option<NonNull<u8>> {
        // The block's own pointer may reach only its old bytes.
        let block = self.claim(self.last.get().with_addr(block.addr().get() - 1), new_size)?;
        asan::resize(block.as_ptr(), old_size, new_size);
        Some(block)
    }

    /// Moves back to a place in the range, and ends the blocks from there on.
    #[inline]
    pub(crate) fn rewind(&self, to: NonNull<u8>) {
        asan::poison(to.as_ptr(), self.position() - to.addr().get());
        self.last.set(self.last.get().with_addr(to.addr().get() - 1));
    }

    /// Passes over some bytes, if there are so many.
    pub(crate) fn skip(&self, length: usize) {
        self.claim(self.last.get().wrapping_add(length), 0);
    }

    /// Takes the bytes that follow `before`.
    #[inline]
    fn claim(&self, before: *mut u8, size: usize) -> Option<NonNull<u8>> {
        // Padding can pass the limit, but by less than an alignment, so the sign is right.
        if (self.limit.get().wrapping_sub(before.addr()) as isize) < size as isize {
            return None;
        }
        self.last.set(before.wrapping_add(size));
        asan::unpoison(before.wrapping_add(1), size);
        // SAFETY: `before` is at most the limit, and no range holds the highest address.
        Some(unsafe { NonNull::new_unchecked(before.wrapping_add(1)) })
    }

    /// Becomes a copy of another cursor.
    #[inline]
    pub(crate) fn set(&self, other: &Self) {
        self.last.set(load(&other.last));
        self.limit.set(load(&other.limit));
    }

    /// Gives up the rest of the range.
    #[inline]
    pub(crate) fn close(&self) {
        self.limit.set(self.last.get().addr());
    }

    /// Takes back the rest of the range from a cursor in the same one, and ends the blocks between.
    #[inline]
    pub(crate) fn reopen(&self, other: &Self) {
        self.limit.set(other.limit.get());
        let length = other.position().saturating_sub(self.position());
        asan::poison(self.last.get().wrapping_add(1), length);
    }

    /// As [`reopen`](Self::reopen), from a cursor that has used all of the range.
    pub(crate) fn reopen_to_end(&self, range: NonNull<[u8]>) {
        let end = Self::new(range);
        end.last.set(end.last.get().wrapping_add(range.len()));
        self.reopen(&end);
    }
}
