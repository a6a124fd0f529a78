//! Busy threads. Most tests take turns among many handles on one thread, so their counts are exact.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::num::NonZeroU16;
use std::ptr::NonNull;
use std::sync::mpsc;
use std::thread;

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use unheap_arenas::{AllocError, Allocator, Heap, Lifetime, ThreadHeap};

use crate::conformance::{Tester, any_steps};
use crate::{KIB, MIB, cases, layout};

/// A fixed heap has no clock, whose upkeep would add to the counts.
fn unwritten_region(length: usize) -> Box<[MaybeUninit<u8>]> {
    Box::new_uninit_slice(length)
}

/// A handle that has a shard of its own.
pub(crate) fn busy_thread<'a>(heap: &'a Heap<'a>) -> ThreadHeap<'a> {
    let thread = heap.thread();
    (0..300).for_each(|_| free_all(&thread, thread.malloc(33 * KIB)));
    thread
}

pub(crate) fn make(
    thread: &ThreadHeap<'_>,
    sizes: impl IntoIterator<Item = usize>,
) -> Vec<NonNull<u8>> {
    sizes.into_iter().map(|size| thread.malloc(size).unwrap()).collect()
}

pub(crate) fn free_all(thread: &ThreadHeap<'_>, blocks: impl IntoIterator<Item = NonNull<u8>>) {
    // SAFETY: each test frees each of its blocks once, to the heap that made it.
    blocks.into_iter().for_each(|block| unsafe { thread.free_unsized(block) });
}

/// Runs rounds of work on 16 threads. Each round returns its number of calls. Asserts that once
/// the heap has settled, it takes almost no shared lock. Returns the shared writes for each call.
#[track_caller]
fn assert_scales(
    mut round: impl FnMut(&Heap<'_>, &mut [ThreadHeap<'_>], &mut SmallRng) -> usize,
) -> f64 {
    let mut region = unwritten_region(1024 * MIB);
    let (heap, random) = (Heap::fixed(&mut region), &mut SmallRng::seed_from_u64(1));
    let threads = &mut [(); 16].map(|()| heap.thread());
    let mut rounds =
        |count| (0..count).map(|_| round(&heap, threads, random)).sum::<usize>() as f64;
    rounds(40);
    let (before, calls, after) = (heap.sharing(), rounds(20), heap.sharing());
    let shared_locks = (after.shared_locks - before.shared_locks) as f64;
    assert!(after.shard_locks > before.shard_locks + 1000, "the work never left the caches");
    assert!(shared_locks < calls / 2000.0 + 50.0, "{shared_locks} shared locks in {calls} calls");
    (after.shared_writes - before.shared_writes) as f64 / calls
}

#[test]
fn trees_share_nothing_in_whatever_order_they_are_dropped() {
    for is_shuffled in [false, true] {
        let writes = assert_scales(|_, threads, random| {
            let mut grow = |thread| make(thread, (0..4000).map(|_| random.random_range(16..400)));
            let trees: Vec<_> = threads.iter().map(&mut grow).collect();
            for (thread, mut tree) in threads.iter().zip(trees) {
                is_shuffled.then(|| tree.shuffle(random));
                free_all(thread, tree);
            }
            16 * 8000
        });
        assert!(writes < 0.001, "{writes}");
    }
}

#[test]
fn buffers_share_nothing() {
    let writes = assert_scales(|_, threads, random| {
        for thread in threads {
            let mut size = || random.random_range(40 * KIB..400 * KIB);
            let mut held = make(thread, (0..16).map(|_| size()));
            for index in (0..16).cycle().step_by(7).take(484) {
                free_all(thread, [held[index]]);
                held[index] = thread.malloc(size()).unwrap();
            }
            free_all(thread, held);
        }
        16 * 1000
    });
    assert_eq!(writes, 0.0);
}

#[test]
fn growing_vectors_share_nothing() {
    let writes = assert_scales(|_, threads, random| {
        for thread in threads.iter().cycle().take(16 * 100) {
            let sizes = (6..random.random_range(9..17)).map(|log2| 1 << log2);
            // SAFETY: each call is given the block that the last one returned.
            let grow = |block, size| unsafe { thread.realloc_unsized(block, size) }.unwrap();
            free_all(thread, [sizes.fold(thread.malloc(32).unwrap(), grow)]);
        }
        16 * 100 * 8
    });
    assert!(writes < 0.001, "{writes}");
}

