//! A caller may hand a block back by a pointer that reaches only the bytes that it asked for, as
//! one made from a reference does. Miri fails these if an allocator goes further with that pointer.

use std::ptr::NonNull;

use unheap_arenas::{Allocator, Arena, Budgets, Buffer, Global, Pool, Quota, SizeClassPool};

use crate::layout;

/// Fills a block, and returns a pointer that reaches nothing else.
fn narrowed(block: NonNull<[u8]>, fill: u8) -> NonNull<u8> {
    // SAFETY: each caller has just been given the block.
    let bytes = unsafe {
        block.cast::<u8>().write_bytes(fill, block.len());
        &mut *block.as_ptr()
    };
    NonNull::from_mut(bytes).cast()
}

/// Grows a block where it lies. Then frees a small block, and has its place used for a larger one.
fn grow_and_reuse(allocator: impl Allocator, align: usize) {
    let (small, large) = (layout(1, align), layout(16, align));
    // SAFETY: each block is live until it is grown or freed, with the layout that it has.
    unsafe {
        let first = narrowed(allocator.allocate(small).unwrap(), 1);
        let grown = allocator.grow_zeroed(first, small, large).unwrap();
        assert_eq!((grown.cast(), &grown.as_ref()[..2]), (first, &[1, 0][..]));
        let shrunk = allocator.shrink(narrowed(grown, 2), large, small).unwrap();
        allocator.deallocate(narrowed(shrunk, 3), small);

        let reused = allocator.allocate(large).unwrap();
        assert_eq!(reused.cast(), first);
        allocator.deallocate(narrowed(reused, 4), large);
    }
}

#[test]
fn a_pool_uses_its_own_pointer_to_a_slot() {
    let mut buffer = Buffer::<256>::new();
    grow_and_reuse(&Pool::<u128>::new(&mut buffer), 1);
    grow_and_reuse(&Pool::<u128>::new(&mut []).spill_to(Global), 1);
}

#[test]
fn a_size_class_pool_uses_its_own_pointer_to_a_slot() {
    let mut buffer = Buffer::<256>::new();
    for align in [1, 64] {
        grow_and_reuse(&SizeClassPool::new(&mut buffer), align);
        grow_and_reuse(&SizeClassPool::new(&mut []).spill_to(Global), align);
    }
}

#[test]
fn an_arena_uses_its_own_pointer_to_its_last_block() {
    let mut buffer = Buffer::<256>::new();
    grow_and_reuse(&Arena::new(&mut buffer), 1);
    grow_and_reuse(&Arena::new(&mut []).spill_to(Global), 1);
    let budgets = Budgets::new([Quota::new("all", 64)]);
    grow_and_reuse(budgets.get("all").unwrap().over(&Arena::new(&mut buffer)), 1);
}
