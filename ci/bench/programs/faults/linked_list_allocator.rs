//! `linked_list_allocator` over a fixed heap.

use std::sync::LazyLock;

use linked_list_allocator::LockedHeap;

static HEAP: LazyLock<LockedHeap> = LazyLock::new(LockedHeap::empty);

fn init(start: *mut u8, length: usize) -> bool {
    // SAFETY: the memory is the allocator's alone, for good.
    unsafe { HEAP.lock().init(start, length) };
    true
}

unheap_backends::export_plugin!(HEAP, init = init);
