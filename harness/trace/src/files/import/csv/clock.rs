//! Follows a CSV trace's times, and notices rows that are out of order.

use crate::ThreadId;

const NS_PER_MS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Clock {
    start_ns: Option<u64>,
    previous_ns: u64,
    previous_ns_by_thread: Vec<u64>,
}

impl Clock {
    pub(super) fn has_started(&self) -> bool {
        self.start_ns.is_some()
    }

    /// The milliseconds since the first row.
    pub(super) fn elapsed_ms(&mut self, now_ns: u64) -> u64 {
        now_ns.saturating_sub(*self.start_ns.get_or_insert(now_ns)) / NS_PER_MS
    }

    /// Notes a row's time, and says whether it is out of order. Threads race from the clock to the
    /// file, so between two of them a step back counts only if a trace could keep it.
    pub(super) fn runs_backwards(&mut self, thread: ThreadId, now_ns: u64) -> bool {
        let by_thread = &mut self.previous_ns_by_thread;
        by_thread.resize(by_thread.len().max(thread.index() + 1), 0);
        let own = std::mem::replace(&mut by_thread[thread.index()], now_ns);
        let any = std::mem::replace(&mut self.previous_ns, now_ns);
        now_ns < own || any.saturating_sub(now_ns) >= NS_PER_MS
    }
}
