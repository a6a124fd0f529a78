//! What the shared memory carries in a trial: events, and what the oracle made of them.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, AtomicU64};

use unheap_check::oracle::{Refusal, Trial, TrialTotals};
use unheap_check::{Rule, Violation};
use unheap_trace::Event;

use crate::shared::{Payload, Reply, status};

/// The most events in shared memory. Only the pages that hold some cost anything.
pub(super) const EVENT_WINDOW: usize = 1 << 17;

#[repr(C)]
pub(crate) struct TrialState {
    /// The event under way, or 0 for a call that the oracle added.
    pub(crate) event: AtomicU64,
    /// 1 while a block is read or written, and 0 while the allocator is called.
    pub(crate) is_touching: AtomicU64,
    /// How many events there are. With none, the trace has ended.
    pub(crate) count: AtomicU32,
    pub(crate) events: UnsafeCell<[MaybeUninit<Event>; EVENT_WINDOW]>,
}

// SAFETY: zeros are valid for every field, and the reply's body has only integers.
unsafe impl Payload for TrialState {
    const FLAG: &str = "--internal-trial";
    const IS_PREFAULTED: bool = false;
    const STATUSES: &[u64] = &[status::VIOLATED, status::WANTS_EVENTS];

    type Job = TrialJob;
    type ReplyBody = TrialReply;
}

/// Written before the worker starts.
#[derive(Clone, Copy)]
pub(crate) struct TrialJob {
    pub(crate) trial: Trial,
    pub(crate) is_starved: bool,
    /// Whether all of the events are in shared memory from the start.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct TrialReply {
    rule: u64,
    /// The events that were played, or the one that broke the rule, or 0.
    events: u64,
    growth: u64,
    has_served: u64,
    has_refused: u64,
    /// A size of 0 stands for none.
    plain_refusal: Refusal,
    over_aligned_refusal: Refusal,
}

impl TrialReply {
    pub(crate) fn set_totals(&mut self, totals: &TrialTotals) {
        (self.events, self.growth) = (totals.events, totals.growth);
        (self.has_served, self.has_refused) = (totals.has_served.into(), totals.has_refused.into());
        self.plain_refusal = totals.plain_refusal.unwrap_or_default();
        self.over_aligned_refusal = totals.over_aligned_refusal.unwrap_or_default();
    }

    pub(super) fn totals(&self) -> TrialTotals {
        TrialTotals {
            events: self.events,
            growth: self.growth,
            has_served: self.has_served != 0,
            has_refused: self.has_refused != 0,
            plain_refusal: Some(self.plain_refusal).filter(|it| it.size > 0),
            over_aligned_refusal: Some(self.over_aligned_refusal).filter(|it| it.size > 0),
        }
    }
}

impl Reply<TrialReply> {
    pub(crate) fn set_violation(&mut self, violation: &Violation) {
        (self.body.rule, self.body.events) = (violation.rule as u64, violation.event.unwrap_or(0));
        self.text.set(&violation.detail);
    }

    pub(super) fn violation(&self) -> Option<Violation> {
        let event = Some(self.body.events).filter(|&event| event > 0);
        Some(Violation::new(Rule::all().nth(self.body.rule as usize)?, self.text.get(), event))
    }
}
