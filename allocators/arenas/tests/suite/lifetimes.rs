//! Blocks with a declared lifetime.

use std::num::NonZeroU16;
use std::ptr::NonNull;

use unheap_arenas::{Heap, Lifetime};

use crate::{KIB, MIB, block, layout, region};

fn frames(count: u16) -> Lifetime {
    Lifetime::Frames(NonZeroU16::new(count).unwrap())
}

#[test]
fn frame_blocks_outlive_their_thread_and_go_without_frees() {
    let heap = Heap::new();
    let mut made: Vec<Vec<NonNull<u32>>> = Vec::new();
    for frame in 0..40 {
        let mut thread = heap.thread();
        let mut make = |_| thread.alloc(layout(1000, 4), frames(3)).unwrap().cast();
        made.push((0..200).map(&mut make).collect());
        drop(thread);
        // SAFETY: blocks of this frame and the two before it are live.
        unsafe {
            made[frame].iter().for_each(|block| block.write(frame as u32));
            for (earlier, blocks) in made.iter().enumerate().rev().take(3) {
                assert!(blocks.iter().all(|block| block.read() == earlier as u32));
            }
        }
        heap.end_frame();
    }
    assert!(heap.usage().peak < MIB);
    (0..2).for_each(|_| heap.end_frame());
    assert_eq!(heap.usage().used, 0);
}

#[test]
fn scopes_rewind_however_deep_and_large() {
    let heap = Heap::new();
    let mut thread = heap.thread();
    thread.end_scope();
    for _ in 0..3 {
        for depth in 0..100 {
            thread.begin_scope();
            thread.alloc(layout(1 + depth * 3 * KIB, 64), Lifetime::Scope).unwrap();
        }
        (0..100).for_each(|_| thread.end_scope());
        assert_eq!(heap.usage().used, 32 * KIB);
    }
}

#[test]
fn an_arenas_last_block_grows_where_it_lies() {
    let heap = Heap::new();
    let mut thread = heap.thread();
    for lifetime in [Lifetime::Scope, frames(2)] {
        let (small, large) = ((layout(24, 8), lifetime), (layout(2400, 8), lifetime));
        let first = thread.alloc(small.0, lifetime).unwrap();
        let last = thread.alloc(small.0, lifetime).unwrap();
        // SAFETY: both blocks are live, with the small layout.
        unsafe {
            assert_eq!(thread.realloc(last, small, large), Some(last));
            assert_ne!(thread.realloc(first, small, large).unwrap(), first);
        }
    }
}

#[test]
fn a_scopes_vector_moves_only_once_among_small_blocks() {
    let heap = Heap::new();
    let mut thread = heap.thread();
    let request = |size| (layout(size, 8), Lifetime::Scope);
    thread.begin_scope();
    let mut vector = thread.alloc(layout(16, 8), Lifetime::Scope).unwrap();
    let mut moves = 0;
    for size in (4..15).map(|log2| 1 << log2) {
        thread.alloc(layout(40, 8), Lifetime::Scope).unwrap();
        // SAFETY: the vector is live, with that size.
        let grown = unsafe { thread.realloc(vector, request(size), request(2 * size)) }.unwrap();
        moves += usize::from(std::mem::replace(&mut vector, grown) != grown);
    }
    assert_eq!(moves, 1);
}

#[test]
#[cfg_attr(miri, ignore = "too long")]
fn a_large_block_that_grows_in_steps_takes_linear_room() {
    for lifetime in [Lifetime::Scope, frames(1)] {
        let heap = Heap::new();
        let mut thread = heap.thread();
        let request = |pages: usize| (layout(pages * 4 * KIB, 8), lifetime);
        let first = thread.alloc(request(1).0, lifetime);
        // SAFETY: the block is live, with its last size.
        let grow =
            |block, pages| unsafe { thread.realloc(block, request(pages), request(pages + 1)) };
        assert!((1..512).try_fold(first.unwrap(), grow).is_some());
        assert!(heap.usage().peak < 10 * MIB, "{heap:?}");
    }
}

#[test]
fn arenas_get_nearly_all_of_a_small_heap_and_keep_little() {
    let mut region = region(256 * KIB);
    let heap = Heap::fixed(&mut region);
    let mut thread = heap.thread();
    (1..400).for_each(|size| drop([(); 4].map(|()| block(size, &thread))));
    thread.begin_scope();
    let [vector, _] = [(); 2].map(|()| thread.alloc(layout(8, 8), Lifetime::Scope).unwrap());
    let request = |size| (layout(size, 8), Lifetime::Scope);
    // SAFETY: the block is live.
    let grown = unsafe { thread.realloc(vector, request(8), request(64)) };
    assert_ne!(grown.unwrap(), vector, "it must move, to use the arena for growing blocks");
    let nodes = std::iter::from_fn(|| thread.alloc(layout(KIB, 8), Lifetime::Scope)).count();
    thread.end_scope();
    assert!(nodes > 200 && heap.usage().used <= 256 * KIB / 20, "{nodes} nodes, {heap:?}");
}

#[test]
#[cfg_attr(miri, ignore = "Miri stops at a request that it cannot serve")]
fn an_impossible_request_is_refused_and_harms_nothing() {
    let heap = Heap::new();
    let mut thread = heap.thread();
    for lifetime in [Lifetime::Heap, Lifetime::Scope, frames(1), frames(100)] {
        for impossible in [layout(isize::MAX as usize, 1), layout(1 << 50, 8), layout(8, 1 << 60)] {
            assert_eq!(thread.alloc(impossible, lifetime), None);
            assert!(thread.alloc(layout(8, 8), lifetime).is_some());
            assert!(thread.alloc(layout(0, 64), lifetime).is_some());
        }
    }
}
