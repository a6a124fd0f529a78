//! What the main thread does between calls, besides starting and ending threads.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use unheap_backends::Backend;

use super::crew::Stage;
use crate::os::clock;
use crate::protocol::Task;

/// How often a sleeping worker shows that it has not hung.
const BEAT_NS: u64 = 10_000_000;

impl<B: Backend> Stage<'_, B> {
    /// Sleeps until this long after a reading of the clock.
    pub(super) fn sleep(&self, since_ns: u64, ms: u32) {
        let due = since_ns + u64::from(ms) * 1_000_000;
        while let Some(left) = due.checked_sub(clock::now()) {
            std::thread::sleep(Duration::from_nanos(left.min(BEAT_NS)));
            self.link.board().beats.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn take_readings(&self, purge: bool) -> io::Result<()> {
        let Self { backend, link, statm } = self;
        if let Task::Memory { .. } = link.job.task {
            let usage = statm.usage()?;
            let purged = if purge && backend.purge() { statm.read()?[0] } else { 0 };
            link.amend_reply(|reply| (reply.usage, reply.purged_resident_bytes) = (usage, purged));
        }
        Ok(())
    }
}
