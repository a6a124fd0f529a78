//! The memory that a program's own allocators take for their blocks.

use std::collections::BTreeMap;

/// A smaller block only wraps one of the engine's, and there may be millions of those.
const LEAST_POOL_BYTES: u64 = 4096;

/// Adds up the blocks that only hold another allocator's. One that lies in another counts once.
#[derive(Default)]
pub struct PoolMemory {
    /// By start.
    sizes: BTreeMap<u64, u64>,
    live_bytes: u64,
    peak_bytes: u64,
}

impl PoolMemory {
    /// Counts a block from now on.
    pub fn add(&mut self, start: u64, size: u64) {
        if size < LEAST_POOL_BYTES {
            return;
        }
        let before = self.sizes.range(..=start).next_back();
        if before.is_none_or(|(&outer, &outer_size)| start - outer >= outer_size) {
            self.sizes.insert(start, size);
            self.live_bytes = self.live_bytes.saturating_add(size);
            self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        }
    }

    /// Takes the free of a block that was added.
    pub fn remove(&mut self, start: u64, size: u64) {
        if self.sizes.get(&start) == Some(&size) {
            self.sizes.remove(&start);
            self.live_bytes = self.live_bytes.saturating_sub(size);
        }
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
        let mut pools = super::PoolMemory::default();
        pools.add(1_000_000, 500_000);
        pools.add(1_000_000, 100_000);
        pools.add(1_400_000, 100_000);
        pools.remove(1_000_000, 100_000);
        pools.add(1_500_000, 40_000);
        assert_eq!(pools.peak_bytes(), 540_000);
        pools.remove(1_000_000, 500_000);
        pools.add(900_000, 510_000);
        assert_eq!(pools.peak_bytes(), 550_000);
    }
}
