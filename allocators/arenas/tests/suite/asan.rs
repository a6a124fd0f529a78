//! Free memory is poisoned. That live memory is not, the other tests show by using it.

use std::num::NonZeroU16;
use std::ptr::NonNull;

use unheap_arenas::{Allocator, Arena, Buffer, FrameRing, Heap, Lifetime, Pool, SizeClassPool};

use crate::{KIB, MIB, block, layout, region};

unsafe extern "C" {
    safe fn __asan_address_is_poisoned(address: *const u8) -> i32;
    safe fn __asan_unpoison_memory_region(start: *const u8, length: usize);
}

pub(crate) fn unpoison(range: NonNull<[u8]>) {
    __asan_unpoison_memory_region(range.as_ptr().cast(), range.len());
}

fn is_poisoned<T>(address: *const T) -> bool {
    __asan_address_is_poisoned(address.cast()) != 0
}

#[test]
fn a_freed_block_and_the_bytes_past_a_live_one_are_poisoned() {
    fn check(allocator: impl Allocator + Copy, size: usize) {
        let live = block(size, allocator).unwrap();
        let (first, last) = (live.as_ptr(), live.as_ptr().wrapping_add(size - 1));
        assert!(!is_poisoned(first) && !is_poisoned(last) && is_poisoned(last.wrapping_add(1)));
        drop(live);
        assert!(is_poisoned(first) && is_poisoned(last));
    }
    check(&Pool::<[u8; 40]>::with_capacity(2), 40);
    for size in [20, 5 * KIB + 4, MIB + 4] {
        check(&Arena::with_capacity(2 * MIB), size);
        check(&Arena::new(&mut []).spill_to(&Heap::new()), size);
        check(&SizeClassPool::with_capacity(2 * MIB), size);
        check(&Heap::fixed(&mut region(2 * MIB)), size);
        check(&Heap::new().thread(), size);
    }
}

#[test]
fn what_a_scope_or_a_frame_held_is_poisoned() {
    let mut buffer = Buffer::<64>::new();
    let mut arena = Arena::new(&mut buffer);
    let outer = &raw const *arena.alloc(1u64);
    assert!(is_poisoned(arena.scope(|scope| &raw const *scope.alloc(2u64))) && !is_poisoned(outer));
    arena.reset();
    assert!(is_poisoned(outer));
    drop(arena);
    assert!(!is_poisoned(outer), "the buffer is its owner's again");

    let mut ring = FrameRing::<2>::with_capacity(64);
    let kept = &raw const *ring.arena().alloc(3u64);
    assert_eq!([(); 2].map(|()| (ring.end_frame(), is_poisoned(kept)).1), [false, true]);

    let heap = Heap::new();
    let mut thread = heap.thread();
    thread.begin_scope();
    let lifetimes = [Lifetime::Scope, Lifetime::Frames(NonZeroU16::MIN)];
    let blocks = lifetimes.map(|lifetime| thread.alloc(layout(8, 8), lifetime).unwrap().as_ptr());
    thread.end_scope();
    heap.end_frame();
    assert!(blocks.into_iter().all(|block| is_poisoned(block)));
}
