use std::alloc::Layout;
use std::cell::RefCell;
use std::hint::black_box;

use unheap_arenas::guard::{self, FrameAllowance, GuardError};

use crate::panic_of;

thread_local!(static BREACHES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

/// The program's hook, which itself allocates.
pub(crate) fn note(layout: Layout) {
    BREACHES.with_borrow_mut(|sizes| sizes.push(layout.size()));
}

fn allocate(size: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(size))
}

#[test]
fn every_kind_of_call_is_counted() {
    let ((), counts) = guard::count(|| {
        allocate(10).reserve_exact(30);
        black_box(vec![0u8; 500]);
    });
    assert_eq!((counts.allocations, counts.bytes, counts.frees), (3, 540, 2));
}

#[test]
fn no_alloc_fails_on_this_threads_allocations_alone() {
    let (old, barrier) = (allocate(8), std::sync::Barrier::new(2));
    std::thread::scope(|threads| {
        threads.spawn(|| (barrier.wait(), allocate(1), barrier.wait()));
        guard::no_alloc(|| {
            (barrier.wait(), drop(old), guard::permit(|| allocate(2)), barrier.wait())
        });
    });
    assert!(BREACHES.take().is_empty());
    let message = panic_of(|| {
        guard::no_alloc(|| guard::try_no_alloc(|| (allocate(3), allocate(4))).unwrap_err())
    });
    assert!(message.starts_with("allocations: 2, of 7 bytes"), "{message}");
    assert_eq!(BREACHES.take(), [3, 4]);
}

#[test]
fn a_panic_inside_a_guard_lifts_it() {
    assert_eq!(panic_of(|| guard::no_alloc(|| panic!("bang"))), "bang");
    panic_of(|| guard::permit(|| panic!("bang")));
    BREACHES.take();
    assert_eq!(guard::count(|| allocate(1)).1.allocations, 1);
    assert!(BREACHES.take().is_empty());
}

#[test]
fn an_allowance_starts_afresh_each_frame() {
    let mut allowance = FrameAllowance::new(2, 100);
    let mut frame = |sizes: &[usize]| {
        sizes.iter().for_each(|&size| drop(allocate(size)));
        match allowance.try_end_frame() {
            Ok(counts) => Ok(counts.bytes),
            Err(GuardError::Exceeded(counts)) => Err(counts.bytes),
            Err(error) => panic!("{error}"),
        }
    };
    let verdicts = [frame(&[40, 60]), frame(&[1, 2, 3]), frame(&[]), frame(&[101]), frame(&[100])];
    drop(allowance);
    assert_eq!(verdicts, [Ok(100), Err(6), Ok(0), Err(101), Ok(100)]);
    allocate(1000);
    assert_eq!(BREACHES.take(), [3, 101]);
}
