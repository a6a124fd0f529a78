//! `unheap_guard`, and the calls by which an allocator reports to it.
//!
//! Those run inside `malloc`, so nothing here allocates, locks or registers a destructor.

use core::cell::Cell;
use core::mem::{self, MaybeUninit};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use unheap_arenas::guard::foreign::{self, Watch};
use unheap_arenas::guard::{Counts, permit};

use super::header::assert_fits;

/// Allocates once in each way that the guard must see, and says how many that was.
type Probe = extern "C" fn() -> u32;
type BreachHook = extern "C" fn(size: usize);

/// Null, or a [`BreachHook`].
static ON_BREACH: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

struct Guard {
    watch: Watch,
    can_see: bool,
}

assert_fits!(Guard, "UNHEAP_GUARD_WORDS_");

/// `unheap_guard_result`.
#[repr(C)]
struct Outcome {
    verdict: Verdict,
    allocations: u64,
    bytes: u64,
    frees: u64,
}

#[repr(C)]
enum Verdict {
    Blind,
    Exceeded,
    Passed,
}

/// The last probe to succeed is remembered, so that a guard in each frame adds no allocation to it.
fn sees(probe: Probe) -> bool {
    thread_local!(static SEEN: Cell<usize> = const { Cell::new(0) });
    if SEEN.get() != probe as usize {
        let mut made = 0;
        if foreign::count_probe(|| made = probe()) < made.into() {
            return false;
        }
        SEEN.set(probe as usize);
    }
    true
}

#[unsafe(no_mangle)]
extern "C" fn unheap_guard_begin_(
    guard: &mut MaybeUninit<Guard>,
    allocations: u64,
    bytes: u64,
    probe: Probe,
) {
    guard.write(Guard { can_see: sees(probe), watch: Watch::begin(allocations, bytes) });
}

/// # Safety
/// The guard must have begun, and may not be ended again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_guard_end(guard: *mut Guard) -> Outcome {
    // SAFETY: it is initialised, and this is its last use.
    let Guard { watch, can_see } = unsafe { guard.read() };
    let (verdict, Counts { allocations, bytes, frees, .. }) = match watch.counts() {
        Some(counts) if watch.is_exceeded() => (Verdict::Exceeded, counts),
        Some(counts) if can_see => (Verdict::Passed, counts),
        _ => (Verdict::Blind, Counts::default()),
    };
    Outcome { verdict, allocations, bytes, frees }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_guard_pause(is_paused: bool) -> bool {
    foreign::set_paused(is_paused)
}

#[unsafe(no_mangle)]
extern "C" fn unheap_guard_on_breach(hook: Option<BreachHook>) {
    ON_BREACH.store(hook.map_or(ptr::null_mut(), |hook| hook as *mut ()), Ordering::Release);
}

#[unsafe(no_mangle)]
extern "C" fn unheap_guard_count_alloc(size: usize) {
    if foreign::count_allocation(size) {
        let hook = ON_BREACH.load(Ordering::Acquire);
        // SAFETY: only null and such functions are stored there.
        if let Some(hook) = unsafe { mem::transmute::<*mut (), Option<BreachHook>>(hook) } {
            permit(|| hook(size));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_guard_count_free() {
    foreign::count_free();
}
