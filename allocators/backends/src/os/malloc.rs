//! Whichever `malloc` the process has, called as a C program calls it.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};

/// Up to this alignment a C program calls plain `malloc`.
const MALLOC_ALIGN: usize = 16;

/// Unlike [`std::alloc::System`], it calls `malloc` even for a block smaller than its alignment.
pub(crate) struct Malloc;

/// A `malloc` aligns a small block only as far as its size.
fn plain_size(size: usize, align: usize) -> usize {
    size.max(align)
}

// SAFETY: each call goes to the C function that meets its size and alignment.
unsafe impl GlobalAlloc for Malloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut block = ptr::null_mut();
        // SAFETY: an alignment above 16 is a multiple of a pointer's size.
        unsafe {
            if layout.align() <= MALLOC_ALIGN {
                block = libc::malloc(plain_size(layout.size(), layout.align()));
            } else if libc::posix_memalign(&raw mut block, layout.align(), layout.size()) != 0 {
                block = ptr::null_mut();
            }
        }
        block.cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not 0, and a new block holds its size.
        unsafe {
            if layout.align() <= MALLOC_ALIGN {
                return libc::calloc(1, plain_size(layout.size(), layout.align())).cast();
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live and this `malloc`'s, and the new size suits the alignment.
        unsafe {
            if layout.align() <= MALLOC_ALIGN {
                return libc::realloc(block.cast(), plain_size(size, layout.align())).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block is live and this `malloc`'s.
        unsafe { libc::free(block.cast()) }
    }
}

/// # Safety
/// The block must be live, and from the library that provides `malloc_usable_size`.
pub(crate) unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: the library is asked about a live block of its own.
    unsafe { libc::malloc_usable_size(block.as_ptr().cast()) }
}

/// Gives free memory back to the system.
pub(crate) fn trim() {
    // SAFETY: trimming releases only free memory.
    unsafe { libc::malloc_trim(0) };
}
