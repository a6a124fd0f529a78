//! What the heap promises beyond an allocator's contract, which the back ends' suite checks.
#![cfg(test)]

use std::alloc::Layout;
use std::num::NonZeroU16;
use std::ptr::NonNull;
use std::sync::mpsc;

use unheap_arenas::{Heap, Lifetime};

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 8).unwrap()
}

fn frames(count: u16) -> Lifetime {
    Lifetime::Frames(NonZeroU16::new(count).unwrap())
}

/// The distance between the lowest and the highest of some blocks.
fn span(blocks: &[NonNull<u8>]) -> usize {
    blocks.iter().max().unwrap().addr().get() - blocks.iter().min().unwrap().addr().get()
}

#[test]
fn frame_memory_is_reused_without_frees() {
    let heap = Heap::new().unwrap();
    let mut thread = heap.thread();
    let mut blocks = Vec::new();
    for _ in 0..500 {
        blocks.extend((0..100).map(|_| thread.alloc(layout(1000), frames(3)).unwrap()));
        heap.end_frame();
    }
    assert!(span(&blocks) < 1 << 20);
}

#[test]
fn scopes_rewind_however_deep_and_large() {
    let heap = Heap::new().unwrap();
    let mut thread = heap.thread();
    let mut blocks = Vec::new();
    for _ in 0..200 {
        for _ in 0..50 {
            thread.begin_scope();
            blocks.push(thread.alloc(layout(20_000), Lifetime::Scope).unwrap());
        }
        (0..50).for_each(|_| thread.end_scope());
    }
    assert!(span(&blocks) < 2 << 20);
}

#[test]
fn an_arenas_last_block_grows_where_it_lies() {
    let heap = Heap::new().unwrap();
    let mut thread = heap.thread();
    thread.begin_scope();
    for lifetime in [Lifetime::Scope, frames(2)] {
        let block = thread.alloc(layout(16), lifetime).unwrap();
        // SAFETY: the block is live, and is described as it was made.
        let grown =
            unsafe { thread.realloc(block, (layout(16), lifetime), (layout(4096), lifetime)) };
        assert_eq!(grown, Some(block));
    }
}

#[test]
fn memory_freed_by_one_size_serves_another() {
    let heap = Heap::new().unwrap();
    let mut thread = heap.thread();
    let mut blocks: Vec<_> =
        (0..200_000).map(|_| thread.alloc(layout(48), Lifetime::Heap).unwrap()).collect();
    let small_span = span(&blocks);
    // SAFETY: each block is live, and is described as it was made.
    blocks.iter().for_each(|&block| unsafe { thread.free(block, layout(48), Lifetime::Heap) });
    blocks.extend((0..100).map(|_| thread.alloc(layout(64 << 10), Lifetime::Heap).unwrap()));
    assert_eq!(span(&blocks), small_span);
}

#[test]
fn an_impossible_request_is_refused_and_harms_nothing() {
    let heap = Heap::new().unwrap();
    let mut thread = heap.thread();
    thread.begin_scope();
    let huge =
        [layout(isize::MAX as usize - 7), layout(1 << 50), layout(8).align_to(1 << 62).unwrap()];
    for lifetime in [Lifetime::Heap, Lifetime::Scope, frames(1)] {
        assert!(huge.iter().all(|&huge| thread.alloc(huge, lifetime).is_none()));
        assert!(thread.alloc(layout(8), lifetime).is_some());
    }
}

#[test]
fn blocks_pass_between_threads_that_run_at_once() {
    let heap = &Heap::new().unwrap();
    let (sender, receiver) = mpsc::sync_channel(1000);
    std::thread::scope(|scope| {
        for sender in [sender.clone(), sender.clone(), sender] {
            scope.spawn(move || {
                let mut thread = heap.thread();
                for size in (8..2000).step_by(8).cycle().take(30_000) {
                    let block = thread.alloc(layout(size), Lifetime::Heap).unwrap();
                    // SAFETY: the block is new, and holds `size` bytes.
                    unsafe { block.write_bytes((size / 8) as u8, size) };
                    sender.send((block.expose_provenance(), size)).unwrap();
                }
            });
        }
        let mut thread = heap.thread();
        for (address, size) in receiver {
            let block = NonNull::<u8>::with_exposed_provenance(address);
            // SAFETY: the block is live, its sender is done with it, and it is described as made.
            unsafe {
                let bytes = std::slice::from_raw_parts(block.as_ptr(), size);
                assert!(bytes.iter().all(|&byte| byte == (size / 8) as u8));
                thread.free(block, layout(size), Lifetime::Heap);
            }
        }
    });
}
