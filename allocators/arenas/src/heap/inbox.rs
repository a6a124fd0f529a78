//! How a thread frees blocks of another thread's shard without taking that shard's lock.
//!
//! It sets the blocks' bits in their extent's record. If it is the first to set any, it also posts
//! the record to the shard's inbox. The shard later takes the record out, and then its bits.
//!
//! `ci/loom` compiles this file with loom's atomics, so it must use nothing else of the crate.

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::atomic::{AtomicU32, AtomicUsize};

const EMPTY: u32 = 0;

/// The fields of a record that other threads write to.
#[derive(Clone, Copy)]
pub(super) struct RemoteFrees<'a> {
    pub(super) bits: &'a AtomicUsize,
    pub(super) next: &'a AtomicU32,
}

impl RemoteFrees<'_> {
    /// Returns whether the caller must now post the record. If not, it must not use it again.
    #[inline]
    pub(super) fn add(self, bits: usize) -> bool {
        // It releases the blocks' content. It acquires, since `next` may only just have been read.
        self.bits.fetch_or(bits, AcqRel) == 0
    }

    /// Only the thread that took the record out of an inbox may call this.
    #[inline]
    pub(super) fn take(self) -> usize {
        self.bits.swap(0, AcqRel)
    }
}

/// A lock-free stack of records. Any thread may post, but only one at a time may take. So a record
/// cannot leave and come back while the taker looks at it, and there is no ABA problem.
#[derive(Default)]
pub(super) struct Inbox {
    top: AtomicU32,
}

impl Inbox {
    /// `id` must not be 0.
    #[inline]
    pub(super) fn post(&self, id: u32, record: RemoteFrees<'_>) {
        let _ = self.top.fetch_update(Release, Relaxed, |top| {
            record.next.store(top, Relaxed);
            Some(id)
        });
    }

    #[inline]
    pub(super) fn take<'a>(&self, record_of: impl Fn(u32) -> RemoteFrees<'a>) -> Option<u32> {
        let next = |top: u32| (top != EMPTY).then(|| record_of(top).next.load(Relaxed));
        self.top.fetch_update(Acquire, Acquire, next).ok()
    }
}
