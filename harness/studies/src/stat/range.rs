//! A trace's totals within some of its events.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use unheap_trace::{Action, Lifetime, Trace};

use crate::shared::result::{Play, Stat};
use crate::shared::walk::{made_by, walk};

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
    walk(&mut trace, |event, place, _| {
        if place.event >= end {
            return ControlFlow::Break(());
        }
        let (old, new) = (place.ending(event), made_by(event));
        let (made, live) = (new.unwrap_or_default(), place.live_after(event));
        stat.end_live_bytes = live.bytes;
        if play.has_event(place.event) || play.has_event(place.event + 1) {
            stat.peak_live_bytes = stat.peak_live_bytes.max(live.bytes);
            stat.peak_touched_bytes = stat.peak_touched_bytes.max(live.touched_bytes);
            stat.peak_live_blocks = stat.peak_live_blocks.max(live.blocks);
        }
        if play.has_event(place.event) {
            stat.events += 1;
            stat.frames += u64::from(event.action == Action::Frame);
            stat.allocations += u64::from(new.is_some());
            stat.reallocs += u64::from(old.and(new).is_some());
            stat.declared += u64::from(old.is_none() && made.lifetime != Lifetime::Heap);
            stat.frees += u64::from(old.is_some() && new.is_none());
            stat.largest_block_bytes = stat.largest_block_bytes.max(made.size);
            threads.extend(old.or(new).map(|_| event.thread));
        }
        ControlFlow::Continue(())
    })?;
    Ok(Stat { threads: threads.len() as u64, ..stat })
}
