//! An allocator that is checked in the calling process.

use std::alloc::GlobalAlloc;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use allocator_api2::alloc::Allocator;
use unheap_backends::{Backend, Global};

use crate::api2::Api2;
use crate::case::Case;
use crate::editable::EditableTrace;
use crate::oracle::{
    self, AllocatorUnderTest, LeakThreshold, Trial, TrialError, TrialHost, TrialTotals,
};
use crate::sizes::HEAPS;
use crate::violation::{Rule, Rules, Violation};

/// Nothing caps this process's memory, so a heap that may grow is asked for no more.
const MOST_BYTES: u64 = 2 * HEAPS[HEAPS.len() - 1];
/// Tests and fuzzers want many cases more than long ones.
const MOST_EFFORT: u64 = 16 << 10;
/// A slow leak cannot be told from a cache without shrinking, so only a large one counts.
const LEAK_THRESHOLD: LeakThreshold =
    LeakThreshold { bytes: 64 << 20, work: 4 << 20, bytes_at_the_end: u64::MAX };

/// Held while a case runs on any [`Backend`], since two of them may share one allocator.
static BACKEND_IN_USE: Mutex<()> = Mutex::new(());

/// What keeps a case from breaking the allocator's contract when other threads run cases too.
#[derive(Clone, Copy)]
enum Access {
    /// The allocator is `Sync`, and no call ends another caller's blocks.
    Shared,
    /// A back end may not be thread-safe, and one case's frame would end another's blocks.
    OneCaseAtATime,
    /// The allocator is not `Sync`, so only the thread that lent it may call it.
    OnlyFrom(ThreadId),
}

/// An allocator to check. It must have no live block that a case could be blamed for, and may be
/// the same one for every case, or a new one.
///
/// The calls are made in this process, so a crash or a hang is the test's own. `unheap check` makes
/// them in a child.
pub struct Subject<'a> {
    tested: AllocatorUnderTest<'a>,
    access: Access,
    waived: Rules,
}

impl<'a> Subject<'a> {
    /// A global allocator, which is called from several threads.
    pub fn global(allocator: &'a (impl GlobalAlloc + Sync)) -> Self {
        Self::new(Global::from_ref(allocator), Access::Shared)
    }

    /// An allocator-api2 allocator, which is called from this thread alone.
    pub fn allocator(allocator: &'a impl Allocator) -> Self {
        Self::new(Api2::from_ref(allocator), Access::OnlyFrom(thread::current().id()))
            .on_one_thread()
    }

    /// An allocator-api2 allocator, which is called from several threads.
    pub fn shared_allocator(allocator: &'a (impl Allocator + Sync)) -> Self {
        Self::new(Api2::from_ref(allocator), Access::Shared)
    }

    /// A back end, which also hears of frames, scopes and lifetimes. Cases on back ends run one at
    /// a time in a process, so threads may share one that is not thread-safe.
    ///
    /// # Panics
    /// If its blocks are only addresses.
    pub fn backend(backend: &'a impl Backend) -> Self {
        Self::new(backend, Access::OneCaseAtATime)
    }

    fn new(backend: &'a impl Backend, access: Access) -> Self {
        let tested =
            AllocatorUnderTest::new(backend).expect("a back end with no memory cannot be checked");
        // AddressSanitizer's `malloc` holds back hundreds of MiB of freed blocks.
        let waived = cfg!(asan).then_some(Rule::Footprint).into_iter().collect();
        Self { tested, access, waived }
    }

    /// Says that every block must lie in this memory, as from a slice's `as_ptr_range`.
    #[must_use]
    pub fn within<T>(mut self, heap: Range<*const T>) -> Self {
        self.tested.region = Some(heap.start.addr()..heap.end.addr());
        self
    }

    /// Makes every call from this thread.
    #[must_use]
    pub fn on_one_thread(mut self) -> Self {
        self.tested.is_thread_safe = false;
        self
    }

