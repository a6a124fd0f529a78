//! Keeps the recorder off the cores while a game's threads call at once on all of them.
//!
//! If it cannot keep up, it would otherwise leave those threads one core too few. They would take
//! turns, and the trace would not show that they contend. So it lets them fill the ring undisturbed,
//! and then keeps them all waiting while it reads.

use std::sync::atomic::Ordering::Acquire;

use crate::os::SharedRing;
use crate::protocol::RECORDS;
use crate::ring::RingReader;

/// With this many records unread, the recorder is not keeping up.
const BACKLOG: u64 = RECORDS / 32;
/// With fewer records in a millisecond, it will be again.
const FLOOD_PER_MS: u64 = 4000;

pub(crate) struct Backpressure {
    cores: u32,
    is_draining: bool,
}

impl Backpressure {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |it| it.get() as u32);
        Self { cores, is_draining: false }
    }

    /// Ends a batch. `is_idle` says that there was no more to read.
    pub(crate) fn end_batch(
        &mut self,
        ring: &SharedRing,
        records: &mut RingReader<'_>,
        is_idle: bool,
    ) {
        if self.is_draining && !is_idle {
            return;
        }
        records.end_batch();
        ring.wake_waiters();
        let head = || ring.head.0.load(Acquire);
        let is_behind =
            std::mem::take(&mut self.is_draining) || head().saturating_sub(records.tail) > BACKLOG;
        if is_idle && !is_behind {
            records.threads_seen = 0;
        } else if is_behind && self.cores > 1 && records.threads_seen.count_ones() >= self.cores {
            records.threads_seen = 0;
            let mut last = head();
            loop {
                ring.wait(1);
                let before = std::mem::replace(&mut last, head());
                if last - before < FLOOD_PER_MS {
                    break;
                }
            }
            self.is_draining = last - records.tail > BACKLOG;
        }
    }
}