#[test]
fn a_run_of_one_size_leaves_no_scraps() {
    for size in [200, 3000, 9 * KIB, 23 * KIB] {
        let heap = Heap::new();
        let thread = busy_thread(&heap);
        make(&thread, vec![size; 40 * MIB / size]);
        assert!(heap.usage().retained < MIB / 2, "blocks of {size}: {heap:?}");
    }
}

#[test]
fn no_thread_keeps_a_very_long_block_from_the_others() {
    let heap = Heap::new();
    let threads = [(); 4].map(|()| busy_thread(&heap));
    for thread in threads.iter().cycle().take(40) {
        (0..3).for_each(|_| free_all(thread, make(thread, [2 * MIB; 5])));
    }
    assert!(heap.usage().peak < 12 * MIB, "{heap:?}");
}

#[test]
fn consumers_free_without_a_shared_lock() {
    for producers in [1, 8] {
        let writes = assert_scales(|_, threads, random| {
            for consumer in producers..16 {
                let sizes = (0..4000).map(|index| {
                    if index % 500 == 0 { 50 * KIB } else { random.random_range(16..200) }
                });
                free_all(&threads[consumer], make(&threads[consumer % producers], sizes));
            }
            (16 - producers) * 8000
        });
        assert!((0.01..0.2).contains(&writes), "{writes}");
    }
}

#[test]
fn scope_and_frame_arenas_share_only_the_end_of_a_frame() {
    assert_scales(|heap, threads, _| {
        for thread in threads {
            for lifetime in [Lifetime::Scope, Lifetime::Frames(NonZeroU16::MIN)] {
                thread.begin_scope();
                (0..1000).for_each(|_| _ = thread.alloc(layout(KIB, 8), lifetime).unwrap());
                thread.end_scope();
            }
        }
        heap.end_frame();
        16 * 2000
    });
}

#[test]
fn what_an_idle_thread_keeps_serves_another_before_the_heap_grows() {
    let heap = Heap::new();
    let (first, second) = (busy_thread(&heap), busy_thread(&heap));
    (0..3).for_each(|_| free_all(&first, make(&first, vec![200; 100_000])));
    let footprint = || heap.usage().used + heap.usage().retained;
    let before = footprint();
    let blocks = make(&second, vec![1000; 19_000]);
    assert!(footprint() < before + 2 * MIB, "from {before} to {heap:?}");
    free_all(&second, blocks);
}

#[test]
fn what_other_threads_keep_serves_a_request_before_it_is_refused() {
    let mut region = unwritten_region(64 * MIB);
    let heap = Heap::fixed(&mut region);
    let threads = [(); 8].map(|()| busy_thread(&heap));
    for thread in threads.iter().cycle().take(24) {
        free_all(thread, make(thread, [100 * KIB; 60]));
    }
    free_all(&threads[0], make(&threads[0], [56 * MIB]));
}

#[test]
fn the_free_blocks_of_a_thread_that_has_ended_are_used_again() {
    let heap = Heap::new();
    let (loader, main) = (busy_thread(&heap), busy_thread(&heap));
    let level = make(&loader, vec![96; 200_000]);
    free_all(&loader, level.iter().copied().step_by(2));
    drop(loader);
    let before = heap.usage().used;
    let more = make(&main, vec![96; 99_000]);
    assert!(heap.usage().used < before + 256 * KIB, "from {before} to {heap:?}");
    free_all(&main, more.into_iter().chain(level.into_iter().skip(1).step_by(2)));
    drop(main);
    assert_eq!(heap.usage().used, 0);
}

