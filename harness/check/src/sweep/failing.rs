//! The allocator through which a sweep sees the work.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};

use super::counter::pass;

/// Wraps a `GlobalAlloc` or an allocator-api2 allocator, and refuses what a sweep tells it to.
/// Outside a sweep it only passes the calls on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failing<A>(pub A);

#[inline]
fn pass_raw(old_size: usize, new_size: usize, call: impl FnOnce() -> *mut u8) -> *mut u8 {
    pass(old_size, new_size, || NonNull::new(call())).map_or(std::ptr::null_mut(), NonNull::as_ptr)
}

// SAFETY: every block is the inner allocator's, and a refusal touches none.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Failing<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_raw(0, layout.size(), || unsafe { self.0.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_raw(0, layout.size(), || unsafe { self.0.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_raw(old.size(), size, || unsafe { self.0.realloc(block, old, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_free(layout, || unsafe { self.0.dealloc(block, layout) });
    }
}

#[inline]
fn pass_free(layout: Layout, free: impl FnOnce()) {
    pass(layout.size(), 0, || {
        free();
        Some(())
    });
}

type Served = Result<NonNull<[u8]>, AllocError>;

/// Hides any spare bytes, with which a block could be freed as larger than it was counted.
#[inline]
fn pass_exact(old_size: usize, new: Layout, call: impl FnOnce() -> Served) -> Served {
    let block = pass(old_size, new.size(), || call().ok()).ok_or(AllocError)?;
    Ok(NonNull::slice_from_raw_parts(block.cast(), new.size()))
}

// SAFETY: every block is the inner allocator's, and a refusal touches none.
unsafe impl<A: Allocator> Allocator for Failing<A> {
    fn allocate(&self, layout: Layout) -> Served {
        pass_exact(0, layout, || self.0.allocate(layout))
    }

    fn allocate_zeroed(&self, layout: Layout) -> Served {
        pass_exact(0, layout, || self.0.allocate_zeroed(layout))
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Served {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_exact(old.size(), new, || unsafe { self.0.grow(block, old, new) })
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Served {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_exact(old.size(), new, || unsafe { self.0.grow_zeroed(block, old, new) })
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Served {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_exact(old.size(), new, || unsafe { self.0.shrink(block, old, new) })
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the inner allocator has the same contract, and gets the same arguments.
        pass_free(layout, || unsafe { self.0.deallocate(block, layout) });
    }
}
