//! Makes an editable trace of any trace's events.

use std::collections::VecDeque;

use unheap_check::editable::{EditableTrace, Step, StepAction};
use unheap_trace::{Action, Event};

/// The latest events of a trace.
#[derive(Debug, Default)]
pub(super) struct StepLog {
    steps: VecDeque<Step>,
    /// The block in each slot.
    blocks: Vec<u64>,
    next_block: u64,
}

impl StepLog {
    /// More would take too long to shrink.
    pub(super) const MOST_EVENTS: usize = 1 << 20;

    /// Adds an event, and forgets the oldest of too many. Says whether it is a kind that has a step.
    pub(super) fn add(&mut self, event: &Event) -> bool {
        let step = self.action(event.action).map(|action| action.on(event.thread.index() as u32));
        step.inspect(|&step| self.push(step)).is_some()
    }

    /// The events as an editable trace, without the calls on blocks that were allocated before them.
    pub(super) fn into_trace(self) -> EditableTrace {
        EditableTrace::new(self.steps)
    }

    pub(super) fn push(&mut self, step: Step) {
        if self.steps.len() == Self::MOST_EVENTS {
            self.steps.pop_front();
        }
        self.steps.push_back(step);
    }

    fn action(&mut self, action: Action) -> Option<StepAction> {
        Some(match action {
            Action::Alloc(slot, new) => {
                let block = self.next_block;
                self.next_block += 1;
                self.blocks.resize(self.blocks.len().max(slot.index() + 1), 0);
                self.blocks[slot.index()] = block;
                let (size, align) = (new.size.max(1), Some(new.align_or_natural().bytes()));
                StepAction::Alloc { block, size, align, zeroed: new.zeroed, lifetime: new.lifetime }
            }
            Action::Realloc(slot, new) => StepAction::Realloc {
                block: *self.blocks.get(slot.index())?,
                size: new.size.max(1),
            },
            Action::Free(slot) => StepAction::Free { block: *self.blocks.get(slot.index())? },
            Action::Frame => StepAction::Frame,
            Action::ScopeBegin => StepAction::ScopeBegin,
            Action::ScopeEnd => StepAction::ScopeEnd,
            Action::ThreadEnd => StepAction::ThreadEnd,
            _ => return None,
        })
    }
}
