//! Holds a back end to a budget, and describes the moment at which it ran out.

use unheap_replay::{FailureKind, Interrupted, MemoryRun, Replay, StoredTrace};
use unheap_trace::Action;

use crate::shared::holders::BlocksByClass;
use crate::shared::result::{Overrun, OverrunCause};
use crate::shared::sites::Owners;
use crate::shared::walk::{made_by, walk_until};

/// `None` if the trace completes in a fixed heap of this length.
pub(crate) fn of_heap(
    replay: &Replay<'_>,
    stored: &StoredTrace,
    budget_bytes: u64,
) -> Result<Option<Overrun>, Interrupted> {
    let replay = replay.with_heap(budget_bytes);
    let event = match replay.complete() {
        Ok(()) => return Ok(None),
        Err(Interrupted::Failed(failure)) if failure.kind == FailureKind::OutOfMemory => {
            failure.event
        }
        // It has taken a longer heap, so it is the length that it objects to.
        Err(Interrupted::Error(unheap_replay::Error::Rejected { .. })) => None,
        Err(other) => return Err(other),
    };
    let Some(event) = event else {
        return Ok(Some(Overrun { cause: OverrunCause::Refused, ..Overrun::default() }));
    };
    let mut overrun = scene(stored, event)?;
    let free_space = replay.free_space()?;
    overrun.free_bytes = free_space.map(|free_space| free_space.free_bytes);
    overrun.largest_hole_bytes = free_space.map(|free_space| free_space.largest_bytes);
    let unused = budget_bytes.saturating_sub(overrun.live_bytes.unwrap_or(0));
    let has_room = Some(overrun.free_bytes.unwrap_or(unused)) >= overrun.request_bytes;
    overrun.cause = if has_room { OverrunCause::Fragmented } else { OverrunCause::Full };
    Ok(Some(overrun))
}

/// `None` if every run's footprint stayed within the budget.
pub(crate) fn of_footprint(
    runs: &[MemoryRun],
    stored: &StoredTrace,
    budget_bytes: u64,
) -> Result<Option<Overrun>, Interrupted> {
    let highest = runs.iter().max_by_key(|run| run.peak_bytes);
    let Some(run) = highest.filter(|run| run.peak_bytes > budget_bytes) else { return Ok(None) };
    let moment = run.first_above(budget_bytes);
    let mut overrun = scene(stored, moment.map_or(run.peak_event, |moment| moment.event))?;
    overrun.footprint_bytes = Some(moment.map_or(run.peak_bytes, |moment| moment.footprint_bytes));
    let is_full = stored.measured().peak_touched_bytes > budget_bytes;
    overrun.cause = if is_full { OverrunCause::Full } else { OverrunCause::Overhead };
    Ok(Some(overrun))
}

/// What was asked for at an event, and what was live just before it.
fn scene(stored: &StoredTrace, number: u64) -> Result<Overrun, unheap_replay::Error> {
    let (mut trace, owners) = (stored.open()?, Owners::of_stored(stored)?);
    let state = walk_until(&mut trace, |state| state.event >= number, |_, _, _| {})?;
    let holders = BlocksByClass::live_at(&state).largest(&owners);
    let overrun = Overrun { live_bytes: Some(state.live.bytes), holders, ..Overrun::default() };
    let Some(event) = state.stopped_at else { return Ok(overrun) };
    let (block, symbols) = (made_by(&event), trace.symbols());
    Ok(Overrun {
        event: Some(number),
        frame: stored.has_frames().then_some(state.frame),
        thread: Some(event.thread.index() as u64),
        thread_name: symbols.thread_name(event.thread.index()).map(str::to_owned),
        is_realloc: matches!(event.action, Action::Realloc(..)),
        request_bytes: block.map(|block| block.size),
        align: block.and_then(|block| Some(block.align?.bytes())),
        site: block.and_then(|block| owners.name(block.site?)),
        tag: block.and_then(|block| Some(symbols.text(block.tag?).to_owned())),
        ..overrun
    })
}
