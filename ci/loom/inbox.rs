//! The heap's own `inbox.rs`, on loom's atomics. Each block's content is a cell, so loom also
//! reports a block that is handed out again before its last write can be seen.
#![cfg(test)]

#[path = "../../allocators/arenas/src/heap/inbox.rs"]
mod inbox;

use std::sync::Arc;

use inbox::{Inbox, RemoteFrees};
use loom::cell::UnsafeCell;
use loom::sync::{Mutex, atomic};
use loom::thread;

#[derive(Default)]
struct Slab {
    bits: atomic::AtomicUsize,
    next: atomic::AtomicU32,
    /// How many times each block was freed, and then how many times it was collected.
    blocks: [UnsafeCell<[u32; 2]>; 2],
}

#[derive(Default)]
struct Heap {
    /// Record 0 is never used.
    slabs: [Slab; 3],
    inboxes: [Inbox; 2],
    shard_locks: [Mutex<()>; 2],
}

// SAFETY: loom checks each use of a cell.
unsafe impl Sync for Heap {}

impl Heap {
    fn record(&self, id: u32) -> RemoteFrees<'_> {
        let slab = &self.slabs[id as usize];
        RemoteFrees { bits: &slab.bits, next: &slab.next }
    }

    fn count(&self, id: u32, block: usize, column: usize) -> [u32; 2] {
        // SAFETY: loom checks that nothing else uses the cell.
        self.slabs[id as usize].blocks[block].with_mut(|counts| unsafe {
            (*counts)[column] += 1;
            *counts
        })
    }

    fn free(&self, id: u32, block: usize, shard: usize) {
        self.count(id, block, 0);
        if self.record(id).add(1 << block) {
            self.inboxes[shard].post(id, self.record(id));
        }
    }

    /// Only shard 0 owns slabs, so shard 1 passes them on. Returns how many blocks it got.
    fn collect(&self, shard: usize, most: usize) -> usize {
        let (_lock, mut collected) = (self.shard_locks[shard].lock().unwrap(), 0);
        for id in (0..most).map_while(|_| self.inboxes[shard].take(|id| self.record(id))) {
            if shard == 1 {
                self.inboxes[0].post(id, self.record(id));
                continue;
            }
            let bits = self.record(id).take();
            assert_ne!(bits, 0, "a record was posted twice");
            for block in (0..2).filter(|block| bits >> block & 1 == 1) {
                assert_eq!(self.count(id, block, 1), [1, 1]);
                collected += 1;
            }
        }
        collected
    }
}

/// Runs each job on a thread, and asserts that so many blocks are collected, by them or afterwards.
fn assert_collects(blocks: usize, jobs: [fn(&Heap) -> usize; 3]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let heap = Arc::new(Heap::default());
        let threads = [jobs[1], jobs[2]].map(|job| {
            let heap = Arc::clone(&heap);
            thread::spawn(move || job(&heap))
        });
        let early =
            jobs[0](&heap) + threads.map(|thread| thread.join().unwrap()).iter().sum::<usize>();
        assert_eq!(early + heap.collect(1, 9) + heap.collect(0, 9), blocks);
    });
}

fn free_each(heap: &Heap, blocks: &[(u32, usize)], shard: usize) -> usize {
    blocks.iter().for_each(|&(id, block)| heap.free(id, block, shard));
    0
}

#[test]
fn two_threads_free_into_the_same_slabs_while_the_owner_collects() {
    assert_collects(
        4,
        [
            |heap| heap.collect(0, 2),
            |heap| free_each(heap, &[(1, 0), (2, 0)], 0),
            |heap| free_each(heap, &[(2, 1), (1, 1)], 0),
        ],
    );
}

#[test]
fn a_record_is_posted_again_while_two_threads_take_turns_to_collect() {
    assert_collects(
        3,
        [
            |heap| heap.collect(0, 2),
            |heap| heap.collect(0, 1),
            |heap| free_each(heap, &[(1, 0), (2, 0), (1, 1)], 0),
        ],
    );
}

#[test]
fn a_slabs_old_owner_passes_it_on() {
    assert_collects(
        2,
        [
            |heap| heap.collect(1, 1) + heap.collect(0, 1),
            |heap| free_each(heap, &[(1, 0)], 1),
            |heap| free_each(heap, &[(1, 1)], 0),
        ],
    );
}
