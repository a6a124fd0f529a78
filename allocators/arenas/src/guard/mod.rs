//! Guards that keep allocations out of a frame, in release builds too.
//!
//! They watch the calling thread's use of the global allocator, which must be [`Guarded`]. If it is
//! not, every guard fails, since one that saw nothing would pass.
//!
//! ```
//! use std::alloc::System;
//! use unheap_arenas::guard::{self, FrameAllowance, Guarded};
//!
//! #[global_allocator]
//! static GLOBAL: Guarded<System> = Guarded::new(System);
//!
//! fn main() {
//!     let mut allowance = FrameAllowance::new(2, 4096);
//!     let mut enemies = Vec::with_capacity(100);
//!     guard::no_alloc(|| enemies.push("imp"));
//!     assert!(guard::try_no_alloc(|| enemies.clone()).is_err());
//!     assert_eq!(allowance.end_frame().allocations, 2);
//! }
//! ```
//!
//! An allocator may not unwind, so a guard lets the allocation through, and fails when it ends. To
//! see where that was, use [`Guarded::on_breach`].

mod counters;
pub mod foreign;

use core::fmt;
use core::marker::PhantomData;

use counters::{COUNTERS, with_flag};
pub use counters::{Counts, Guarded};

/// Why a guard failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GuardError {
    /// The global allocator is not [`Guarded`].
    NotInstalled,
    /// This much was allocated, which is more than was allowed.
    Exceeded(Counts),
}

impl fmt::Display for GuardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled => {
                f.write_str("guards see nothing; wrap the #[global_allocator] in `Guarded`")
            }
            Self::Exceeded(Counts { allocations, bytes, .. }) => write!(
                f,
                "allocations: {allocations}, of {bytes} bytes in all, which is more than is allowed \
                 here; `Guarded::on_breach` shows where"
            ),
        }
    }
}

impl core::error::Error for GuardError {}

/// Does some work, and counts what it allocates on this thread.
///
/// # Panics
/// If the global allocator is not [`Guarded`].
#[track_caller]
pub fn count<R>(work: impl FnOnce() -> R) -> (R, Counts) {
    or_panic(try_count(work))
}

/// As [`count`], but returns an error. The work is done in any case.
pub fn try_count<R>(work: impl FnOnce() -> R) -> Result<(R, Counts), GuardError> {
    let before = now();
    let result = work();
    Ok((result, check_limit(before, Counts::UNLIMITED)?))
}

/// Does some work that must not allocate or reallocate. It may free.
///
/// # Panics
/// If it did, or if the global allocator is not [`Guarded`].
#[track_caller]
pub fn no_alloc<R>(work: impl FnOnce() -> R) -> R {
    or_panic(try_no_alloc(work))
}

/// As [`no_alloc`], but returns an error. The work is done in any case.
pub fn try_no_alloc<R>(work: impl FnOnce() -> R) -> Result<R, GuardError> {
    let before = now();
    let result = COUNTERS.with(|thread| with_flag(&thread.is_forbidden, true, work));
    check_limit(before, Counts::NONE).map(|_| result)
}

/// Does some work that no guard sees, not even one within it, such as reporting an error.
pub fn permit<R>(work: impl FnOnce() -> R) -> R {
    COUNTERS.with(|thread| with_flag(&thread.is_paused, true, work))
}

/// What the thread that makes it may allocate in each frame. A thread should have one at a time.
#[derive(Debug)]
pub struct FrameAllowance {
    limit: Counts,
    frame_start: Counts,
    thread: PhantomData<*const ()>,
}

impl FrameAllowance {
    /// Begins the first frame.
    pub fn new(allocations: u64, bytes: u64) -> Self {
        let limit = Counts { allocations, bytes, frees: 0 };
        let mut allowance = Self { limit, frame_start: Counts::NONE, thread: PhantomData };
        allowance.begin_frame();
        allowance
    }

    /// Begins the next frame, and returns the counts of the last.
    ///
    /// # Panics
    /// If they are over the allowance, or if the global allocator is not [`Guarded`].
    #[track_caller]
    pub fn end_frame(&mut self) -> Counts {
        or_panic(self.try_end_frame())
    }

    /// As [`end_frame`](Self::end_frame), but returns an error.
    pub fn try_end_frame(&mut self) -> Result<Counts, GuardError> {
        let result = check_limit(self.frame_start, self.limit);
        self.begin_frame();
        result
    }

    fn begin_frame(&mut self) {
        self.frame_start = now();
        let allocations = self.frame_start.allocations.saturating_add(self.limit.allocations);
        let bytes = self.frame_start.bytes.saturating_add(self.limit.bytes);
        COUNTERS.with(|thread| thread.frame_limit.set(Counts { allocations, bytes, frees: 0 }));
    }
}

impl Drop for FrameAllowance {
    fn drop(&mut self) {
        COUNTERS.with(|thread| thread.frame_limit.set(Counts::UNLIMITED));
    }
}

fn now() -> Counts {
    COUNTERS.with(|thread| thread.counts.get())
}

fn check_limit(start: Counts, limit: Counts) -> Result<Counts, GuardError> {
    match now().since(start) {
        _ if !counters::is_installed() => Err(GuardError::NotInstalled),
        counts if counts.exceeds(limit) => Err(GuardError::Exceeded(counts)),
        counts => Ok(counts),
    }
}

#[track_caller]
fn or_panic<T>(result: Result<T, GuardError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
