//! What the main thread does between calls, besides starting and ending threads.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use unheap_backends::Backend;

use super::threads::ReplayContext;
use crate::os::clock;
use crate::protocol::Task;

/// How often a sleeping worker shows that it has not hung.
const HEARTBEAT_NS: u64 = 10_000_000;

impl<B: Backend> ReplayContext<'_, B> {
    /// Sleeps until this long after a reading of the clock.
    pub(super) fn sleep(&self, since_ns: u64, ms: u32) {
        let due = since_ns + u64::from(ms) * 1_000_000;
        while let Some(left) = due.checked_sub(clock::now()) {
            std::thread::sleep(Duration::from_nanos(left.min(HEARTBEAT_NS)));
            self.parent.board().heartbeats.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn take_readings(&self, purge: bool) -> io::Result<()> {
        let Self { backend, parent, statm } = self;
        if let Task::Memory { .. } = parent.job.task {
            let usage = statm.usage()?;
            let purged = if purge && backend.purge() { statm.read()?[0] } else { 0 };
            parent
                .amend_reply(|reply| (reply.usage, reply.purged_resident_bytes) = (usage, purged));
        }
        Ok(())
    }
}
