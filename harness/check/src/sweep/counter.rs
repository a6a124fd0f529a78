//! Numbers the allocations, says which to refuse, and counts what is left live.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use super::Failure;

/// Does some work whose allocations on this thread are neither numbered nor refused, such as
/// setting a scene, printing or asserting. They can still leak.
///
/// ```
/// # use std::alloc::System;
/// # use unheap_check::sweep::{self, Failing};
/// # #[global_allocator]
/// # static GLOBAL: Failing<System> = Failing(System);
/// # fn main() -> Result<(), sweep::Error> {
/// let allocations = sweep::run(|| {
///     let mut party = sweep::spared(|| vec!["thief".to_owned(), "bard".to_owned()]);
///     party.try_reserve(100)
/// })?;
/// assert_eq!(allocations, 1);
/// # Ok(()) }
/// ```
pub fn spared<R>(work: impl FnOnce() -> R) -> R {
    IS_SPARED.with(|flag| with_flag_set(flag, work))
}

// A child makes one attempt, so the whole process shares these.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static FIRST_REFUSED: AtomicU64 = AtomicU64::new(0);
static LAST_REFUSED: AtomicU64 = AtomicU64::new(0);
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
static BLOCKS: AtomicI64 = AtomicI64::new(0);
static BYTES: AtomicI64 = AtomicI64::new(0);
/// If this is set, what would be refused is served, and its stack is left here.
static LOCATED: OnceLock<OnceLock<Backtrace>> = OnceLock::new();

thread_local! {
    static IS_SPARED: Cell<bool> = const { Cell::new(false) };
    static IS_UNCOUNTED: Cell<bool> = const { Cell::new(false) };
}

/// What one run of the work did. Blocks and bytes are those made less those freed.
pub(super) struct Counts {
    pub(super) allocations: u64,
    pub(super) blocks: i64,
    pub(super) bytes: i64,
}

/// Runs `work` with the failure.
pub(super) fn watch(failure: Option<Failure>, work: impl FnOnce()) -> Counts {
    let (first, last) = match failure {
        None => (0, 0),
        Some(Failure::Once(allocation)) => (allocation, allocation),
        Some(Failure::From(allocation)) => (allocation, u64::MAX),
    };
    FIRST_REFUSED.store(first, SeqCst);
    LAST_REFUSED.store(last, SeqCst);
    IS_WATCHING.store(true, SeqCst);
    work();
    IS_WATCHING.store(false, SeqCst);
    Counts {
        allocations: ALLOCATIONS.swap(0, SeqCst),
        blocks: BLOCKS.swap(0, SeqCst),
        bytes: BYTES.swap(0, SeqCst),
    }
}

/// Runs `work`, and gives the stack of one of its allocations. A process can do this once.
pub(super) fn locate(allocation: u64, work: impl FnOnce()) -> Option<&'static Backtrace> {
    let stack = LOCATED.get_or_init(OnceLock::new);
    watch(Some(Failure::Once(allocation)), work);
    stack.get()
}

/// Makes a call that takes a block from one size to another, where 0 is no block.
#[inline]
pub(super) fn pass<T>(
    old_size: usize,
    new_size: usize,
    call: impl FnOnce() -> Option<T>,
) -> Option<T> {
    if !IS_WATCHING.load(SeqCst) || IS_UNCOUNTED.get() {
        return call();
    }
    // One `Failing` may lead to another, and a request must count once.
    uncounted(|| {
        let result = if new_size > 0 && refuses_next() { None } else { call() }?;
        BLOCKS.fetch_add(i64::from(new_size > 0) - i64::from(old_size > 0), SeqCst);
        BYTES.fetch_add(new_size as i64 - old_size as i64, SeqCst);
        Some(result)
    })
}

/// Does some work whose calls on this thread are not counted at all.
pub(super) fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    IS_UNCOUNTED.with(|flag| with_flag_set(flag, work))
}

fn refuses_next() -> bool {
    // A panic allocates, and would become an abort.
    if IS_SPARED.get() || std::thread::panicking() {
        return false;
    }
    let number = ALLOCATIONS.fetch_add(1, SeqCst) + 1;
    let is_due = (FIRST_REFUSED.load(SeqCst)..=LAST_REFUSED.load(SeqCst)).contains(&number);
    match LOCATED.get() {
        Some(stack) if is_due => {
            stack.get_or_init(Backtrace::force_capture);
            false
        }
        _ => is_due,
    }
}

fn with_flag_set<R>(flag: &Cell<bool>, work: impl FnOnce() -> R) -> R {
    struct Restore<'a>(&'a Cell<bool>, bool);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(flag, flag.replace(true));
    work()
}
