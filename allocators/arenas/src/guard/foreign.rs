//! Guards for an allocator that is not Rust's global one, such as a C program's `malloc`.
//!
//! That allocator calls [`count_allocation`] and [`count_free`]. Nothing here knows whether it does,
//! so ask [`count_probe`] before you trust a [`Watch`].
//!
//! ```
//! use unheap_arenas::guard::foreign::{self, Watch};
//!
//! let watch = Watch::begin(1, 4096);
//! assert!(!foreign::count_allocation(100));
//! assert!(foreign::count_allocation(28), "the second is one too many");
//! assert!(watch.is_exceeded());
//! assert_eq!(watch.counts().map(|counts| counts.bytes), Some(128));
//! ```

use super::Counts;
use super::counters::{COUNTERS, ThreadCounters};
pub use super::counters::{count_allocation, count_free, count_probe};

/// Watches this thread's allocations until it is dropped. Watches nest.
#[derive(Debug)]
pub struct Watch {
    start: Counts,
    allowed: Counts,
    outer_limit: Counts,
    /// Foreign code can resume a fiber on another thread. This is only ever compared.
    thread: *const ThreadCounters,
}

impl Watch {
    /// Allows so many allocations, of so many bytes in all.
    pub fn begin(allocations: u64, bytes: u64) -> Self {
        COUNTERS.with(|thread| {
            let (start, outer_limit) = (thread.counts.get(), thread.frame_limit.get());
            thread.frame_limit.set(Counts {
                allocations: start
                    .allocations
                    .saturating_add(allocations)
                    .min(outer_limit.allocations),
                bytes: start.bytes.saturating_add(bytes).min(outer_limit.bytes),
                frees: 0,
            });
            Self { start, allowed: Counts { allocations, bytes, frees: 0 }, outer_limit, thread }
        })
    }

    /// The calls since it began, or `None` if that was on another thread.
    pub fn counts(&self) -> Option<Counts> {
        self.on_its_thread(|thread| thread.counts.get().since(self.start))
    }

    /// Whether its [`counts`](Self::counts) are more than it allows.
    pub fn is_exceeded(&self) -> bool {
        self.counts().is_some_and(|counts| counts.exceeds(self.allowed))
    }

    fn on_its_thread<R>(&self, work: impl FnOnce(&ThreadCounters) -> R) -> Option<R> {
        COUNTERS.with(|thread| core::ptr::eq(thread, self.thread).then(|| work(thread)))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.on_its_thread(|thread| thread.frame_limit.set(self.outer_limit));
    }
}

/// Says whether this thread's calls go uncounted, as within [`permit`](super::permit). It returns
/// the old setting, which the caller should put back.
pub fn set_paused(is_paused: bool) -> bool {
    COUNTERS.with(|thread| thread.is_paused.replace(is_paused))
}
