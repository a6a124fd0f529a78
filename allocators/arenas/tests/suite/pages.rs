//! What a growing heap asks of its platform.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::*;
use unheap_arenas::{Allocator, Heap, VirtualMemory};

use crate::conformance::{any_steps, exercise};
use crate::shards::{busy_thread, free_all, make};
use crate::{HEAP, KIB, MIB, block, cases, layout};

const PAGE: usize = 16 * KIB;

/// A strict platform with large pages, and a cap on those that are committed.
struct MockPlatform(Mutex<PlatformState>);

#[derive(Default)]
struct PlatformState {
    longest_reservation: usize,
    cap: usize,
    reservations: BTreeMap<usize, usize>,
    committed: std::collections::BTreeSet<usize>,
    huge: Vec<Range<usize>>,
    discarded: usize,
    clock: Option<Duration>,
    discards_to_junk: bool,
}

impl MockPlatform {
    fn new(longest_reservation: usize, cap: usize) -> &'static Self {
        let state = PlatformState { longest_reservation, cap, ..PlatformState::default() };
        Box::leak(Box::new(Self(Mutex::new(state))))
    }

    fn with<R>(
        &self,
        range: NonNull<[u8]>,
        work: impl FnOnce(&mut PlatformState, Range<usize>) -> R,
    ) -> R {
        let (start, state) = (range.addr().get(), &mut *self.0.lock().unwrap());
        assert!(start % PAGE == 0 && range.len().is_multiple_of(PAGE));
        assert!(start + range.len() <= *state.reservations.range(..=start).next_back().unwrap().1);
        work(state, start / PAGE..(start + range.len()) / PAGE)
    }

    fn take_discarded(&self) -> usize {
        std::mem::take(&mut self.0.lock().unwrap().discarded)
    }

    fn has_huge_page_at(&self, address: *const u8) -> bool {
        self.0.lock().unwrap().huge.iter().any(|pages| pages.contains(&(address.addr() / PAGE)))
    }
}

fn set(range: NonNull<[u8]>, value: u8) {
    #[cfg(asan)]
    crate::asan::unpoison(range);
    // SAFETY: the heap passes only pages that hold nothing of value.
    unsafe { range.cast::<u8>().write_bytes(value, range.len()) };
}

// SAFETY: reservations are blocks of the program's own heap. An assertion fails only if the heap
// under test has broken its side of the contract.
unsafe impl VirtualMemory for MockPlatform {
    fn page_size(&self) -> usize {
        PAGE
    }

    fn reserve(&self, length: usize) -> Option<NonNull<u8>> {
        let state = &mut *self.0.lock().unwrap();
        (length <= state.longest_reservation).then_some(())?;
        let start = HEAP.allocate(layout(length, PAGE)).ok()?.cast::<u8>();
        state.reservations.insert(start.addr().get(), start.addr().get() + length);
        Some(start)
    }

    unsafe fn release(&self, range: NonNull<[u8]>) {
        self.with(range, |state, pages| {
            state.committed.retain(|page| !pages.contains(page));
            assert_eq!(state.reservations.remove(&range.addr().get()), Some(pages.end * PAGE));
        });
        // SAFETY: `reserve` allocated it so.
        unsafe { HEAP.deallocate(range.cast(), layout(range.len(), PAGE)) };
    }

    unsafe fn commit(&self, range: NonNull<[u8]>) -> bool {
        self.with(range, |state, mut pages| {
            let fits = (state.committed.len() + pages.len()) * PAGE <= state.cap;
            if fits {
                assert!(pages.all(|page| state.committed.insert(page)));
                set(range, 0);
            }
            fits
        })
    }

    unsafe fn decommit(&self, range: NonNull<[u8]>) -> bool {
        self.with(range, |state, mut pages| {
            assert!(pages.all(|page| state.committed.remove(&page)))
        });
        set(range, 0xdd);
        true
    }

    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool {
        self.with(range, |state, mut pages| {
            assert!(pages.all(|page| state.committed.contains(&page)));
            state.discarded += range.len();
        });
        set(range, if self.discard_zeroes() { 0 } else { 0xdd });
        true
    }

    fn discard_zeroes(&self) -> bool {
        !self.0.lock().unwrap().discards_to_junk
    }

    fn now(&self) -> Option<Duration> {
        self.0.lock().unwrap().clock
    }

    fn advise_huge_pages(&self, range: NonNull<[u8]>) {
        self.with(range, |state, pages| state.huge.push(pages));
    }

    fn resident_bytes(&self, range: NonNull<[u8]>) -> usize {
        #[cfg(asan)]
        crate::asan::unpoison(range);
        // SAFETY: the pages are committed, and no test has a second thread that writes to them.
        let is_written = |page: &usize| unsafe { range.cast::<u8>().add(page * PAGE).read() != 0 };
        self.with(range, |_, pages| (0..pages.len()).filter(is_written).count() * PAGE)
    }
}

