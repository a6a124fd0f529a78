//! Correct allocators break no rule.

use std::alloc::System;
use std::mem::MaybeUninit;

use unheap_arenas::Heap;
use unheap_backends::{Backend, HeapSize, Spec, Visitor, kinds};
use unheap_check::{Case, Subject, Violation};

use crate::first_violation;

const CASES: u32 = 24;

struct Check<'a>(&'a Case);

impl Visitor for Check<'_> {
    type Output = Result<(), Violation>;

    fn visit<B: Backend>(self, backend: &B) -> Self::Output {
        Subject::backend(backend).check(self.0)
    }
}

#[track_caller]
fn assert_sound(name: &str, cases: u32, check: impl Fn(&Case) -> Result<(), Violation>) {
    if let Some((violation, case)) = first_violation(cases, check) {
        panic!("{name}: {violation}, in {case:?}");
    }
}

#[test]
fn every_built_in_back_end_is_sound() {
    let names = Vec::from_iter(kinds().iter().map(|kind| kind.name));
    assert!(names.contains(&"mimalloc") && names.contains(&"jemalloc"), "{names:?}");
    let names = names.into_iter().filter(|name| !["null", "preload", "plugin"].contains(name));
    for typed in names.chain(["arena:heap=4MiB", "arena:huge_pages=off"]) {
        let spec: Spec = typed.parse().unwrap();
        let heap = |case: &Case| HeapSize::Default(case.heap_bytes());
        let cases = CASES / spec.apis().len() as u32;
        for spec in spec.apis().iter().map(|&api| spec.with_api(api)) {
            let name = format!("{typed}, through {}", spec.api().name());
            assert_sound(&name, cases, |case| spec.open(heap(case), Check(case)).unwrap());
        }
    }
}

#[test]
fn a_global_allocator_is_sound() {
    assert_sound("System", CASES, |case| Subject::global(&System).check(case));
}

#[test]
fn an_api2_allocator_is_sound_within_its_heap() {
    assert_sound("Global", CASES, |case| {
        Subject::shared_allocator(&allocator_api2::alloc::Global).check(case)
    });
    assert_sound("a thread's heap", CASES, |case| {
        let mut memory = vec![MaybeUninit::<u8>::uninit(); 2 << 20];
        let addresses = memory.as_ptr_range();
        let heap = Heap::fixed(&mut memory);
        let thread = heap.thread();
        let subject = Subject::allocator(&thread).within(addresses);
        // The thread's cache outlives the case.
        subject.without(unheap_check::Rule::Capacity).check(case)
    });
}

#[test]
fn any_bytes_make_a_valid_trace() {
    let mut state = 1_u64;
    for length in (0..400).map(|index| index * 7) {
        let random = std::iter::repeat_with(|| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 56) as u8
        });
        let input: Vec<u8> = b"UHF1".iter().copied().chain(random.take(length)).collect();
        let case = Case::from_fuzzer(&input).unwrap();
        let calls = case.calls(case.heap_bytes() as u64);
        let mut trace = calls.to_trace("case", "test", &Default::default()).unwrap();
        trace.read_to_end().unwrap();
        assert_eq!(trace.summary().events, calls.events().len() as u64);
        assert_eq!(trace.summary().live_bytes, 0);
    }
    assert!(Case::from_fuzzer(b"thread,op,id\n").is_none());
}
