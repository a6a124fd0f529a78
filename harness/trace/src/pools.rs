//! The memory that a program's own allocators take for their blocks.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Name;

/// A smaller block only wraps one of the engine's, and there may be millions of those.
const LEAST_POOL_BYTES: u64 = 4096;

/// Adds up the blocks that only hold another allocator's. One that lies in another counts once.
#[derive(Default)]
pub struct PoolMemory {
    by_start: BTreeMap<u64, Pool>,
    starts_by_allocator: FxHashMap<Name, FxHashSet<u64>>,
    live_bytes: u64,
    peak_bytes: u64,
}

struct Pool {
    size: u64,
    /// The one that it came from.
    allocator: Option<Name>,
}

impl PoolMemory {
    /// Says whether the block counts from now on. If so, its free must be passed on.
    pub fn add(&mut self, start: u64, size: u64, allocator: Option<Name>) -> bool {
        let is_around = |(&outer, pool): (&u64, &Pool)| start - outer < pool.size;
        if size < LEAST_POOL_BYTES
            || self.by_start.range(..=start).next_back().is_some_and(is_around)
        {
            return false;
        }
        self.by_start.insert(start, Pool { size, allocator });
        allocator.map(|name| self.starts_by_allocator.entry(name).or_default().insert(start));
        self.live_bytes = self.live_bytes.saturating_add(size);
        self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        true
    }

    /// Takes the free of a block that counts.
    pub fn remove(&mut self, start: u64) {
        let Some(Pool { size, allocator }) = self.by_start.remove(&start) else { return };
        allocator
            .and_then(|name| self.starts_by_allocator.get_mut(&name))
            .map(|all| all.remove(&start));
        self.live_bytes = self.live_bytes.saturating_sub(size);
    }

    /// Takes the free of all blocks that came from an allocator.
    pub fn reset(&mut self, allocator: Name) {
        let starts = self.starts_by_allocator.remove(&allocator).unwrap_or_default();
        starts.into_iter().for_each(|start| self.remove(start));
    }

    /// The most that they have held at once.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_outermost_live_blocks_count() {
        let (mut pools, level) =
            (super::PoolMemory::default(), crate::Symbols::default().intern("level"));
        assert!(pools.add(100_000, 50_000, None));
        assert!(!pools.add(100_000, 10_000, None) && !pools.add(140_000, 10_000, Some(level)));
        assert!(pools.add(150_000, 5000, Some(level)));
        assert_eq!(pools.peak_bytes(), 55_000);
        pools.remove(100_000);
        pools.reset(level);
        pools.add(90_000, 56_000, None);
        assert_eq!(pools.peak_bytes(), 56_000);
    }
}