    /// Waives a rule, as a bump allocator must [`Rule::Capacity`]. A crash cannot be waived.
    #[must_use]
    pub fn without(self, rule: Rule) -> Self {
        let waived = if rule == Rule::Crash { self.waived } else { self.waived.with(rule) };
        Self { waived, ..self }
    }

    /// Makes a case's calls, and checks every rule. After a broken one its blocks stay allocated.
    ///
    /// # Panics
    /// If the system will not start a thread, or if another thread made this subject with
    /// [`allocator`](Self::allocator).
    pub fn check(&self, case: &Case) -> Result<(), Violation> {
        let _turn = self.take_turn();
        let setting = case.setting();
        let trial = Trial {
            at_once: setting.at_once,
            effort: setting.effort.min(MOST_EFFORT),
            largest: self.largest_block()?,
            ..self.plain_trial()
        };
        self.run(&trial, &case.calls(setting.heap_bytes)).map(drop)
    }

    /// The body of a fuzz target. It passes over an input that [`Case::from_fuzzer`] does not take.
    ///
    /// # Panics
    /// If a rule is broken, with the rule and the calls.
    #[track_caller]
    pub fn fuzz(&self, input: &[u8]) {
        if let Some(case) = Case::from_fuzzer(input) {
            self.assert(&case);
        }
    }

    /// As [`check`](Self::check).
    ///
    /// # Panics
    /// If a rule is broken, with the rule and the calls.
    #[track_caller]
    pub fn assert(&self, case: &Case) {
        if let Err(violation) = self.check(case) {
            panic!("{violation}, in {case:?}");
        }
    }

    fn take_turn(&self) -> Option<MutexGuard<'static, ()>> {
        match self.access {
            Access::Shared => None,
            Access::OneCaseAtATime => {
                Some(BACKEND_IN_USE.lock().unwrap_or_else(PoisonError::into_inner))
            }
            Access::OnlyFrom(owner) => {
                let advice = "check it on its own thread, or use Subject::shared_allocator";
                assert!(thread::current().id() == owner, "the allocator is not Sync; {advice}");
                None
            }
        }
    }

    /// The most that a bounded heap serves now. Asking would use up a heap that never reuses.
    fn largest_block(&self) -> Result<Option<u64>, Violation> {
        if self.waived.contains(Rule::Capacity) {
            return Ok(None);
        }
        let most = self.tested.region.as_ref().map_or(MOST_BYTES - 8, |region| region.len() as u64);
        let trial = Trial { waived: self.waived.with(Rule::Capacity), ..self.plain_trial() };
        let largest = oracle::largest_served(most, |size| {
            let outcome = self.run(&trial, &EditableTrace::of_blocks(size, 1));
            outcome.map(|totals| totals.has_served).map_err(|Violation { rule, detail, .. }| {
                let detail = format!("{detail}, before the case, in alloc({size}, align 8)");
                Violation::new(rule, detail, None)
            })
        })?;
        Ok((self.tested.region.is_some() || largest < most).then_some(largest))
    }

    fn plain_trial(&self) -> Trial {
        let most_bytes = self.tested.region.is_none().then_some(MOST_BYTES);
        let waived = self.waived;
        Trial { leak_threshold: LEAK_THRESHOLD, most_bytes, waived, ..Trial::default() }
    }

    fn run(&self, trial: &Trial, calls: &EditableTrace) -> Result<TrialTotals, Violation> {
        let events = calls.events();
        let trial = Trial { first_thread_ends: oracle::first_thread_ends(events), ..*trial };
        // SAFETY: an editable trace is valid, and `check` has waited for its turn at the allocator.
        match unsafe { oracle::run(&self.tested, &trial, &mut |take| take(events), &TestProcess) } {
            Ok(totals) => Ok(totals),
            Err(TrialError::Broke(violation)) => Err(violation),
            Err(TrialError::NoThread(error)) => panic!("cannot start a thread: {error}"),
        }
    }
}

impl std::fmt::Debug for Subject<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subject").field("region", &self.tested.region).finish_non_exhaustive()
    }
}

/// A process that other tests run in too.
struct TestProcess;

impl TrialHost for TestProcess {}