fn level(heap: &Heap<'_>, bytes: usize) -> Vec<impl Sized> {
    (0..bytes / (20 * KIB)).map(|_| block(20 * KIB, heap).unwrap()).collect()
}

#[test]
fn with_no_frames_pages_go_back_as_a_level_is_freed() {
    let heap = Heap::growing(MockPlatform::new(400 * MIB, usize::MAX));
    let (level, _survivor) = (level(&heap, 100 * MIB), block(20 * KIB, &heap));
    drop(level);
    assert!((28 * MIB..=33 * MIB).contains(&heap.usage().retained), "{heap:?}");
    heap.purge();
    assert!(heap.usage().retained <= 64 * KIB, "{heap:?}");
}

#[test]
fn pages_go_back_as_another_thread_frees_an_idle_ones_level() {
    for size in [100, 20 * KIB] {
        let platform = MockPlatform::new(400 * MIB, usize::MAX);
        let heap = Heap::growing(platform);
        let (loader, main) = (busy_thread(&heap), busy_thread(&heap));
        let level = make(&loader, std::iter::repeat_n(size, 100 * MIB / size));
        free_all(&main, level);
        assert!(platform.take_discarded() >= 60 * MIB, "blocks of {size}");
        assert!(heap.usage().retained <= 38 * MIB, "blocks of {size}: {heap:?}");
    }
}

#[test]
fn with_no_frames_pages_go_back_by_the_clock_once_long_idle() {
    let platform = MockPlatform::new(200 * MIB, usize::MAX);
    platform.0.lock().unwrap().clock = Some(Duration::ZERO);
    let heap = Heap::growing(platform);
    let (idle, main) = (busy_thread(&heap), busy_thread(&heap));
    (0..3).for_each(|_| free_all(&idle, make(&idle, [20 * KIB; 1000])));
    let mut retained_after_second = |second: u64| {
        for step in 0..100 {
            platform.0.lock().unwrap().clock =
                Some(Duration::from_millis(second * 1000 + step * 10));
            free_all(&main, make(&main, [40 * KIB]));
        }
        heap.usage().retained / MIB
    };
    let retained: Vec<_> = (0..16).map(&mut retained_after_second).collect();
    assert!(retained[3] >= 18 && retained[15] <= 1, "{retained:?}");
}

#[test]
fn with_frames_pages_go_back_between_them_once_long_idle() {
    let platform = MockPlatform::new(400 * MIB, usize::MAX);
    let heap = Heap::growing(platform);
    heap.end_frame();
    drop(level(&heap, 80 * MIB));
    let mut frame = |_| {
        drop(block(3 * MIB, &heap));
        platform.take_discarded();
        heap.end_frame();
        platform.take_discarded()
    };
    let given: Vec<_> = (0..800).map(&mut frame).collect();
    assert!(given[..256].iter().all(|&bytes| bytes == 0));
    assert!(given.iter().all(|&bytes| bytes <= 4 * MIB));
    assert!((3 * MIB..6 * MIB).contains(&heap.usage().retained), "{heap:?}");
    assert!(given[700..].iter().all(|&bytes| bytes == 0), "the buffer in use was given back");
}

#[test]
fn a_buffer_that_is_cycled_keeps_its_pages() {
    let platform = MockPlatform::new(200 * MIB, usize::MAX);
    let heap = Heap::growing(platform);
    (0..20).for_each(|_| drop(block(8 * MIB, &heap)));
    assert_eq!(platform.take_discarded(), 0);
    let given = [(); 3].map(|()| (drop(block(60 * MIB, &heap)), platform.take_discarded()).1);
    assert!(given[0] >= 28 * MIB && given[1..] == [0, 0], "{given:?}");
}

#[test]
fn a_busy_buffer_keeps_its_pages_beside_idle_holes_of_any_length() {
    let lengths = [40 * KIB, 80 * KIB, 200 * KIB];
    for (hole, has_frames) in lengths.into_iter().flat_map(|hole| [(hole, false), (hole, true)]) {
        let platform = MockPlatform::new(400 * MIB, usize::MAX);
        let heap = Heap::growing(platform).without_huge_pages();
        let pair = |_| (block(hole, &heap), block(33 * KIB, &heap));
        let (holes, _survivors): (Vec<_>, Vec<_>) = (0..40 * MIB / hole).map(pair).unzip();
        drop(holes);
        let cycle = |_| {
            drop(block(100 * KIB, &heap));
            has_frames.then(|| heap.end_frame());
            platform.take_discarded()
        };
        let given: Vec<_> = (0..1700).map(cycle).collect();
        assert!(given[1100..].iter().all(|&bytes| bytes == 0), "holes of {hole}, {has_frames}");
    }
}

