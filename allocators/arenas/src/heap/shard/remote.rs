//! Frees blocks to whichever shard owns them, and collects those that others have freed.

use core::sync::atomic::Ordering;

use super::LockedShard;
use crate::heap::extents::{RecordId, Relaxed, bytes};

/// Past this, the thread that frees also empties the inbox, since its owner seems to be idle.
const MOST_BACKLOG: usize = 4 << 20;

impl LockedShard<'_> {
    /// Takes back blocks of any extent. One that is no slab has only bit 0.
    #[inline]
    pub(super) fn free_bits(&mut self, id: RecordId, bits: usize) {
        if self.extents[id].owner.get() == self.id {
            return self.free_own(id, bits);
        }
        self.state.shared_writes += 1;
        if self.extents[id].remote().add(bits) {
            self.post(id);
        }
    }

    /// Takes in what other threads have freed, from at most so many extents.
    #[inline]
    pub(in crate::heap) fn collect(&mut self, most: usize) {
        if self.shard.remote.backlog.get() > 0 {
            self.collect_backlog(most);
        }
    }

    #[inline(never)]
    fn collect_backlog(&mut self, most: usize) {
        let (extents, remote) = (self.extents, &self.shard.remote);
        let mut granules = 0u32;
        for id in (0..most).map_while(|_| remote.inbox.take(|id| extents[id].remote())) {
            granules = granules.wrapping_add(extents[id].length.get());
            self.state.shared_writes += 2;
            if extents[id].owner.get() == self.id {
                self.free_own(id, extents[id].remote().take());
            } else {
                // Another shard has adopted the slab meanwhile.
                self.post(id);
            }
        }
        remote.backlog.fetch_sub(granules, Ordering::Relaxed);
        self.state.shared_writes += 1;
    }

    #[inline(never)]
    fn post(&mut self, id: RecordId) {
        let extent = &self.extents[id];
        let (owner, length) = (extent.owner.load(Ordering::Acquire), extent.length.get());
        let Some(shard) = self.shards.get(owner) else { return };
        let backlog = shard.remote.backlog.fetch_add(length, Ordering::Relaxed);
        shard.remote.inbox.post(id, extent.remote());
        self.state.shared_writes += 2;
        if bytes(backlog.wrapping_add(length)) > MOST_BACKLOG {
            self.overfull = Some(owner);
        }
    }
}
