//! Turns a trace's events into windows of work for a worker's threads.

mod cells;
mod concurrency;
mod concurrent;
mod epoch;
mod planner;
mod stored;
#[cfg(test)]
mod tests;
mod window;

use std::ops::ControlFlow;

use unheap_trace::{Summary, Trace};

use crate::protocol::{WINDOW, Work};
use crate::selection::Part;
use crate::{Interrupted, Selection};
pub(crate) use concurrency::Concurrency;
pub(crate) use concurrent::concurrently;
pub(crate) use planner::Planner;
pub(crate) use stored::StoredPlan;
pub(crate) use window::{PlannedOp, Window};

/// How many events ahead a block's record is fetched into the cache.
const PREFETCH_DISTANCE: usize = 16;

/// More live blocks than a machine has memory to plan for. Only the used cells cost anything.
pub(crate) const CELLS: usize = 1 << 30;

/// How closely the threads keep to the recorded order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    /// One thread makes every call.
    #[default]
    OneThread,
    /// Each thread makes its own calls, one thread at a time.
    Exact,
    /// The same, but in long turns, as far as keeps live bytes within `slack` of the trace's.
    Batched { slack: u64 },
    /// Threads overlap, within the same bound.
    Overlapping { slack: u64, cores: usize },
}

/// How far live bytes may stray from the recorded order, with no figure the worse for it.
pub(crate) fn slack_for(peak_live_bytes: u64) -> u64 {
    // Below the floor, threads would do little but hand over.
    (peak_live_bytes / 100).max(64 << 10)
}

/// All that a plan depends on, besides the trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PlanOptions {
    pub(crate) order: Order,
    /// Whether no event may come sooner than it was recorded.
    pub(crate) is_paced: bool,
    pub(crate) selection: Selection,
}

/// Takes a window, and may ask for no more.
pub(crate) type Visit<'a> = dyn FnMut(&Window) -> Result<ControlFlow<()>, Interrupted> + 'a;

/// Plans a whole trace, a window at a time.
pub(crate) fn plan(
    mut trace: Trace,
    options: &PlanOptions,
    visit: &mut Visit<'_>,
) -> Result<(), Interrupted> {
    let mut planner = Planner::new(options.order);
    let (mut part_end, mut now_ms) = (0, 0);
    (planner.window.header.part, part_end) = options.selection.part_after(part_end);
    'trace: while let Some(batch) = trace.next_batch()? {
        for (index, event) in batch.events.iter().enumerate() {
            planner.prefetch(batch.events.get(index + PREFETCH_DISTANCE));
            if event.time_ms > now_ms {
                now_ms = event.time_ms;
                match options.is_paced {
                    true => planner.control_op(Work::WaitUntil { ms: now_ms }),
                    false => planner.set_time(now_ms.into()),
                }
            }
            planner.add(event.thread.index(), event.action);
            if planner.event == options.selection.events.end {
                break 'trace;
            }
            let ends_part = planner.event == part_end;
            if ends_part && planner.window.header.part == Part::LeadIn {
                planner.control_op(Work::Begin);
            }
            if (ends_part || planner.is_full()) && planner.hand_over(visit)?.is_break() {
                return Ok(());
            }
            if ends_part {
                (planner.window.header.part, part_end) = options.selection.part_after(part_end);
            }
        }
    }
    planner.control_op(Work::Finish);
    planner.hand_over(visit).map(drop)
}

/// How many cells a worker needs: a freed one may wait for the window's end to be reused.
pub(crate) fn cells_for(summary: &Summary) -> usize {
    summary.peak_live_blocks as usize + WINDOW + 2 * cells::BATCH * lanes_for(summary)
}

/// How many lanes a worker needs: lane 0 is not reused when its thread ends.
pub(crate) fn lanes_for(summary: &Summary) -> usize {
    summary.peak_live_threads as usize + 1
}
