//! An allocator that is broken on purpose for each rule. One that hangs needs a child process, so
//! it is among the tests of the command.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;

use unheap_backends::{Backend, Request, Traits};
use unheap_check::{Case, Rule, Subject, Violation};

use crate::first_violation;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    AlignsToAtMost64,
    RoundsOneSizeDown,
    OverrunsItsHeap,
    MarksTheNextBlock,
    MarksOnAnotherThread,
    CopiesWholeWords,
    ClearsAfterAFailedRealloc,
    TrustsOldMemory,
    ClaimsAWordTooMuch,
    ClaimsTooLittle,
    ForgetsToRewind,
    NeverReuses,
    PanicsWhenFull,
}

/// Bumps through its memory, and starts again when nothing is live.
struct Bump {
    fault: Fault,
    memory: Vec<Cell<MaybeUninit<u8>>>,
    /// The offset of what is free, and the count of live blocks.
    state: Mutex<(usize, usize)>,
    maker: std::thread::ThreadId,
}

// SAFETY: the lock hands out the memory, and each block has one user.
unsafe impl Sync for Bump {}

impl Bump {
    const MARGIN: usize = 4096;

    fn new(fault: Fault, case: &Case) -> Self {
        let length = if fault == Fault::NeverReuses { 1 << 30 } else { case.heap_bytes() };
        let memory = Vec::with_capacity(length + Self::MARGIN);
        Self { fault, memory, state: Mutex::default(), maker: std::thread::current().id() }
    }

    fn addresses(&self) -> Range<usize> {
        let start = self.memory.as_ptr().addr();
        start..start + self.memory.capacity() - Self::MARGIN
    }

    fn room_for(&self, layout: Layout) -> usize {
        match layout.size() {
            size if self.fault == Fault::RoundsOneSizeDown && size % 256 == 1 => size - 1,
            size => size,
        }
    }
}

// SAFETY: none, on purpose. But its faults stay within its own memory.
unsafe impl Backend for Bump {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        Traits::new("bump")
    }

    fn region(&self) -> Option<Range<usize>> {
        (self.fault != Fault::NeverReuses).then(|| self.addresses())
    }

    fn local(&self) {}

    unsafe fn alloc(&self, (): &mut (), Request { layout, .. }: Request) -> Option<NonNull<u8>> {
        let (Range { start, mut end }, mut align) = (self.addresses(), layout.align());
        match self.fault {
            Fault::AlignsToAtMost64 => align = align.min(64),
            Fault::OverrunsItsHeap => end += 8,
            // It passes for a heap that grows, and has too little room to be asked twice.
            Fault::NeverReuses if layout.size().max(align) > 1 << 20 => return None,
            _ => {}
        }
        let (cursor, live) = &mut *self.state.lock().unwrap();
        let block = (start + *cursor).checked_next_multiple_of(align)?;
        let next = block.checked_add(self.room_for(layout)).filter(|&next| next <= end);
        assert!(next.is_some() || self.fault != Fault::PanicsWhenFull, "the heap is full");
        (*cursor, *live) = (next? - start, *live + 1);
        NonNull::new(self.memory.as_ptr().cast_mut().cast::<u8>().with_addr(block))
    }

    unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
        let size = if self.fault == Fault::TrustsOldMemory { 0 } else { request.layout.size() };
        // SAFETY: the contract is that of `alloc`, and a new block holds its size.
        unsafe { self.alloc(&mut (), request).inspect(|block| block.write_bytes(0, size)) }
    }

    unsafe fn realloc(
        &self,
        (): &mut (),
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        let kept = old.layout.size().min(new.layout.size());
        // SAFETY: the old block is live, and both blocks hold what is kept.
        unsafe {
            let moved = self.alloc(&mut (), new);
            if moved.is_none() && self.fault == Fault::ClearsAfterAFailedRealloc {
                block.write(0);
            }
            let kept = if self.fault == Fault::CopiesWholeWords { kept / 8 * 8 } else { kept };
            moved?.copy_from(block, kept);
            self.free(&mut (), block, old);
            moved
        }
    }

    unsafe fn free(&self, (): &mut (), block: NonNull<u8>, Request { layout, .. }: Request) {
        let is_visitor = std::thread::current().id() != self.maker;
        if self.fault == Fault::MarksTheNextBlock
            || self.fault == Fault::MarksOnAnotherThread && is_visitor
        {
            // SAFETY: the margin follows the last block.
            unsafe { block.add(layout.size()).write(0) };
        }
        let (cursor, live) = &mut *self.state.lock().unwrap();
        *live -= 1;
        let forgets = self.fault == Fault::ForgetsToRewind && layout.align() > 16;
        if *live == 0 && !forgets && self.fault != Fault::NeverReuses {
            *cursor = 0;
        }
    }

    unsafe fn usable_size(&self, (): &(), _: NonNull<u8>, request: Request) -> Option<usize> {
        match (self.fault, request.layout.size()) {
            (Fault::ClaimsAWordTooMuch, size) => Some(size + 8),
            (Fault::ClaimsTooLittle, size) => Some(size / 16 * 16),
            _ => None,
        }
    }
}

