//! What a heap says of itself.

use super::extents::{COMMON, ZoneId};
use super::shard::set::Shards;

/// A [`Heap`](crate::Heap)'s bytes. Slabs and threads' caches count as used, whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUsage {
    /// In use now.
    pub used: usize,
    /// The most that were ever in use, or kept free for a busy thread.
    pub peak: usize,
    /// The rest of a fixed region, or of a growing heap's address space.
    pub free: usize,
    /// The longest run of free bytes. Far below `free`, it shows fragmentation.
    pub largest_hole: usize,
    /// Free, but not given back to the system. In a fixed region, 0.
    pub retained: usize,
}

impl HeapUsage {
    pub(super) fn of(shards: &Shards) -> Self {
        let mut largest_hole = 0;
        for mut shard in shards.ids().map(|id| shards.lock(id)) {
            shard.collect(usize::MAX);
            largest_hole = largest_hole.max(shard.longest_hole_bytes());
        }
        let central = &mut *shards.central();
        let (totals, peak) = (central.totals(), central.retention.peak_used);
        let used = totals.used.saturating_sub(shards.held_bytes().free);
        let holes = ZoneId::ALL.map(|zone| central.zone(zone).longest_hole_bytes());
        Self {
            used,
            peak,
            free: shards.capacity - used,
            largest_hole: holes.into_iter().fold(largest_hole, usize::max),
            retained: totals.dirty.saturating_sub(used),
        }
    }
}

/// How often a [`Heap`](crate::Heap)'s calls went past their thread's cache. These counts do not
/// depend on the number of cores, so they show on a small machine what a large one would contend for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapSharing {
    /// Times that a lock was taken which all threads share.
    pub shared_locks: u64,
    /// Times that a busy thread's own shard was locked.
    pub shard_locks: u64,
    /// Atomic writes that passed freed blocks from one thread to another.
    pub shared_writes: u64,
}

impl HeapSharing {
    pub(super) fn of(shards: &Shards) -> Self {
        let mut sum = Self { shared_locks: shards.central.lock().times_locked, ..Self::default() };
        for (id, shard) in shards.ids().filter_map(|id| Some((id, shards.get(id)?))) {
            let state = shard.state.lock();
            let locks = if id == COMMON { &mut sum.shared_locks } else { &mut sum.shard_locks };
            *locks += state.times_locked;
            sum.shared_writes += state.shared_writes;
        }
        sum
    }
}
