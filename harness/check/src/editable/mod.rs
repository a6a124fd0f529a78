//! Traces in a form that can be edited. Any list of [`Step`]s makes a valid trace, so neither a
//! generator nor [`shrink`] can break the allocator's contract.

mod edges;
mod listing;
mod races;
mod repair;
mod shrink;
mod step;
mod step_log;

use std::mem::discriminant;

use unheap_trace::{Action, Error, Event, Symbols, Trace};

use crate::sizes::{IMPOSSIBLE_BYTES, MAX_WRITTEN_BYTES};
use repair::StepRepairer;
pub use shrink::{Halving, Retest, shrink};
pub use step::{Step, StepAction};
pub use step_log::StepLog;

/// Some steps as a trace in which every block is written in full. What they leave live stays so.
pub fn to_trace(steps: &[Step], name: &str, format: &str) -> Result<Trace, Error> {
    StepRepairer::after(steps.iter().copied(), u64::MAX, &Symbols::default())
        .into_trace(name, format)
}

/// A valid trace that is short enough to hold in memory.
#[derive(Clone, Debug)]
pub struct EditableTrace {
    /// A step for each event.
    steps: Vec<Step>,
    events: Vec<Event>,
    /// How many steps come before those that were added to free what was left.
    body_length: usize,
}

impl EditableTrace {
    /// Leaves out each step that cannot be taken, and frees each block before it must die, or else
    /// at the end.
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        let no_names = Symbols::default();
        let mut repairer = StepRepairer::after(steps, MAX_WRITTEN_BYTES, &no_names);
        let body_length = repairer.steps.len();
        repairer.free_the_rest();
        let events =
            repairer.builder.pending().iter().copied().filter(Event::is_numbered).collect();
        Self { steps: repairer.steps, events, body_length }
    }

    /// Blocks of one size, allocated and then freed.
    pub fn of_blocks(size: u64, count: u64) -> Self {
        Self::new((0..count).map(|block| StepAction::alloc(block, size, Some(8)).on(0)))
    }

    /// Its steps, without those that were added at the end to free what was left.
    pub fn body(&self) -> &[Step] {
        &self.steps[..self.body_length]
    }

    /// Its events, without the starts of threads.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Drops all that follows an event, which is counted from 1.
    pub fn end_at(&mut self, event: u64) {
        self.steps.truncate(event as usize);
        self.events.truncate(event as usize);
        self.body_length = self.body_length.min(self.steps.len());
    }

    /// The same calls several times over, each time in a frame of their own.
    #[must_use]
    pub fn repeated(&self, times: u64) -> Self {
        let mut log = StepLog::default();
        for _ in 0..times {
            self.events.iter().for_each(|event| _ = log.add(event));
            log.push(StepAction::Frame.on(0));
        }
        log.into_trace()
    }

    /// The same calls, with every block of this size.
    #[must_use]
    pub fn with_sizes_of(&self, bytes: u64) -> Self {
        let mut steps = self.steps.clone();
        steps.iter_mut().filter_map(Step::size_mut).for_each(|size| *size = bytes);
        Self::new(steps)
    }

    /// The same without an event, counted from 1, and without the calls that are likely to meet the
    /// same fault: every realloc, or the blocks that share its size or its unusual alignment.
    pub fn without_calls_like(&self, event: u64) -> Option<Self> {
        let index = event.checked_sub(1)? as usize % self.steps.len().max(1);
        let faulty = self.steps.get(index)?.action;
        let layout = self.steps.iter().find_map(|step| match (step.action, faulty) {
            (
                StepAction::Alloc { block: own, size, align, .. },
                StepAction::Alloc { block, .. } | StepAction::Free { block },
            ) if own == block => Some((size, align)),
            _ => None,
        });
        let is_alike = |action: StepAction| match (action, layout) {
            (StepAction::Alloc { align, .. }, Some((_, its @ Some(32..)))) => align >= its,
            (StepAction::Alloc { size, .. }, Some((its, _))) => size == its,
            (_, Some(_)) => false,
            (_, None) => discriminant(&action) == discriminant(&faulty),
        };
        Some(Self::new(self.steps.iter().copied().filter(|step| !is_alike(step.action))))
    }

    /// Whether more than one thread calls.
    pub fn is_threaded(&self) -> bool {
        self.events.iter().any(|event| event.thread.index() > 0)
    }

    /// The most bytes that any allocator could have live at once, with their padding.
    pub fn peak_bytes(&self) -> u64 {
        let (mut by_slot, mut live, mut peak) = (Vec::new(), 0, 0);
        for event in &self.events {
            let (slot, bytes) = match event.action {
                Action::Alloc(slot, block) | Action::Realloc(slot, block) => {
                    (slot.index(), block.size + block.align_or_natural().bytes())
                }
                Action::Free(slot) => (slot.index(), 0),
                _ => continue,
            };
            if bytes < IMPOSSIBLE_BYTES {
                by_slot.resize(by_slot.len().max(slot + 1), 0);
                live += u128::from(bytes);
                live -= u128::from(std::mem::replace(&mut by_slot[slot], bytes));
                peak = peak.max(live);
            }
        }
        peak.try_into().unwrap_or(u64::MAX)
    }

    /// As a trace that every command can take, in which no giant block is written. `names` has the
    /// threads' names, if the steps came from a trace.
    pub fn to_trace(&self, name: &str, format: &str, names: &Symbols) -> Result<Trace, Error> {
        StepRepairer::after(self.steps.iter().copied(), MAX_WRITTEN_BYTES, names)
            .into_trace(name, format)
    }
}
