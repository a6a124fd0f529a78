//! Decides when to look at the pages of live blocks.
//!
//! The game is ahead of the records that have been read. So a survey's readings are held until the
//! records catch up, and count only for blocks that are alive then.

use std::time::{Duration, Instant};

use unheap_trace::ThreadId;
use unheap_trace::build::{TraceBuilder, Result};

use super::touches::{Reading, Touches};
use crate::pace::Pace;
use crate::page_map::PageMap;
use crate::protocol::PAGE;

/// Live bytes that fall by this much, and by a hundredth, make it matter what was written before.
const LEAST_FALL_BYTES: u64 = 2 << 20;
/// At such a time there is no leisure for blocks with less left to write.
const LEAST_URGENT_BYTES: u64 = 64 << 10;

/// Why the game waits for a survey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    LargeFree,
    Exit,
}

struct Held {
    readings: Vec<Reading>,
    /// The count of records when it ended.
    until: u64,
    /// Tracked blocks before this one are taken as they are, even if they are still being filled.
    settled: u64,
}

pub(crate) struct Surveys {
    pub(crate) occasion: Option<Occasion>,
    pub(crate) has_exited: bool,
    held: Option<Held>,
    of_all: Pace,
    of_unfilled: Pace,
    of_falls: Pace,
    /// The most live bytes since the last survey.
    high_bytes: u64,
    /// The count of tracked blocks at that time.
    count_at_high: u64,
}

impl Default for Surveys {
    fn default() -> Self {
        let pace = |ms, rest| Pace::new(Duration::from_millis(ms), rest);
        let (of_all, of_unfilled, of_falls) = (pace(200, 50), pace(8, 30), pace(1, 10));
        Self {
            occasion: None,
            has_exited: false,
            held: None,
            of_all,
            of_unfilled,
            of_falls,
            high_bytes: 0,
            count_at_high: 0,
        }
    }
}

impl Surveys {
    /// The count of records at which a batch must end.
    pub(crate) fn next_stop(&self) -> u64 {
        self.held.as_ref().map_or(u64::MAX, |held| held.until)
    }

    /// Makes a survey if one is due. `head` gives the count of records that the game has taken.
    pub(crate) fn look(
        &mut self,
        touches: &Touches,
        live_bytes: u64,
        page_map: &PageMap,
        head: impl Fn() -> u64,
    ) {
        if live_bytes >= self.high_bytes {
            (self.high_bytes, self.count_at_high) = (live_bytes, touches.count);
        }
        let has_fallen =
            self.high_bytes - live_bytes >= LEAST_FALL_BYTES.max(self.high_bytes / 100);
        let (pace, least_untouched, settled) = match self.occasion.take() {
            Some(Occasion::Exit) => (None, 0, u64::MAX),
            Some(Occasion::LargeFree) => (None, LEAST_URGENT_BYTES, u64::MAX),
            None if self.has_exited || self.held.is_some() => return,
            None if has_fallen && self.of_falls.is_due() => {
                (Some(&mut self.of_falls), LEAST_URGENT_BYTES, self.count_at_high)
            }
            None if self.of_all.is_due() => (Some(&mut self.of_all), 0, 0),
            None if self.of_unfilled.is_due() => (Some(&mut self.of_unfilled), PAGE as u64, 0),
            None => return,
        };
        let began = Instant::now();
        let readings = touches.survey(least_untouched, page_map);
        if let Some(pace) = pace {
            pace.end(began);
        }
        if settled > 0 {
            (self.high_bytes, self.count_at_high) = (live_bytes, touches.count);
        }
        self.held = Some(Held { readings, until: head(), settled });
    }

    /// Takes the readings that are held, once `tail` records have been read.
    pub(crate) fn catch_up(
        &mut self,
        tail: u64,
        touches: &mut Touches,
        thread: ThreadId,
        ledger: &mut TraceBuilder,
    ) -> Result<()> {
        let Some(Held { readings, settled, .. }) = self.held.take_if(|held| held.until <= tail)
        else {
            return Ok(());
        };
        readings.iter().try_for_each(|reading| touches.take(reading, settled, thread, ledger))
    }
}
