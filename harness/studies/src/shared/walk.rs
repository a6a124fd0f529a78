//! Reads a trace event by event, and keeps count of where it is.

use std::ops::{ControlFlow};

use unheap_trace::{Action, Block, Event, Symbols, Trace};

/// The state of a trace just before an event.
#[derive(Default)]
pub(crate) struct Place {
    /// The event's number, from 1.
    pub(crate) event: u64,
    pub(crate) frame: u64,
    /// The live blocks, by slot.
    pub(crate) blocks: Vec<Option<Block>>,
}

impl Place {
    /// The block that an event frees or resizes.
    pub(crate) fn ending(&self, event: &Event) -> Option<Block> {
        match event.action {
            Action::Realloc(slot, _) | Action::Free(slot) => self.blocks[slot.index()],
            _ => None,
        }
    }

    /// The touched bytes that are live after an event, given those before it.
    pub(crate) fn touched_after(&self, event: &Event, before: u64) -> u64 {
        let (old, new) = match event.action {
            Action::Touch(slot, touched) => (self.blocks[slot.index()], touched),
            _ => (self.ending(event), made_by(event).map_or(0, |block| block.touched)),
        };
        before - old.map_or(0, |block| block.touched) + new
    }
}

/// The block that an event makes.
pub(crate) fn made_by(event: &Event) -> Option<Block> {
    match event.action {
        Action::Alloc(_, block) | Action::Realloc(_, block) => Some(block),
        _ => None,
    }
}

/// Calls `visit` for each event, until it breaks off. Returns the place that it got to.
pub(crate) fn walk(
    trace: &mut Trace,
    mut visit: impl FnMut(&Event, &Place, &Symbols) -> ControlFlow<()>,
) -> Result<Place, unheap_trace::Error> {
    let mut place = Place::default();
    while let Some(batch) = trace.next_batch()? {
        for event in batch.events.iter().filter(|event| event.action != Action::ThreadStart) {
            place.event += 1;
            if visit(event, &place, batch.symbols).is_break() {
                return Ok(place);
            }
            match event.action {
                Action::Alloc(slot, _) | Action::Realloc(slot, _) | Action::Free(slot) => {
                    place.blocks.resize(place.blocks.len().max(slot.index() + 1), None);
                    place.blocks[slot.index()] = made_by(event);
                }
                Action::Touch(slot, touched) => {
                    place.blocks[slot.index()].iter_mut().for_each(|it| it.touched = touched);
                }
                Action::Frame => place.frame += 1,
                _ => {}
            }
        }
    }
    Ok(place)
}
