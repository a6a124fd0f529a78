//! Traces in a form that can be edited. Any list of [`Step`]s makes a valid trace, so neither a
//! generator nor [`shrink`] can break the allocator's contract.

mod listing;
mod repair;
mod shrink;
mod step;

use unheap_trace::{Action, Error, Event, Symbols, Trace};

use crate::sizes::{IMPOSSIBLE_BYTES, MAX_WRITTEN_BYTES};
use repair::StepRepairer;
pub use shrink::{Halving, Retest, shrink};
pub use step::{Step, StepAction};

/// Some steps as a trace in which every block is written in full. What they leave live stays so.
pub fn to_trace(steps: &[Step], name: &str, format: &str) -> Result<Trace, Error> {
    StepRepairer::after(steps.iter().copied(), u64::MAX, &Symbols::default())
        .into_trace(name, format)
}

/// A valid trace that is short enough to hold in memory.
#[derive(Clone, Debug)]
pub struct EditableTrace {
    steps: Vec<Step>,
    events: Vec<Event>,
    /// How many steps come before those that were added to free what was left.
    body_length: usize,
}

impl EditableTrace {
    /// Leaves out each step that cannot be taken, and frees each block as its lifetime ends, or else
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

    /// A step for each event.
    pub fn steps(&self) -> &[Step] {
        &self.steps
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
