//! What the parent and the worker of a trial share. As on a replay's board, the parent reads only
//! plain numbers from it.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, AtomicU64};

use unheap_backends::HeapSize;
use unheap_check::harness::{Refusal, Tally, Trial};
use unheap_check::{Rule, Violation};
use unheap_trace::Event;

use crate::protocol::Text;

/// The first argument of a trial's worker. The back end follows.
pub(crate) const TRIAL_FLAG: &str = "--internal-trial";

/// The most events on shared memory. Only the pages that hold some cost anything.
pub(super) const EVENT_WINDOW: usize = 1 << 17;

#[repr(C)]
pub(crate) struct Board {
    /// Counts the parent's turns.
    pub(crate) requests: AtomicU32,
    /// Counts the worker's turns.
    pub(crate) replies: AtomicU32,
    /// The event under way, or 0 for a call that the oracle added.
    pub(crate) event: AtomicU64,
    /// 1 while a block is read or written, and 0 while the allocator is called.
    pub(crate) is_touching: AtomicU64,
    /// Changes at every step, from 0 until the back end is open.
    pub(crate) heartbeats: AtomicU64,
    pub(crate) job: UnsafeCell<TrialJob>,
    pub(crate) reply: UnsafeCell<Reply>,
    /// How many events there are. With none, the trace has ended.
    pub(crate) count: AtomicU32,
    pub(crate) events: UnsafeCell<[MaybeUninit<Event>; EVENT_WINDOW]>,
}

// SAFETY: the cells change only in turns, which the atomic counters order.
unsafe impl Sync for Board {}

/// Written before the worker starts.
#[derive(Clone, Copy)]
pub(crate) struct TrialJob {
    pub(crate) trial: Trial,
    pub(crate) heap: HeapSize,
    pub(crate) is_starved: bool,
    /// Whether all of the events are on shared memory from the start.
    pub(crate) is_whole: bool,
    pub(crate) first_thread_ends: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Reply {
    /// One of [`status`](crate::protocol::status).
    pub(crate) status: u64,
    /// Or 0, for a heap that is not fixed.
    pub(crate) fixed_heap_bytes: u64,
    pub(crate) is_thread_safe: u64,
    pub(crate) version: Text,
    rule: u64,
    /// The events that were played, or the one that broke the rule, or 0.
    events: u64,
    growth: u64,
    has_served: u64,
    has_refused: u64,
    /// Sizes and alignments, or zeros.
    surprises: [[u64; 2]; 2],
    /// What was wrong.
    pub(crate) detail: Text,
}

impl Reply {
    pub(crate) fn set_tally(&mut self, tally: &Tally) {
        (self.events, self.growth) = (tally.events, tally.growth);
        (self.has_served, self.has_refused) = (tally.has_served.into(), tally.has_refused.into());
        self.surprises = tally.surprises.map(|null| null.map_or([0; 2], |n| [n.size, n.align]));
    }

    pub(super) fn tally(&self) -> Tally {
        let surprises =
            self.surprises.map(|[size, align]| (size > 0).then_some(Refusal { size, align }));
        let (has_served, has_refused) = (self.has_served != 0, self.has_refused != 0);
        Tally { events: self.events, growth: self.growth, has_served, has_refused, surprises }
    }

    pub(crate) fn set_violation(&mut self, violation: &Violation) {
        (self.rule, self.events) = (violation.rule as u64, violation.event.unwrap_or(0));
        self.detail.set(&violation.detail);
    }

    pub(super) fn violation(&self) -> Option<Violation> {
        let event = Some(self.events).filter(|&event| event > 0);
        Some(Violation::new(Rule::all().nth(self.rule as usize)?, self.detail.get(), event))
    }
}
