//! An allocator called as a C or C++ game calls it.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_void;

/// Up to this alignment a C program calls plain `malloc`.
const MALLOC_ALIGN: usize = 16;

/// One allocator's C functions, each with the contract of the C library's.
///
/// # Safety
/// They must keep that contract, and `aligned_alloc` must take any size.
pub(crate) unsafe trait MallocFamily {
    fn malloc(&self, size: usize) -> *mut c_void;
    fn calloc(&self, size: usize) -> *mut c_void;
    /// The alignment is over 16.
    fn aligned_alloc(&self, layout: Layout) -> *mut c_void;

    /// # Safety
    /// The block must be live and this allocator's, and the size must not be 0.
    unsafe fn realloc(&self, block: *mut c_void, size: usize) -> *mut c_void;

    /// # Safety
    /// The block must be live and this allocator's.
    unsafe fn free(&self, block: *mut c_void);
}

/// Writes a [`MallocFamily`] as calls to these functions.
macro_rules! malloc_family {
    ($type:ty: $malloc:path, $calloc:path, $posix_memalign:path, $realloc:path, $free:path) => {
        // SAFETY: each call goes to the C function that it is named for.
        unsafe impl $crate::malloc::MallocFamily for $type {
            #[inline]
            fn malloc(&self, size: usize) -> *mut std::ffi::c_void {
                // SAFETY: it takes any size.
                unsafe { $malloc(size) }
            }

            #[inline]
            fn calloc(&self, size: usize) -> *mut std::ffi::c_void {
                // SAFETY: it takes any size.
                unsafe { $calloc(1, size) }
            }

            #[inline]
            fn aligned_alloc(&self, layout: std::alloc::Layout) -> *mut std::ffi::c_void {
                let mut block = std::ptr::null_mut();
                // SAFETY: `block` is writable.
                match unsafe { $posix_memalign(&raw mut block, layout.align(), layout.size()) } {
                    0 => block,
                    _ => std::ptr::null_mut(),
                }
            }

            #[inline]
            unsafe fn realloc(
                &self,
                block: *mut std::ffi::c_void,
                size: usize,
            ) -> *mut std::ffi::c_void {
                // SAFETY: the block is live and this allocator's, and the size is not 0.
                unsafe { $realloc(block, size) }
            }

            #[inline]
            unsafe fn free(&self, block: *mut std::ffi::c_void) {
                // SAFETY: the block is live and this allocator's.
                unsafe { $free(block) }
            }
        }
    };
}
pub(crate) use malloc_family;

/// Tells its allocator no more than a C program would: no size at a free, no old size at a realloc,
/// and no alignment up to 16.
pub(crate) struct AsMalloc<F>(pub(crate) F);

/// A `malloc` aligns a small block only as far as its size.
#[inline]
fn plain_size(size: usize, align: usize) -> usize {
    size.max(align)
}

// SAFETY: each call goes to the C function that meets its size and alignment.
unsafe impl<F: MallocFamily> GlobalAlloc for AsMalloc<F> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align() {
            align @ ..=MALLOC_ALIGN => self.0.malloc(plain_size(layout.size(), align)).cast(),
            _ => self.0.aligned_alloc(layout).cast(),
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= MALLOC_ALIGN {
            return self.0.calloc(plain_size(layout.size(), layout.align())).cast();
        }
        let block = self.0.aligned_alloc(layout).cast::<u8>();
        if !block.is_null() {
            // SAFETY: a new block holds its size.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live and this `malloc`'s, and the new size suits the alignment.
        unsafe {
            if layout.align() <= MALLOC_ALIGN {
                return self.0.realloc(block.cast(), plain_size(size, layout.align())).cast();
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
        unsafe { self.0.free(block.cast()) }
    }
}