#[test]
fn blocks_of_every_kind_pass_among_busy_threads_that_come_and_go() {
    struct Message(NonNull<u8>, usize);
    // SAFETY: the block has one holder at a time.
    unsafe impl Send for Message {}

    const THREADS: usize = 6;
    let heap = Heap::new().without_huge_pages();
    thread::scope(|scope| {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..THREADS).map(|_| mpsc::channel()).unzip();
        for (index, receiver) in receivers.into_iter().enumerate() {
            let (heap, sender) = (&heap, senders[(index + 1) % THREADS].clone());
            scope.spawn(move || {
                let (mut own, random) = (heap.thread(), &mut SmallRng::seed_from_u64(index as u64));
                for round in 0..200 {
                    let mut message = |_| {
                        let size = 8
                            + (random.random_range(0..400_000)
                                >> random.random_range(0..40).min(11));
                        let block = own.malloc(size).unwrap();
                        // SAFETY: the block holds its size.
                        unsafe {
                            block.write(size as u8);
                            block.add(size - 1).write(size as u8);
                        }
                        Message(block, size)
                    };
                    sender.send((0..300).map(&mut message).collect::<Vec<_>>()).unwrap();
                    for Message(mut block, size) in receiver.recv().unwrap() {
                        // SAFETY: the block is live, holds its size, and is freed once.
                        unsafe {
                            if size % 5 == 0 {
                                block = own.realloc_unsized(block, size * 2).unwrap();
                            }
                            assert_eq!([block.read(), block.add(size - 1).read()], [size as u8; 2]);
                            own.free_unsized(block);
                        }
                    }
                    match (round + index * 7) % 40 {
                        0 => own = heap.thread(),
                        1 => heap.purge(),
                        _ => (0..5).for_each(|_| heap.end_frame()),
                    }
                }
            });
        }
    });
    assert_eq!(heap.usage().used, 0);
}

/// Sends each call to the next of several threads, and never tells a block's layout.
struct ForgetfulThreads<'a> {
    threads: [ThreadHeap<'a>; 3],
    calls: std::cell::Cell<usize>,
}

impl<'a> ForgetfulThreads<'a> {
    fn next(&self) -> &ThreadHeap<'a> {
        &self.threads[self.calls.replace(self.calls.get() + 1) / 5 % 3]
    }

    /// The tester writes to the bytes that it asked for, and this to the last usable one.
    fn checked(
        &self,
        block: Option<NonNull<u8>>,
        size: usize,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let block = block.ok_or(AllocError)?;
        // SAFETY: the block is live, and holds its usable size.
        unsafe {
            let usable = self.next().usable_size(block);
            assert!((size..=size + size / 8 + 4 * KIB).contains(&usable), "{usable} for {size}");
            (usable > size).then(|| block.add(usable - 1).write(0xee));
        }
        Ok(NonNull::slice_from_raw_parts(block, size))
    }

    fn alloc(&self, layout: Layout, zeroed: bool) -> Result<NonNull<[u8]>, AllocError> {
        let (thread, size) = (self.next(), layout.size());
        let at_least_one =
            Layout::from_size_align(size.max(1), layout.align()).map_err(|_| AllocError)?;
        let block = match (layout.align() <= 8, zeroed) {
            (true, false) => thread.malloc(size),
            (true, true) => thread.calloc(size),
            (false, _) => thread.allocate_zeroed(at_least_one).ok().map(NonNull::cast),
        };
        self.checked(block, size)
    }

    /// # Safety
    /// The block must be live, with the old layout.
    unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the block is live, and a new one holds the smaller size.
        unsafe {
            if new.align() <= 8 {
                return self.checked(self.next().realloc_unsized(block, new.size()), new.size());
            }
            let moved = self.alloc(new, false)?;
            moved.cast().copy_from(block, old.size().min(new.size()));
            self.deallocate(block, old);
            Ok(moved)
        }
    }
}

// SAFETY: every block is one heap's.
unsafe impl Allocator for ForgetfulThreads<'_> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.alloc(layout, false)
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.alloc(layout, true)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, _: Layout) {
        free_all(self.next(), [block]);
    }

    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the caller promises the same.
        unsafe { self.resize(block, old, new) }
    }

    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the caller promises the same.
        unsafe { self.resize(block, old, new) }
    }
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn busy_threads_serve_every_request_with_no_sizes(steps in any_steps(), is_fixed: bool) {
        let mut region = unwritten_region(if is_fixed { 9 * MIB } else { 0 });
        region.fill(MaybeUninit::new(0xa5));
        let heap = if is_fixed { Heap::fixed(&mut region) } else { Heap::new() };
        let empty = heap.usage();
        let threads = [busy_thread(&heap), busy_thread(&heap), heap.thread()];
        let mut tester = Tester::new(ForgetfulThreads { threads, calls: 0.into() });
        for (index, &step) in steps.iter().enumerate() {
            tester.take(step);
            (index % 3 == 0).then(|| heap.end_frame());
        }
        assert!(is_fixed || tester.refusals == 0);
        drop(tester);
        heap.purge();
        assert_eq!((heap.usage().used, heap.usage().largest_hole), (0, empty.largest_hole));
    }
}
