//! What every candidate keeps to, so that none wins by a trick or endangers the machine.

use super::result::{FAIR_LIVE_BYTES, Goal};

/// The least bound on live bytes that a hunt can work with.
pub(crate) const LEAST_LIVE_BOUND: u64 = 64 << 10;
/// In a hunt for stalls, the bound is this many times the largest block. Copying or unmapping a
/// giant block is slow in every allocator, and would hide what is peculiar to this one.
const BLOCKS_IN_BOUND: u64 = 8;
const MOST_THREADS: u64 = 16;
/// About a million calls, or 1 GiB of blocks.
const USUAL_WORK: u64 = 1 << 20;

pub(super) const SMALLEST_BLOCK: u64 = 8;
/// Writing this many bytes takes about as long as replaying a call. Either is one unit of *work*.
pub(super) const BYTES_PER_WORK: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct HuntLimits {
    /// Live bytes never pass this.
    pub(super) most_live: u64,
    /// Every trace ends with at least this much live.
    pub(super) least_live: u64,
    pub(super) largest_block: u64,
    pub(super) threads: u64,
    pub(super) most_work: u64,
}

impl HuntLimits {
    pub(super) fn new(goal: Goal, most_live: u64, is_thread_safe: bool) -> Self {
        let (least_live, largest_block) = match goal {
            Goal::Fragmentation => (FAIR_LIVE_BYTES.min(most_live), most_live),
            Goal::Latency => (0, (most_live / BLOCKS_IN_BOUND).min(u32::MAX.into())),
        };
        Self {
            most_live,
            least_live,
            largest_block,
            threads: if is_thread_safe { MOST_THREADS } else { 1 },
            most_work: USUAL_WORK.max(most_live / BYTES_PER_WORK * 2),
        }
    }
}
