//! Counts each thread's calls to the global allocator.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::defer::Defer;

/// A thread's calls to the global allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Blocks that were asked for. A reallocation is one.
    pub allocations: u64,
    /// Their sizes, summed.
    pub bytes: u64,
    /// Blocks that were freed.
    pub frees: u64,
}

impl Counts {
    pub(super) const NONE: Self = Self { allocations: 0, bytes: 0, frees: 0 };
    pub(super) const UNLIMITED: Self = Self { allocations: u64::MAX, bytes: u64::MAX, frees: 0 };

    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            allocations: self.allocations - earlier.allocations,
            bytes: self.bytes - earlier.bytes,
            frees: self.frees - earlier.frees,
        }
    }

    #[inline]
    pub(super) fn exceeds(self, limit: Self) -> bool {
        self.allocations > limit.allocations || self.bytes > limit.bytes
    }
}

/// It has no destructor, so it works for as long as the thread does.
pub(super) struct ThreadCounters {
    pub(super) counts: Cell<Counts>,
    pub(super) is_paused: Cell<bool>,
    /// These two only say when to call the hook.
    pub(super) is_forbidden: Cell<bool>,
    pub(super) frame_limit: Cell<Counts>,
}

std::thread_local! {
    pub(super) static COUNTERS: ThreadCounters = const {
        ThreadCounters {
            counts: Cell::new(Counts::NONE),
            is_paused: Cell::new(false),
            is_forbidden: Cell::new(false),
            frame_limit: Cell::new(Counts::UNLIMITED),
        }
    };
}

/// Sets a flag for the length of some work, however that ends.
pub(super) fn with_flag<R>(flag: &Cell<bool>, value: bool, work: impl FnOnce() -> R) -> R {
    let old = flag.replace(value);
    let _restore = Defer(|| flag.set(old));
    work()
}

/// Counts an allocation on this thread, and says whether it breaks a guard. It never allocates.
#[inline]
pub fn count_allocation(size: usize) -> bool {
    COUNTERS.with(|thread| {
        if thread.is_paused.get() {
            return false;
        }
        let mut counts = thread.counts.get();
        counts.allocations += 1;
        counts.bytes = counts.bytes.saturating_add(size as u64);
        thread.counts.set(counts);
        thread.is_forbidden.get() || counts.exceeds(thread.frame_limit.get())
    })
}

/// Counts a free on this thread. It never allocates.
#[inline]
pub fn count_free() {
    COUNTERS.with(|ThreadCounters { counts, is_paused, .. }| {
        counts.update(|old| Counts { frees: old.frees + u64::from(!is_paused.get()), ..old });
    });
}

/// Says how many of a probe's allocations are counted, which shows whether guards can see an
/// allocator. No guard holds them against the thread.
pub fn count_probe(probe: impl FnOnce()) -> u64 {
    COUNTERS.with(|thread| {
        let (counts, limit) = (thread.counts.get(), thread.frame_limit.replace(Counts::UNLIMITED));
        with_flag(&thread.is_paused, false, || with_flag(&thread.is_forbidden, false, probe));
        thread.frame_limit.set(limit);
        thread.counts.replace(counts).since(counts).allocations
    })
}

/// Whether the global allocator is [`Guarded`]. The first call finds out by allocating a byte.
pub(super) fn is_installed() -> bool {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(Ordering::Relaxed) {
        let was_counted =
            count_probe(|| drop(core::hint::black_box(std::boxed::Box::new(0u8)))) > 0;
        IS_INSTALLED.store(was_counted, Ordering::Relaxed);
    }
    IS_INSTALLED.load(Ordering::Relaxed)
}

/// Wraps the global allocator, so that the [guards](super) can see its calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guarded<A> {
    inner: A,
    on_breach: Option<fn(Layout)>,
}

impl<A> Guarded<A> {
    /// Wraps an allocator.
    pub const fn new(inner: A) -> Self {
        Self { inner, on_breach: None }
    }

    /// Sets a hook that is called inside each allocation that breaks a guard, where a backtrace
    /// shows the culprit. It may allocate. If it panics the process aborts, as no allocator may
    /// unwind.
    #[must_use]
    pub const fn on_breach(mut self, hook: fn(Layout)) -> Self {
        self.on_breach = Some(hook);
        self
    }

    #[inline]
    fn count(&self, layout: Layout) {
        if count_allocation(layout.size())
            && let Some(hook) = self.on_breach
        {
            super::permit(|| call_or_abort(&hook, &layout));
        }
    }
}

/// A panic cannot leave a function with this ABI.
#[cold]
extern "C" fn call_or_abort(hook: &fn(Layout), layout: &Layout) {
    hook(*layout);
}

// SAFETY: each call is passed on as it came, and nothing here unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Guarded<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count(layout);
        // SAFETY: by the trait's contract, the size is not 0.
        unsafe { self.inner.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.count(layout);
        // SAFETY: by the trait's contract, the size is not 0.
        unsafe { self.inner.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: by the trait's contract the new layout is valid, and every block is `inner`'s.
        unsafe {
            self.count(Layout::from_size_align_unchecked(size, old.align()));
            self.inner.realloc(block, old, size)
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count_free();
        // SAFETY: the block is live with this layout, and every block is `inner`'s.
        unsafe { self.inner.dealloc(block, layout) }
    }
}
