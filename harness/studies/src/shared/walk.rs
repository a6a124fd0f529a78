//! Reads a trace event by event, and keeps count of where it is.

use unheap_trace::{Action, Block, Event, Slot, Symbols, Trace};

/// The state of a trace just before an event.
#[derive(Default)]
pub(crate) struct TraceState {
    /// The event's number, from 1.
    pub(crate) event: u64,
    pub(crate) frame: u64,
    /// The live blocks, by slot.
    pub(crate) blocks: Vec<Option<Block>>,
    pub(crate) live: LiveTotals,
    /// The event itself, if [`walk_until`] stopped at it.
    pub(crate) stopped_at: Option<Event>,
}

/// Sums over the live blocks.
#[derive(Clone, Copy, Default)]
pub(crate) struct LiveTotals {
    pub(crate) blocks: u64,
    pub(crate) bytes: u64,
    pub(crate) touched_bytes: u64,
}

impl TraceState {
    /// The block that an event frees or resizes.
    #[inline(always)]
    pub(crate) fn ending(&self, event: &Event) -> Option<Block> {
        match event.action {
            Action::Realloc(slot, _) | Action::Free(slot) => self.blocks[slot.index()],
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn live_after(&self, event: &Event) -> LiveTotals {
        let Some((slot, new)) = self.change(event) else { return self.live };
        let old = self.blocks.get(slot.index()).copied().flatten();
        let [gone, made] = [old, new].map(Option::unwrap_or_default);
        LiveTotals {
            blocks: self.live.blocks - u64::from(old.is_some()) + u64::from(new.is_some()),
            bytes: self.live.bytes - gone.size + made.size,
            touched_bytes: self.live.touched_bytes - gone.touched + made.touched,
        }
    }

    /// The slot that an event changes, and what that then holds.
    #[inline(always)]
    fn change(&self, event: &Event) -> Option<(Slot, Option<Block>)> {
        match event.action {
            Action::Alloc(slot, block) | Action::Realloc(slot, block) => Some((slot, Some(block))),
            Action::Free(slot) => Some((slot, None)),
            Action::Touch(slot, touched) => {
                let mut block = self.blocks[slot.index()]?;
                block.touched = touched;
                Some((slot, Some(block)))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn apply(&mut self, event: &Event) {
        self.live = self.live_after(event);
        self.frame += u64::from(event.action == Action::Frame);
        if let Some((slot, block)) = self.change(event) {
            self.blocks.resize(self.blocks.len().max(slot.index() + 1), None);
            self.blocks[slot.index()] = block;
        }
    }
}

/// The block that an event makes.
pub(crate) fn made_by(event: &Event) -> Option<Block> {
    match event.action {
        Action::Alloc(_, block) | Action::Realloc(_, block) => Some(block),
        _ => None,
    }
}

/// Calls `visit` for each event. Returns the state after the last.
pub(crate) fn walk(
    trace: &mut Trace,
    visit: impl FnMut(&Event, &TraceState, &Symbols),
) -> Result<TraceState, unheap_trace::Error> {
    walk_until(trace, |_| false, visit)
}

/// The same, but stops before the first event at which `is_done` holds.
pub(crate) fn walk_until(
    trace: &mut Trace,
    is_done: impl Fn(&TraceState) -> bool,
    mut visit: impl FnMut(&Event, &TraceState, &Symbols),
) -> Result<TraceState, unheap_trace::Error> {
    let mut state = TraceState::default();
    while let Some(batch) = trace.next_batch()? {
        for (number, event) in batch.numbered() {
            state.event = number;
            if is_done(&state) {
                return Ok(TraceState { stopped_at: Some(*event), ..state });
            }
            visit(event, &state, batch.symbols);
            state.apply(event);
        }
    }
    Ok(state)
}

/// A table's entry for a slot, a site or another small number. The table grows if need be.
#[inline]
pub(crate) fn entry<T: Clone + Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize(index + 1, T::default());
    }
    &mut table[index]
}