#[test]
fn sizes_that_take_turns_come_to_keep_their_pages() {
    let platform = MockPlatform::new(128 * MIB, usize::MAX);
    let heap = Heap::growing(platform);
    let frame = |_| {
        drop(level(&heap, 4 * MIB));
        drop(block(4 * MIB, &heap));
        heap.end_frame();
        platform.take_discarded()
    };
    let given: Vec<_> = (0..300).map(frame).collect();
    assert!(given[0] > 0 && given[5..].iter().all(|&bytes| bytes == 0));
}

#[test]
fn pages_freed_by_one_size_make_way_for_another() {
    let heap = Heap::new();
    drop(level(&heap, 24 * MIB));
    let _textures = [(); 24].map(|()| block(MIB, &heap));
    assert!(heap.usage().retained <= 2 * MIB, "{heap:?}");
}

#[test]
fn under_a_cap_what_one_size_committed_serves_another() {
    let heap = Heap::growing(MockPlatform::new(128 * MIB, 24 * MIB));
    for size in [MIB, 400, 6 * MIB, 64 * KIB] {
        let blocks: Vec<_> = std::iter::from_fn(|| block(size, &heap)).collect();
        assert!(blocks.len() * size >= 17 * MIB, "{} blocks of {size}", blocks.len());
    }
}

#[test]
fn large_blocks_get_huge_pages_only_after_full_ones() {
    let gets_huge_pages = |written: usize, configure: fn(Heap<'static>) -> Heap<'static>| {
        let platform = MockPlatform::new(128 * MIB, usize::MAX);
        let heap = configure(Heap::growing(platform));
        let blocks = [(); 8].map(|()| {
            let block = heap.allocate(layout(MIB, 8)).unwrap().cast::<u8>();
            set(NonNull::slice_from_raw_parts(block, written), 1);
            block
        });
        platform.has_huge_page_at(blocks[5].as_ptr())
    };
    assert!(gets_huge_pages(MIB, |heap| heap));
    assert!(!gets_huge_pages(MIB / 2, |heap| heap));
    assert!(!gets_huge_pages(MIB, Heap::without_huge_pages));
}

#[test]
fn a_few_full_blocks_do_not_give_huge_pages_to_many_empty_ones() {
    let platform = MockPlatform::new(128 * MIB, usize::MAX);
    let heap = Heap::growing(platform);
    let _full = [(); 2].map(|()| block(MIB, &heap));
    let empty = [(); 30].map(|()| heap.allocate(layout(MIB, 8)).unwrap().cast::<u8>());
    assert_eq!(empty.iter().filter(|block| platform.has_huge_page_at(block.as_ptr())).count(), 4);
}

#[test]
fn slabs_get_huge_pages_but_unwritten_blocks_among_them_do_not() {
    let platform = MockPlatform::new(128 * MIB, usize::MAX);
    let heap = Heap::growing(platform);
    let thread = busy_thread(&heap);
    for (size, least, most) in [(64, 6, 8), (2 * PAGE, 0, 2), (500, 4, 8)] {
        let blocks = make(&thread, vec![size; 8 * MIB / size]);
        let huge = blocks.iter().filter(|block| platform.has_huge_page_at(block.as_ptr())).count();
        assert!((least * MIB..=most * MIB).contains(&(huge * size)), "{huge} of {size} bytes");
    }
}

#[test]
fn with_no_address_space_every_request_is_refused() {
    let heap = Heap::growing(MockPlatform::new(0, 0));
    assert!(block(8, heap.thread()).is_none() && block(MIB, &heap).is_none());
    heap.end_frame();
    heap.purge();
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn the_heap_keeps_its_side_of_the_contract_under_any_cap(
        steps in any_steps(),
        cap in 0..12 * MIB,
        longest_reservation in prop_oneof![Just(12 * MIB), Just(64 * MIB)],
        discards_to_junk: bool,
    ) {
        let platform = MockPlatform::new(longest_reservation, cap);
        platform.0.lock().unwrap().discards_to_junk = discards_to_junk;
        let heap = Heap::growing(platform).without_huge_pages();
        let mut tester = crate::conformance::Tester::new(heap.thread());
        for (index, &step) in steps.iter().enumerate() {
            tester.take(step);
            if index % 50 == 0 {
                heap.purge();
            }
        }
        exercise(&heap, &steps);
        drop(tester);
        assert_eq!(heap.usage().used, 0);
        drop(heap);
        assert!(platform.0.lock().unwrap().reservations.is_empty());
    }
}
