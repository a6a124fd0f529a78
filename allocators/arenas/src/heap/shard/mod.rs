//! A busy thread's own part of the heap: its slabs, and the free extents that it will soon need.
//!
//! A shard has a lock, so that another thread can take its idle memory away. In steady work only
//! its own thread takes that lock. Other threads free its blocks through its inbox.
//!
//! A thread may lock the central part while it has a shard, and may only *try* a second shard.

mod allowance;
mod blocks;
mod chunks;
mod free_extents;
mod remote;
pub(super) mod set;
mod slabs;

use core::ops::Deref;
use core::sync::atomic::{AtomicU32, AtomicUsize};

pub(super) use self::blocks::{FreshBlock, extent_size, zone_for};
pub(super) use self::chunks::{FRAME_SLOTS, chunk_length};

use self::allowance::Allowance;
use self::set::Shards;
use super::extents::{Extents, NONE, OwnerId, RecordId, RecordList, Relaxed};
use super::holes::Holes;
use super::inbox::Inbox;
use super::size_class::SizeClass;
use crate::lock::{Guard, Lock};

/// Keeps a value off its neighbours' cache lines, which the CPU fetches in pairs.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CachePadded<T>(pub(super) T);

impl<T> Deref for CachePadded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

pub(super) struct Shard {
    pub(super) state: Lock<ShardState>,
    remote: CachePadded<Remote>,
    /// Copies of what the state holds, to be read without its lock.
    free_bytes: AtomicUsize,
    peak_chunk_bytes: AtomicUsize,
    /// How many threads call it home. The set's roster lock covers changes.
    threads: AtomicU32,
}

/// What other threads write to.
#[derive(Default)]
struct Remote {
    inbox: Inbox,
    /// The granules of the extents in the inbox.
    backlog: AtomicU32,
}

pub(super) struct ShardState {
    /// For each class, the slabs that have both free blocks and used ones.
    slabs: [RecordId; SizeClass::WITH_SLABS],
    /// For each zone.
    holes: [Holes; 2],
    free_bytes: usize,
    allowance: Allowance,
    spare_records: RecordList,
    /// The frame arenas' chunks, by their last frame modulo [`FRAME_SLOTS`].
    expiring: [RecordList; FRAME_SLOTS],
    chunk_bytes: usize,
    /// Whether it had a call in this window of frames, or else in the last.
    was_used: bool,
    is_idle: bool,
    pub(super) times_locked: u64,
    /// The atomic writes to other shards' records and inboxes, and to its own inbox.
    pub(super) shared_writes: u64,
}

impl Shard {
    fn new(allowance: Allowance) -> Self {
        let state = ShardState {
            slabs: [NONE; _],
            holes: [Holes::EMPTY; 2],
            free_bytes: 0,
            allowance,
            spare_records: RecordList::EMPTY,
            expiring: [RecordList::EMPTY; _],
            chunk_bytes: 0,
            was_used: true,
            is_idle: false,
            times_locked: 0,
            shared_writes: 0,
        };
        Self {
            state: Lock::new(state),
            remote: CachePadded::default(),
            free_bytes: AtomicUsize::new(0),
            peak_chunk_bytes: AtomicUsize::new(0),
            threads: AtomicU32::new(0),
        }
    }
}

/// A shard whose lock is held. When dropped, it gives back the free extents that it may not keep.
pub(super) struct LockedShard<'a> {
    shards: &'a Shards,
    extents: &'a Extents,
    id: OwnerId,
    shard: &'a Shard,
    state: Guard<'a, ShardState>,
    /// How far its calls have raised the footprint.
    pub(super) growth: usize,
    /// Another shard, whose thread has not been emptying its inbox.
    pub(super) overfull: Option<OwnerId>,
}

impl LockedShard<'_> {
    /// Notes a call by one of its threads. Returns how often it has been locked.
    #[inline]
    pub(super) fn note_use(&mut self) -> u64 {
        (self.state.was_used, self.state.is_idle) = (true, false);
        self.state.times_locked
    }

    /// Ends a window of frames.
    pub(super) fn end_window(&mut self) {
        let state = &mut *self.state;
        state.is_idle = !core::mem::take(&mut state.was_used);
        state.allowance.end_window(state.free_bytes);
    }

    /// Its last thread has ended.
    pub(super) fn retire(&mut self) {
        (self.state.was_used, self.state.is_idle) = (false, true);
        self.give_everything_back();
        self.offer_slabs();
    }

    /// Takes time in proportion to what it holds.
    pub(super) fn give_everything_back(&mut self) {
        self.collect(usize::MAX);
        self.give_back(usize::MAX, usize::MAX);
        let all = self.state.spare_records.count();
        self.state.spare_records.give(self.extents, all, &mut self.shards.central().spare_records);
    }

    pub(super) fn capacity(&self) -> usize {
        self.shards.capacity
    }

    pub(super) fn extents(&self) -> &Extents {
        self.extents
    }
}

impl Drop for LockedShard<'_> {
    #[inline]
    fn drop(&mut self) {
        let state = &mut *self.state;
        if let Some(surplus) = state.allowance.surplus(state.free_bytes, state.is_idle) {
            let given = self.give_back(surplus, free_extents::MOST_GIVEN_BACK);
            self.state.allowance.gave_back(given);
        }
        self.shard.free_bytes.set(self.state.free_bytes);
    }
}
