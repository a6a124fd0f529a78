//! Notices a buffer that is allocated again and again in one place. Dropping its pages each time
//! would cost the game a page fault for each, so it mostly keeps them, and counts as written as far
//! as it has been since the last drop.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

const INDEX_BITS: u32 = 14;
/// Time is counted in steps of this many milliseconds, and a buffer is forgotten after two.
const STEP_MS: u32 = 512;

/// From the low end: a byte of uses, a byte of time, and the rest of the key's hash.
static BUFFERS: [AtomicU64; 1 << INDEX_BITS] = [const { AtomicU64::new(0) }; 1 << INDEX_BITS];

/// Counts a use of the place, and says whether its pages should be dropped this time.
pub(crate) fn is_due(address: usize, size: usize, now_ms: u32) -> bool {
    let key = (address as u64) << 6 | u64::from(size.ilog2());
    let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let entry = &BUFFERS[(hash >> (u64::BITS - INDEX_BITS)) as usize];
    let (known, now) = (entry.load(Relaxed), (now_ms / STEP_MS) as u8);
    let is_same = known >> 16 == hash >> 16 && now.wrapping_sub((known >> 8) as u8) <= 1;
    let uses = if is_same { (known as u8).checked_add(1).unwrap_or(128) } else { 0 };
    entry.store(hash >> 16 << 16 | u64::from(now) << 8 | u64::from(uses), Relaxed);
    matches!(uses, 0..4 | 32 | 128)
}
