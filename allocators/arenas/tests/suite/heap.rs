use std::sync::mpsc;
use std::thread;

use unheap_arenas::collections::{Box, Vec as VecIn};
use unheap_arenas::{Allocator, Global, GlobalHeap, Heap};

use crate::{KIB, MIB, block, layout, region};

fn fill<A: Allocator + Copy>(size: usize, heap: A) -> Vec<VecIn<u8, A>> {
    std::iter::from_fn(|| block(size, heap)).collect()
}

#[test]
fn a_fixed_heap_delivers_nearly_all_its_region_at_one_size_after_another() {
    let mut region = region(2 * MIB);
    let heap = Heap::fixed(&mut region);
    let thread = heap.thread();
    for size in [16, 48, 400, 1024, 4096, 5120, 64 * KIB, 16, 1900 * KIB] {
        let delivered = fill(size, &thread).len() * size;
        assert!(delivered >= 2 * MIB / 10 * 9, "{delivered} bytes in blocks of {size}");
    }
}

#[test]
fn a_fixed_heap_refuses_only_when_no_hole_is_long_enough() {
    for (size, align) in [(8, 8), (16, 8), (1, 1024), (600, 2048)] {
        let mut region = region(MIB);
        let heap = Heap::fixed(&mut region);
        while heap.allocate(layout(size, align)).is_ok() {}
        while heap.allocate(layout(8, 8)).is_ok() {}
        assert!(heap.usage().largest_hole < KIB, "{heap:?}");
    }
}

#[test]
fn holes_between_survivors_serve_small_blocks() {
    let mut region = region(MIB);
    let heap = Heap::fixed(&mut region);
    let mut survivors = fill(8 * KIB, &heap);
    let mut keep = [true, false].into_iter().cycle();
    survivors.retain(|_| keep.next().unwrap());
    let usage = heap.usage();
    assert!(usage.largest_hole <= 16 * KIB && block(17 * KIB, &heap).is_none());
    assert!(fill(400, &heap).len() * 400 >= usage.free * 3 / 4);
}

#[test]
fn a_large_block_grows_and_shrinks_where_it_lies() {
    let heap = Heap::new();
    let mut texture = block(MIB, &heap).unwrap();
    let start = texture.as_ptr();
    texture.reserve_exact(9 * MIB);
    assert_eq!((texture.as_ptr(), heap.usage().used), (start, 9 * MIB));
    texture.shrink_to(2 * MIB);
    assert_eq!((texture.as_ptr(), heap.usage().used), (start, 2 * MIB));
}

#[test]
fn an_over_aligned_buffer_reuses_its_hole_between_survivors() {
    for (size, align) in [(4 * MIB, 256), (4 * MIB, 2 * MIB), (4096, 4096), (100, 64 * KIB)] {
        let (heap, layout) = (Heap::new(), layout(size, align));
        let mut places = std::collections::BTreeSet::new();
        let cycle = |_| {
            let buffer = heap.allocate(layout).unwrap().cast();
            let survivor = block(40, &heap);
            places.insert(buffer);
            // SAFETY: the block is live.
            unsafe { heap.deallocate(buffer, layout) };
            survivor
        };
        let _survivors: Vec<_> = (0..300).map(cycle).collect();
        assert!(places.len() <= 8, "{size} bytes at {align} took {} places", places.len());
    }
}

#[test]
fn a_threads_cache_is_bounded_and_goes_back_when_it_ends() {
    static HEAP: Heap = Heap::new();
    let thread = HEAP.thread();
    for size in (8..40_000).step_by(56).cycle().take(3000) {
        drop([(); 12].map(|()| block(size, &thread)));
    }
    assert!((64 * KIB..MIB).contains(&HEAP.usage().used), "{HEAP:?}");
    drop(thread);
    assert_eq!(HEAP.usage().used, 0);

    // This thread's cache serves the program's own heap, so a second global heap goes without.
    drop(block(8, GlobalHeap::new(&HEAP)));
    assert_eq!(HEAP.usage().used, 0);
}

#[test]
fn blocks_pass_between_threads_that_run_at_once() {
    let heap = Heap::new();
    thread::scope(|threads| {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..4).map(|_| mpsc::sync_channel(64)).unzip();
        for (index, receiver) in receivers.into_iter().enumerate() {
            let (heap, sender) = (&heap, senders[(index + 1) % 4].clone());
            threads.spawn(move || {
                let own = heap.thread();
                for round in 0..20_000usize {
                    let mut message = VecIn::with_capacity_in(1 + round * 37 % 700, &own);
                    message.resize(message.capacity(), round);
                    let (start, length, capacity) = message.into_raw_parts();
                    // SAFETY: any of a heap's handles may free its blocks.
                    let sent = unsafe { VecIn::from_raw_parts_in(start, length, capacity, heap) };
                    sender.send(sent).unwrap();
                    let (start, length, capacity) = receiver.recv().unwrap().into_raw_parts();
                    // SAFETY: the parts are a live vector's, and `own` is a handle to its heap.
                    let message =
                        unsafe { VecIn::from_raw_parts_in(start, length, capacity, &own) };
                    assert!(message.iter().all(|&value| value == round));
                }
            });
        }
    });
    assert_eq!(heap.usage().used, 0);
}

#[test]
fn a_fixed_heap_that_spills_knows_the_region_it_needed() {
    let run = |length| {
        let mut region = region(length);
        let heap = Heap::fixed(&mut region).spill_to(Global);
        drop((0..20).map(|_| Box::new_in([0u8; 8 * KIB], &heap)).collect::<Vec<_>>());
        heap.usage()
    };
    let usage = run(100 * KIB);
    assert_eq!((usage.spills, usage.used, usage.capacity), (9, 0, 100 * KIB));
    assert_eq!((run(usage.needed).spills, run(usage.needed - 1).spills), (0, 1));
}
