//! What needs a program of its own: one with no guard installed, and with no other test's blocks.
#![cfg(test)]

use std::hint::black_box;

use unheap_arenas::guard::{self, FrameAllowance, GuardError};
use unheap_arenas::{Buffer, GlobalHeap, Heap};

static mut REGION: Buffer<{ 32 << 20 }> = Buffer::new();
// SAFETY: nothing else names the region.
static HEAP: Heap = Heap::fixed(unsafe { (&raw mut REGION).as_mut().unwrap().as_mut_slice() });
#[global_allocator]
static GLOBAL: GlobalHeap = GlobalHeap::new(&HEAP);

#[test]
fn threads_leave_nothing_in_a_fixed_global_heap() {
    let work = || {
        let names: Vec<_> = (0..2000).map(|length| black_box("x".repeat(length))).collect();
        assert!(Vec::<u8>::new().try_reserve(32 << 20).is_err());
        names.len()
    };
    let before = HEAP.usage().used;
    (0..100).for_each(|_| assert_eq!(std::thread::spawn(work).join().unwrap(), 2000));
    assert!(HEAP.usage().used < before + (128 << 10), "{HEAP:?}");
}

#[test]
fn a_guard_that_cannot_see_fails() {
    assert_eq!(guard::try_no_alloc(|| ()), Err(GuardError::NotInstalled));
    assert_eq!(guard::try_count(|| ()), Err(GuardError::NotInstalled));
    assert_eq!(FrameAllowance::new(1, 1).try_end_frame(), Err(GuardError::NotInstalled));
}