fn violation_of(fault: Fault, adapt: fn(Subject<'_>) -> Subject<'_>) -> Option<Violation> {
    let count = if fault == Fault::None { 48 } else { 400 };
    let check = |case: &Case| adapt(Subject::backend(&Bump::new(fault, case))).check(case);
    first_violation(count, check).map(|(violation, _)| violation)
}

#[track_caller]
fn assert_breaks(fault: Fault, rule: Rule, words: &str) {
    // In turn, since racing threads leave an overlap to show in the contents.
    let violation = violation_of(fault, |subject| subject.on_one_thread()).expect("a violation");
    assert_eq!(violation.rule, rule, "{violation}");
    assert!(violation.detail.contains(words), "{violation}");
}

#[test]
fn without_a_fault_no_rule_is_broken() {
    assert_eq!(violation_of(Fault::None, |subject| subject), None);
}

#[test]
fn alignment() {
    assert_breaks(Fault::AlignsToAtMost64, Rule::Alignment, "past a multiple of");
}

#[test]
fn overlap() {
    assert_breaks(Fault::RoundsOneSizeDown, Rule::Overlap, "at offset");
}

#[test]
fn containment() {
    assert_breaks(Fault::OverrunsItsHeap, Rule::Containment, "of a heap of");
}

#[test]
fn contents() {
    // The free within a realloc would do the same harm to the moved block.
    for fault in [Fault::MarksTheNextBlock, Fault::MarksOnAnotherThread] {
        let violation = violation_of(fault, |subject| subject.without(Rule::Realloc)).unwrap();
        assert_eq!(violation.rule, Rule::Contents, "{violation}");
    }
}

#[test]
fn realloc() {
    assert_breaks(Fault::CopiesWholeWords, Rule::Realloc, "after it moved");
    assert_breaks(Fault::ClearsAfterAFailedRealloc, Rule::Realloc, "after a failed realloc");
}

#[test]
fn zeroing() {
    assert_breaks(Fault::TrustsOldMemory, Rule::Zeroing, "and not 0x00");
}

#[test]
fn usable_size() {
    assert_breaks(Fault::ClaimsAWordTooMuch, Rule::UsableSize, "at offset");
    assert_breaks(Fault::ClaimsTooLittle, Rule::UsableSize, "is said to hold");
}

#[test]
fn capacity() {
    assert_breaks(Fault::ForgetsToRewind, Rule::Capacity, "it then refused");
}

#[test]
fn footprint() {
    let violation = violation_of(Fault::NeverReuses, |subject| subject.without(Rule::Capacity));
    assert_eq!(violation.unwrap().rule, Rule::Footprint);
}

#[test]
fn crash() {
    assert_breaks(Fault::PanicsWhenFull, Rule::Crash, "the heap is full");
}

#[test]
#[should_panic = "a block must be aligned as asked"]
fn a_fuzz_target_panics_with_the_rule() {
    for byte in 0..=255 {
        let input: Vec<u8> = b"UHF1".iter().copied().chain((0..200).map(|i| i ^ byte)).collect();
        let case = Case::from_fuzzer(&input).unwrap();
        Subject::backend(&Bump::new(Fault::AlignsToAtMost64, &case)).fuzz(&input);
    }
}
