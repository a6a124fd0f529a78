//! The time that a back end spends on each group's calls.

use std::ops::{Range};
use std::mem::{take};

use unheap_replay::{Interrupted, Replay};
use unheap_trace::{Action, Block, Slot, ThreadId};
use rustc_hash::{FxHashMap};

use crate::shared::result::{Phase, Play};
use super::{Analysis};
use super::lives::{Birth, Life, Lives, Reader, Resize};
use super::group::{Group};

/// Noise only adds, and seldom to the same site three times.
pub(super) const RUNS: usize = 3;

#[derive(Default)]
struct Bill {
    /// The time of calls that have not been put down to a group yet.
    by_slot: Vec<f64>,
    by_group: FxHashMap<Group, f64>,
}

/// Each group's least nanoseconds in any run. A free is charged to the site that allocated.
pub(super) fn measure(
    analysis: &Analysis<'_>,
    replay: &Replay<'_>,
) -> Result<FxHashMap<Group, f64>, Interrupted> {
    let mut least = FxHashMap::<Group, f64>::default();
    let judged = judged_calls(analysis.span.play);
    for run in 0..RUNS {
        analysis.progress.step("timing the sites", run, RUNS);
        let mut call = 0;
        let mut lives = Lives::new(Bill::default(), &analysis.grouping, &analysis.copiers);
        replay.time_each_call(&mut |event, ns| {
            if let Action::Alloc(slot, _) | Action::Realloc(slot, _) | Action::Free(slot) =
                event.action
            {
                let by_slot = &mut lives.reader.by_slot;
                by_slot.resize(by_slot.len().max(slot.index() + 1), 0.0);
                let stretch = judged.get(judged.partition_point(|calls| calls.end <= call));
                let is_counted = stretch.is_some_and(|calls| calls.contains(&call));
                // What is left in a vacant slot is the time of a block that was not the heap's.
                let earlier = if matches!(event.action, Action::Alloc(..)) {
                    0.0
                } else {
                    by_slot[slot.index()]
                };
                by_slot[slot.index()] = earlier + if is_counted { ns } else { 0.0 };
                call += 1;
            }
            lives.add(event);
        })?;
        lives.settle();
        for (group, ns) in lives.reader.by_group {
            least.entry(group).and_modify(|least| *least = least.min(ns)).or_insert(ns);
        }
    }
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

impl Bill {
    fn charge(&mut self, slot: Slot, group: Group) {
        *self.by_group.entry(group).or_default() += take(&mut self.by_slot[slot.index()]);
    }
}

impl Reader for Bill {
    type Notes = Slot;

    fn birth(&mut self, _: ThreadId, new: &Birth) -> Slot {
        self.charge(new.slot, new.group);
        new.slot
    }

    fn resize(&mut self, _: ThreadId, life: &mut Life<Slot>, _: &Block, how: Resize) {
        self.charge(life.notes, life.group);
        if let Resize::Copy(slot) = how {
            self.charge(slot, life.group);
            life.notes = slot;
        }
    }

    fn death(&mut self, _: ThreadId, life: Life<Slot>) {
        self.charge(life.notes, life.group);
    }
}
