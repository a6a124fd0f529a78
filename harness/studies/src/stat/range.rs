//! A trace's totals within some of its events.

use rustc_hash::FxHashSet;
use unheap_trace::{Action, Lifetime, Trace};

use crate::shared::result::{Play, Stat};
use crate::shared::walk::{TraceState, made_by, walk_until};

/// Replaces the counts and peaks by those of the events that `play` judges. Peaks take in every
/// live block, whenever it was allocated.
pub(super) fn narrow(
    whole: Stat,
    mut trace: Trace,
    play: &Play,
) -> Result<Stat, unheap_trace::Error> {
    let mut stat = Stat {
        events: 0,
        allocations: 0,
        reallocs: 0,
        declared: 0,
        frees: 0,
        peak_live_bytes: 0,
        peak_touched_bytes: 0,
        end_live_bytes: 0,
        peak_live_blocks: 0,
        largest_block_bytes: 0,
        frames: 0,
        ..whole
    };
    let mut threads = FxHashSet::default();
    let end = play.judged().next_back().map_or(0, |last| last.event_range().end);
    let is_done = |state: &TraceState| state.event >= end;
    walk_until(&mut trace, is_done, |event, state, _| {
        let (old, new) = (state.ending(event), made_by(event));
        let (made, live) = (new.unwrap_or_default(), state.live_after(event));
        stat.end_live_bytes = live.bytes;
        if play.has_event(state.event) || play.has_event(state.event + 1) {
            stat.peak_live_bytes = stat.peak_live_bytes.max(live.bytes);
            stat.peak_touched_bytes = stat.peak_touched_bytes.max(live.touched_bytes);
            stat.peak_live_blocks = stat.peak_live_blocks.max(live.blocks);
        }
        if play.has_event(state.event) {
            stat.events += 1;
            stat.frames += u64::from(event.action == Action::Frame);
            stat.allocations += u64::from(new.is_some());
            stat.reallocs += u64::from(old.and(new).is_some());
            stat.declared += u64::from(old.is_none() && made.lifetime != Lifetime::Heap);
            stat.frees += u64::from(old.is_some() && new.is_none());
            stat.largest_block_bytes = stat.largest_block_bytes.max(made.size);
            threads.extend(old.or(new).map(|_| event.thread));
        }
    })?;
    Ok(Stat { threads: threads.len() as u64, ..stat })
}
