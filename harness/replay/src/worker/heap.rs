//! Keeps the worker's own allocations out of the heap under test, from its first instruction.
//!
//! A few bytes matter: glibc's footprint on over-aligned blocks more than doubles with where its
//! heap happens to end, so a figure would depend on the length of a path.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::os::mapping::Mapping;

/// Blocks of up to 128 GiB, in few lists, since these are the only part that is in a footprint.
type Lists = rlsf::Tlsf<'static, u32, u8, 32, 4>;

/// The system's allocator in the parent, and TLSF over shared memory in a worker.
struct WorkerHeap {
    is_in_worker: AtomicBool,
    lists: Mutex<Lists>,
}

#[global_allocator]
static HEAP: WorkerHeap =
    WorkerHeap { is_in_worker: AtomicBool::new(false), lists: Mutex::new(Lists::new()) };

/// Must be called before the process has allocated.
pub(super) fn take_over(length: usize) -> io::Result<()> {
    let mapping = Mapping::sparse(length)?;
    let memory = NonNull::slice_from_raw_parts(mapping.start(), length);
    std::mem::forget(mapping);
    // SAFETY: the memory is new, and is never unmapped.
    unsafe { HEAP.lists().insert_free_block_ptr(memory) };
    HEAP.is_in_worker.store(true, Relaxed);
    Ok(())
}

impl WorkerHeap {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: all of a process's blocks are `System`'s, or all are from the lists.
unsafe impl GlobalAlloc for WorkerHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.is_in_worker.load(Relaxed) {
            return self.lists().allocate(layout).map_or(ptr::null_mut(), NonNull::as_ptr);
        }
        // SAFETY: `System` has the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is live, and this process's one allocator made it.
        unsafe {
            if self.is_in_worker.load(Relaxed) {
                return self.lists().deallocate(NonNull::new_unchecked(block), layout.align());
            }
            System.dealloc(block, layout);
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `GlobalAlloc` requires a live block, and a size that makes a valid layout.
        unsafe {
            if self.is_in_worker.load(Relaxed) {
                let layout = Layout::from_size_align_unchecked(size, layout.align());
                let moved = self.lists().reallocate(NonNull::new_unchecked(block), layout);
                return moved.map_or(ptr::null_mut(), NonNull::as_ptr);
            }
            System.realloc(block, layout, size)
        }
    }
}
