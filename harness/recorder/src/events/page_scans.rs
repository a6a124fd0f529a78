//! Decides when to look at the pages of live blocks.
//!
//! The game is ahead of the records that have been read. So a scan's readings are held until the
//! records catch up, and count only for blocks that are alive then.

use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::time::{Duration, Instant};

use unheap_trace::ThreadId;
use unheap_trace::build::{Result, TraceBuilder};

use super::touches::{TouchReading, Touches};
use crate::os::page_map::ProcessPages;
use crate::protocol::PAGE;
use crate::throttle::Throttle;

/// Live bytes that fall by this much, and by a hundredth, make it matter what was written before.
const LEAST_FALL_BYTES: u64 = 2 << 20;
/// A scan at such a moment skips the blocks that have less left to write.
const LEAST_URGENT_BYTES: u64 = 64 << 10;

/// Why the game waits for a scan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScanTrigger {
    LargeFree,
    Exit,
}

struct PendingScan {
    readings: Vec<TouchReading>,
    /// The count of records when it ended.
    until: u64,
    /// Tracked blocks before this one are taken as they are, even if they are still being filled.
    settled: u64,
}

#[derive(Default)]
pub(crate) struct PageScans {
    pub(crate) trigger: Option<ScanTrigger>,
    pub(crate) has_exited: bool,
    pending: Option<PendingScan>,
    full_scans: Throttle,
    unfilled_scans: Throttle,
    fall_scans: Throttle,
    /// The most live bytes since the last scan.
    high_bytes: u64,
    /// The count of tracked blocks at that time.
    count_at_high: u64,
}

impl PageScans {
    pub(crate) fn new() -> Self {
        Self {
            full_scans: Throttle::new(Duration::from_millis(200), 50),
            unfilled_scans: Throttle::new(Duration::from_millis(8), 30),
            fall_scans: Throttle::new(Duration::from_millis(1), 10),
            ..Self::default()
        }
    }

    /// The count of records at which a batch must end.
    pub(crate) fn next_stop(&self) -> u64 {
        self.pending.as_ref().map_or(u64::MAX, |pending| pending.until)
    }

    /// Makes a scan if one is due. `head` is the count of records that the game has taken.
    pub(crate) fn scan_if_due(
        &mut self,
        touches: &Touches,
        live_bytes: u64,
        page_map: &ProcessPages,
        head: &AtomicU64,
    ) {
        if live_bytes >= self.high_bytes {
            (self.high_bytes, self.count_at_high) = (live_bytes, touches.count);
        }
        let has_fallen =
            self.high_bytes - live_bytes >= LEAST_FALL_BYTES.max(self.high_bytes / 100);
        let (throttle, least_untouched, settled) = match self.trigger.take() {
            Some(ScanTrigger::Exit) => (None, 0, u64::MAX),
            Some(ScanTrigger::LargeFree) => (None, LEAST_URGENT_BYTES, u64::MAX),
            None if self.has_exited || self.pending.is_some() => return,
            None if has_fallen && self.fall_scans.is_due() => {
                (Some(&mut self.fall_scans), LEAST_URGENT_BYTES, self.count_at_high)
            }
            None if self.full_scans.is_due() => (Some(&mut self.full_scans), 0, 0),
            None if self.unfilled_scans.is_due() => {
                (Some(&mut self.unfilled_scans), PAGE as u64, 0)
            }
            None => return,
        };
        let began = Instant::now();
        let readings = touches.scan(least_untouched, page_map);
        if let Some(throttle) = throttle {
            throttle.end(began);
        }
        if settled > 0 {
            (self.high_bytes, self.count_at_high) = (live_bytes, touches.count);
        }
        self.pending = Some(PendingScan { readings, until: head.load(Acquire), settled });
    }

    /// Takes the readings that are held, once `tail` records have been read.
    pub(crate) fn apply_pending(
        &mut self,
        tail: u64,
        touches: &mut Touches,
        thread: ThreadId,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let due = self.pending.take_if(|pending| pending.until <= tail);
        let Some(PendingScan { readings, settled, .. }) = due else { return Ok(()) };
        readings.iter().try_for_each(|reading| touches.apply(reading, settled, thread, builder))
    }
}
