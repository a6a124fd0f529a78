//! The time that a back end spends on each group's calls.

use std::mem::take;
use std::ops::Range;

use rustc_hash::FxHashMap;
use unheap_replay::{Interrupted, Replay};
use unheap_trace::{Action, Block, Slot, ThreadId};

use super::Analysis;
use super::buffers::{Buffer, BufferTracker, BufferVisitor, NewBlock, Resize};
use super::group::Group;
use crate::shared::result::{Phase, Play};
use crate::shared::statistics::{RUNS_WITHOUT_NOISE, least_of_runs};

#[derive(Default)]
struct CallTimes {
    /// The time of calls that have not been put down to a group yet.
    by_slot: Vec<f64>,
    by_group: FxHashMap<Group, f64>,
}

/// Each group's least nanoseconds in any run. A free is charged to the site that allocated.
pub(super) fn measure(
    analysis: &Analysis<'_>,
    replay: &Replay<'_>,
) -> Result<FxHashMap<Group, f64>, Interrupted> {
    let judged = judged_calls(analysis.span.play);
    let mut least = least_of_runs(|run| {
        analysis.progress.step("timing the sites", run, RUNS_WITHOUT_NOISE);
        let mut call = 0;
        let mut buffers = BufferTracker::new(CallTimes::default(), &analysis.grouping);
        replay.time_each_call(false, &mut |event, ns| {
            if let Action::Alloc(slot, _) | Action::Realloc(slot, _) | Action::Free(slot) =
                event.action
            {
                let by_slot = &mut buffers.visitor.by_slot;
                by_slot.resize(by_slot.len().max(slot.index() + 1), 0.0);
                let stretch = judged.get(judged.partition_point(|calls| calls.end <= call));
                let is_counted = stretch.is_some_and(|calls| calls.contains(&call));
                // What is left in a vacant slot is the time of a block that was not the heap's.
                if let Action::Alloc(..) = event.action {
                    by_slot[slot.index()] = 0.0;
                }
                by_slot[slot.index()] += if is_counted { ns } else { 0.0 };
                call += 1;
            }
            buffers.add(event);
        })?;
        buffers.flush();
        Ok::<_, Interrupted>(buffers.visitor.by_group)
    })?;
    least.values_mut().for_each(|ns| *ns = ns.max(0.0));
    Ok(least)
}

/// The stretches of play, in allocations and frees from the trace's start.
fn judged_calls(play: &Play) -> Vec<Range<u64>> {
    let (mut judged, mut start) = (Vec::new(), 0);
    for stretch in &play.stretches {
        let end = start + stretch.allocations + stretch.frees;
        judged.extend((stretch.phase == Phase::Play).then_some(start..end));
        start = end;
    }
    judged
}

impl CallTimes {
    fn charge(&mut self, slot: Slot, group: Group) {
        *self.by_group.entry(group).or_default() += take(&mut self.by_slot[slot.index()]);
    }
}

impl BufferVisitor for CallTimes {
    type State = Slot;

    fn allocated(&mut self, _: ThreadId, new: &NewBlock) -> Slot {
        self.charge(new.slot, new.group);
        new.slot
    }

    fn resize(&mut self, _: ThreadId, buffer: &mut Buffer<Slot>, _: &Block, how: Resize) {
        self.charge(buffer.state, buffer.group);
        if let Resize::Copy(slot) = how {
            self.charge(slot, buffer.group);
            buffer.state = slot;
        }
    }

    fn freed(&mut self, _: ThreadId, buffer: Buffer<Slot>) {
        self.charge(buffer.state, buffer.group);
    }
}
