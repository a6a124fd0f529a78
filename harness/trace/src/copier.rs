//! Copies a trace's events into a builder, less some of its blocks.

use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Action, Block, Event, Slot};

/// Takes every event of one trace, in order.
#[derive(Default)]
pub struct EventCopier {
    /// By the original's slot. `None` for a block that is left out.
    slots: Vec<Option<Slot>>,
}

impl EventCopier {
    /// Adds an event. If it makes or resizes a block, `edit` gives the block for the copy, or `None`
    /// to leave it out. So a block may join or leave the copy when it is resized.
    pub fn copy(
        &mut self,
        &Event { thread, time_ms, action }: &Event,
        edit: impl FnOnce(Block) -> Option<Block>,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        builder.set_time(time_ms.into());
        match action {
            Action::Alloc(slot, block) | Action::Realloc(slot, block) => {
                self.slots.resize(self.slots.len().max(slot.index() + 1), None);
                let own = &mut self.slots[slot.index()];
                match (own.take(), edit(block)) {
                    (None, None) => Ok(()),
                    (None, Some(block)) => builder.alloc(thread, block).map(|new| *own = Some(new)),
                    (Some(old), None) => builder.free(thread, old),
                    (Some(old), Some(Block { size, touched, site, .. })) => {
                        builder.realloc(thread, *own.insert(old), size, touched, site)
                    }
                }
            }
            Action::Free(slot) => {
                self.slots[slot.index()].take().map_or(Ok(()), |own| builder.free(thread, own))
            }
            Action::Touch(slot, touched) => {
                self.slots[slot.index()].map_or(Ok(()), |own| builder.touch(thread, own, touched))
            }
            Action::ThreadStart => builder.start_thread().map(drop),
            Action::ThreadEnd => builder.end_thread(thread),
            Action::Frame => builder.frame(thread),
            Action::ScopeBegin => builder.begin_scope(thread),
            Action::ScopeEnd => builder.end_scope(thread),
            Action::Phase(phase) => builder.begin_phase(thread, phase),
        }
    }
}
