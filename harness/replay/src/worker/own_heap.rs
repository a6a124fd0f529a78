//! Keeps the worker's own allocations out of the heap under test, from its first instruction.
//!
//! A few bytes matter: glibc's footprint on over-aligned blocks more than doubles with where its
//! heap happens to end, so a figure would depend on the length of a path.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::os::mapping::Mapping;

/// Enough to start up, and to word an error. Nothing is ever freed.
const LENGTH: usize = 4 << 20;

/// The system's allocator in the parent, and a bump allocator in a worker.
struct OwnHeap {
    start: AtomicPtr<u8>,
    used: AtomicUsize,
}

#[global_allocator]
static HEAP: OwnHeap =
    OwnHeap { start: AtomicPtr::new(ptr::null_mut()), used: AtomicUsize::new(0) };

/// Must be called while the process has one thread.
pub(super) fn take_over() -> io::Result<()> {
    let mapping = Mapping::sparse(LENGTH)?;
    HEAP.start.store(mapping.start().as_ptr(), Relaxed);
    std::mem::forget(mapping);
    Ok(())
}

// SAFETY: a worker's blocks are aligned, apart, and never reused. The parent's are all `System`'s.
unsafe impl GlobalAlloc for OwnHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = self.start.load(Relaxed);
        if start.is_null() {
            // SAFETY: the caller's promise.
            return unsafe { System.alloc(layout) };
        }
        let padded = layout.size() + layout.align() - 1;
        let reserve = |used: usize| used.checked_add(padded).filter(|&end| end <= LENGTH);
        self.used.fetch_update(Relaxed, Relaxed, reserve).map_or(ptr::null_mut(), |offset| {
            start.map_addr(|start| (start + offset).next_multiple_of(layout.align()))
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.start.load(Relaxed).is_null() {
            // SAFETY: the caller's promise.
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise makes the block live and the new layout valid.
        unsafe {
            if self.start.load(Relaxed).is_null() {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}
