//! `rlsf` over a fixed heap, behind a lock.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

type Lists = rlsf::Tlsf<'static, u32, u32, 28, 32>;

struct Locked(Mutex<Lists>);

static HEAP: Locked = Locked(Mutex::new(Lists::INIT));

impl Locked {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: `rlsf`'s promise, which is what is being checked.
unsafe impl GlobalAlloc for Locked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.lists().allocate(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.lists().deallocate(NonNull::new_unchecked(block), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        let moved = unsafe {
            let layout = Layout::from_size_align_unchecked(size, layout.align());
            self.lists().reallocate(NonNull::new_unchecked(block), layout)
        };
        moved.map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}

fn init(start: *mut u8, length: usize) -> bool {
    // SAFETY: the memory is the allocator's alone, for good.
    let add = |memory| unsafe { HEAP.lists().insert_free_block_ptr(memory) };
    NonNull::new(ptr::slice_from_raw_parts_mut(start, length)).and_then(add).is_some()
}

unheap_backends::export_plugin!(HEAP, init = init);
