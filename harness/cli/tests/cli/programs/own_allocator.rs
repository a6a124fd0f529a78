//! A game whose global allocator carves a static pool.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

static mut POOL: [u8; 1 << 26] = [0; 1 << 26];
static USED: AtomicUsize = AtomicUsize::new(0);

struct Carver;

// SAFETY: each block is a part of the pool that no other has.
unsafe impl GlobalAlloc for Carver {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let offset = USED.fetch_add(layout.size() + layout.align(), Ordering::Relaxed);
        let start = (&raw mut POOL).cast::<u8>().wrapping_add(offset);
        start.wrapping_add(start.align_offset(layout.align()))
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Carver = Carver;

fn main() {
    for _ in 0..3000 {
        black_box(Box::new([1_u8; 701]));
    }
}
