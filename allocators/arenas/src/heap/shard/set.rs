//! All of a heap's shards, with the central part that they share.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, Ordering};

use super::allowance::{self, Allowance};
use super::{CachePadded, LockedShard, Shard, ShardState};
use crate::heap::area::Area;
use crate::heap::backing::{MOST_SHARDS, SHARD_ALIGN, SHARD_BYTES};
use crate::heap::central::Central;
use crate::heap::extents::{COMMON, Extents, OwnerId, Relaxed, bytes};
use crate::heap::retention::ShardBytes;
use crate::heap::size_class::SizeClass;
use crate::lock::{Guard, Lock};

const _: () = assert!(size_of::<Shard>() <= SHARD_BYTES && align_of::<Shard>() <= SHARD_ALIGN);

pub(in crate::heap) struct Shards {
    pub(in crate::heap) extents: Extents,
    /// The most bytes of blocks that the heap could hold.
    pub(in crate::heap) capacity: usize,
    /// For each class, a shard whose slabs others may adopt, or 0.
    pub(super) offers: [AtomicU8; SizeClass::WITH_SLABS],
    /// The shards after the common one. Each is set up when it is first needed.
    others: NonNull<Shard>,
    last: AtomicU8,
    /// The memory of `others`.
    roster: Lock<Area>,
    common: Shard,
    pub(in crate::heap) central: CachePadded<Lock<Central>>,
}

/// Every lock of a set.
pub(in crate::heap) struct AllLocks<'a> {
    _roster: Guard<'a, Area>,
    _shards: [Option<Guard<'a, ShardState>>; MOST_SHARDS + 1],
    _central: Guard<'a, Central>,
}

impl Shards {
    pub(in crate::heap) fn new(
        extents: Extents,
        capacity: usize,
        central: Central,
        room: Area,
    ) -> Self {
        Self {
            extents,
            capacity,
            offers: [const { AtomicU8::new(0) }; _],
            others: room.start().cast(),
            last: AtomicU8::new(COMMON),
            roster: Lock::new(room),
            common: Shard::new(Allowance::NOTHING),
            central: CachePadded(Lock::new(central)),
        }
    }

    #[inline]
    pub(in crate::heap) fn central(&self) -> Guard<'_, Central> {
        let mut central = self.central.lock();
        central.times_locked += 1;
        central
    }

    pub(in crate::heap) fn ids(&self) -> impl Iterator<Item = OwnerId> + use<> {
        COMMON..=self.last.load(Ordering::Acquire)
    }

    #[inline]
    pub(in crate::heap) fn get(&self, id: OwnerId) -> Option<&Shard> {
        let Some(index) = id.checked_sub(COMMON + 1) else { return Some(&self.common) };
        // SAFETY: a shard is written before `last` reaches it, and is then only shared.
        let shard = || unsafe { self.others.add(index.into()).as_ref() };
        (id <= self.last.load(Ordering::Acquire)).then(shard)
    }

    #[inline]
    pub(in crate::heap) fn lock(&self, id: OwnerId) -> LockedShard<'_> {
        let shard = self.get(id).expect("an id comes from the set");
        self.locked(id, shard, shard.state.lock())
    }

    pub(in crate::heap) fn try_lock(&self, id: OwnerId) -> Option<LockedShard<'_>> {
        let shard = self.get(id)?;
        Some(self.locked(id, shard, shard.state.try_lock()?))
    }

    pub(in crate::heap) fn lock_all(&self) -> AllLocks<'_> {
        let _roster = self.roster.lock();
        let lock = |index: usize| self.get(COMMON + index as u8).map(|shard| shard.state.lock());
        let _shards = core::array::from_fn(lock);
        AllLocks { _roster, _shards, _central: self.central.lock() }
    }

    /// Finds a home for a busy thread: a shard with no thread if there can be one, or else the one
    /// with the fewest.
    #[cold]
    pub(in crate::heap) fn join(&self) -> OwnerId {
        let room = &mut *self.roster.lock();
        let shards = self.ids().skip(1).filter_map(|id| Some((id, self.get(id)?)));
        let quietest = shards.min_by_key(|(_, shard)| shard.threads.get());
        let is_free = quietest.is_some_and(|(_, shard)| shard.threads.get() == 0);
        let added = if is_free { None } else { self.add(room) };
        let Some((id, shard)) = added.or(quietest) else { return COMMON };
        shard.threads.set(shard.threads.get() + 1);
        id
    }

    #[cold]
    pub(in crate::heap) fn leave(&self, id: OwnerId) {
        let Some(shard) = self.get(id).filter(|_| id != COMMON) else { return };
        let roster = self.roster.lock();
        let threads = shard.threads.get() - 1;
        shard.threads.set(threads);
        drop(roster);
        if threads == 0 {
            self.lock(id).retire();
        }
    }

    /// What the shards hold, as they last said.
    pub(in crate::heap) fn held_bytes(&self) -> ShardBytes {
        self.ids().filter_map(|id| self.get(id)).fold(ShardBytes::default(), |sum, shard| {
            ShardBytes {
                free: sum.free + shard.free_bytes.get(),
                peak_chunks: sum.peak_chunks + shard.peak_chunk_bytes.get(),
            }
        })
    }

    /// The shards that seem to hold more free memory than any busy thread may.
    pub(in crate::heap) fn with_surplus(&self) -> impl Iterator<Item = OwnerId> {
        let held = |shard: &Shard| shard.free_bytes.get() + bytes(shard.remote.backlog.get());
        self.ids().filter(move |&id| self.get(id).map_or(0, held) > allowance::LEAST)
    }

    fn add(&self, room: &mut Area) -> Option<(OwnerId, &Shard)> {
        let id = self.last.get() + 1;
        let count = usize::from(id - COMMON);
        (count <= MOST_SHARDS).then_some(())?;
        if room.committed() < count * SHARD_BYTES {
            room.grow(count * SHARD_BYTES)?;
        }
        // SAFETY: the place is committed and aligned, and no one reads it until `last` reaches it.
        unsafe {
            self.others.add(count - 1).write(Shard::new(Allowance::in_heap_of(self.capacity)))
        };
        self.last.store(id, Ordering::Release);
        Some((id, self.get(id)?))
    }

    #[inline]
    fn locked<'a>(
        &'a self,
        id: OwnerId,
        shard: &'a Shard,
        mut state: Guard<'a, ShardState>,
    ) -> LockedShard<'a> {
        state.times_locked += 1;
        LockedShard {
            shards: self,
            extents: &self.extents,
            id,
            shard,
            state,
            growth: 0,
            overfull: None,
        }
    }
}
