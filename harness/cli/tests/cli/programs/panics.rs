//! A plug-in that panics, with a lock held, when the system refuses memory. With `--cfg global` it
//! is its own global allocator, so that whatever the panic allocates waits for that lock.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;

struct Locked(Mutex<()>);

// SAFETY: every block is `System`'s.
unsafe impl GlobalAlloc for Locked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _guard = self.0.lock();
        if layout.size() > 1 << 20 {
            return std::ptr::null_mut();
        }
        // SAFETY: the size is not 0.
        let block = unsafe { System.alloc(layout) };
        assert!(!block.is_null(), "no memory");
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `System` made the block with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[cfg_attr(global, global_allocator)]
static ALLOCATOR: Locked = Locked(Mutex::new(()));

#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_plugin_alloc(size: usize, align: usize) -> *mut u8 {
    // SAFETY: the ABI's contract is `GlobalAlloc`'s.
    unsafe { ALLOCATOR.alloc(Layout::from_size_align_unchecked(size, align)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_plugin_free(block: *mut u8, size: usize, align: usize) {
    // SAFETY: the ABI's contract is `GlobalAlloc`'s.
    unsafe { ALLOCATOR.dealloc(block, Layout::from_size_align_unchecked(size, align)) }
}
