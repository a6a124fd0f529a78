//! Makes a script of any trace's events.

use std::collections::VecDeque;

use unheap_trace::{Action, Event};

use super::{EditableTrace, ScriptAction, ScriptStep};

/// The latest events of a trace.
#[derive(Debug, Default)]
pub struct Transcript {
    steps: VecDeque<ScriptStep>,
    /// The block in each slot.
    blocks: Vec<u64>,
    next_block: u64,
}

impl Transcript {
    /// More would take too long to shrink.
    pub const MOST_EVENTS: usize = 1 << 20;

    /// Adds events, and forgets the oldest of too many.
    pub fn extend(&mut self, events: &[Event]) {
        for event in events {
            if let Some(action) = self.action(event.action) {
                self.push(ScriptStep { thread: event.thread.index() as u32, action });
            }
        }
    }

    /// The events as a script, without the calls on blocks that were born too early.
    pub fn script(mut self) -> EditableTrace {
        EditableTrace::new(self.steps.make_contiguous())
    }

    pub(super) fn push(&mut self, step: ScriptStep) {
        if self.steps.len() == Self::MOST_EVENTS {
            self.steps.pop_front();
        }
        self.steps.push_back(step);
    }

    fn action(&mut self, action: Action) -> Option<ScriptAction> {
        Some(match action {
            Action::Alloc(slot, new) => {
                let block = self.next_block;
                self.next_block += 1;
                self.blocks.resize(self.blocks.len().max(slot.index() + 1), 0);
                self.blocks[slot.index()] = block;
                let (align, lifetime) = (new.align_or_natural().bytes(), new.lifetime);
                ScriptAction::Alloc {
                    block,
                    size: new.size.max(1),
                    align,
                    zeroed: new.zeroed,
                    lifetime,
                }
            }
            Action::Realloc(slot, new) => ScriptAction::Realloc {
                block: *self.blocks.get(slot.index())?,
                size: new.size.max(1),
            },
            Action::Free(slot) => ScriptAction::Free { block: *self.blocks.get(slot.index())? },
            Action::Frame => ScriptAction::Frame,
            Action::ScopeBegin => ScriptAction::ScopeBegin,
            Action::ScopeEnd => ScriptAction::ScopeEnd,
            Action::ThreadEnd => ScriptAction::ThreadEnd,
            _ => return None,
        })
    }
}
