//! Finds the calls that threads made at the same time.
//!
//! A *burst* is calls of one thread with no other's between them. Threads that run at once cut each
//! other's bursts short, and threads that take turns do not.

/// A longer burst ran alone.
pub(super) const LONGEST_CONCURRENT_BURST: usize = 100;
/// A thread is busy in a window if it made one in so many of the mixed calls.
const BUSY_PARTS: u32 = 32;
/// Threads ran at once throughout a window if one in so many of its calls is mixed.
const THROUGHOUT_PARTS: u32 = 3;

/// How far threads ran at once in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Concurrency {
    /// Those in short bursts, or else all.
    pub(crate) calls: u32,
    /// So many were in short bursts that the long ones are put down to the recorder, which takes a
    /// core from some thread now and then.
    pub(crate) is_throughout: bool,
    pub(crate) busy_threads: u32,
}

#[derive(Default)]
pub(super) struct ConcurrencyCounter {
    lane: u16,
    burst: u32,
    /// A thread's start or end has come within the burst, and the replay keeps to the order there.
    is_fenced: bool,
    all_calls: u32,
    calls_by_lane: Vec<u32>,
}

impl ConcurrencyCounter {
    #[inline(always)]
    pub(super) fn add(&mut self, lane: u16) {
        if lane != self.lane {
            self.switch_to(lane);
        }
        self.burst += 1;
        self.all_calls += 1;
    }

    pub(super) fn fence(&mut self) {
        self.is_fenced = true;
    }

    fn switch_to(&mut self, lane: u16) {
        let (last, burst) = (usize::from(self.lane), std::mem::take(&mut self.burst));
        if burst as usize <= LONGEST_CONCURRENT_BURST && !self.is_fenced {
            self.calls_by_lane.resize(self.calls_by_lane.len().max(last + 1), 0);
            self.calls_by_lane[last] += burst;
        }
        (self.lane, self.is_fenced) = (lane, false);
    }

    /// Ends a window.
    pub(super) fn take(&mut self) -> Concurrency {
        let mixed: u32 = self.calls_by_lane.iter().sum();
        let busy = self.calls_by_lane.iter().filter(|&&own| own > mixed / BUSY_PARTS);
        let all_calls = std::mem::take(&mut self.all_calls);
        let is_throughout = mixed >= all_calls / THROUGHOUT_PARTS;
        let calls = if is_throughout { all_calls } else { mixed };
        let concurrency = Concurrency { calls, is_throughout, busy_threads: busy.count() as u32 };
        self.calls_by_lane.clear();
        self.burst = self.burst.min(LONGEST_CONCURRENT_BURST as u32 + 1);
        if concurrency.busy_threads > 1 { concurrency } else { Concurrency::default() }
    }
}
