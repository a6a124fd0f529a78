//! Tests advice: it is learnt on the first half of the frames, and replayed on the second.

mod rewrite;

use std::io::BufWriter;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rewrite::{AppliedCure, HeapTraffic, Rewriter};
use rustc_hash::FxHashMap;
use unheap_replay::{Error, Interrupted, Replay, Selection, StoredTrace};
use unheap_trace::build::LiveWriter;

use super::buffers::BufferTracker;
use super::group::Group;
use super::result::{Advice, Cures, Saving, SiteWhatIf, WhatIf};
use super::span::JudgedSpan;
use super::{Analysis, cures, stats};
use crate::shared::statistics::median_with_spread;

/// Rounds of timing stop after this long, once there have been this many.
const TIME_BUDGET: Duration = Duration::from_secs(20);
const LEAST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 15;

/// The game with some sites moved, or with none.
struct TraceVariant {
    stored: StoredTrace,
    traffic: FxHashMap<Group, HeapTraffic>,
}

/// Takes each group with its cure, whose size is learnt anew. Returns their trials, in that order,
/// and the totals. `None` if there is nothing to try.
pub(super) fn test(
    analysis: &Analysis<'_>,
    groups: &[(Group, Advice)],
) -> Result<Option<(Vec<SiteWhatIf>, WhatIf)>, Interrupted> {
    let Some([first, second]) = analysis.span.halves().filter(|_| !groups.is_empty()) else {
        return Ok(None);
    };
    analysis.progress.step("learning from the first half", 0, 1);
    let observed = stats::collect(analysis.stored.open()?, &analysis.grouping, first.clone())?;
    let learn = |&(group, advice): &(Group, Advice)| {
        Some((group, move_for(advice, &cures::cures(observed.by_group.get(&group)?, &first))?))
    };
    let moves: FxHashMap<_, _> = groups.iter().filter_map(learn).collect();

    let before = rewrite(analysis, &FxHashMap::default(), &second)?;
    let after = rewrite(analysis, &moves, &second)?;
    let trial = |(group, advice): &(Group, Advice)| {
        let to = moves.get(group).copied();
        let [old, new] =
            [&before, &after].map(|it| it.traffic.get(group).copied().unwrap_or_default());
        SiteWhatIf {
            advice: to.map_or(Advice::Keep, |_| *advice),
            bytes: to.map(bytes_set_aside),
            buffers: new.buffers,
            heap_calls: [old.heap_calls, new.heap_calls],
            spills: new.spills,
            escapes: new.escapes,
        }
    };
    let trials = groups.iter().map(trial).collect();
    let sum = |figure: fn(&HeapTraffic) -> u64| {
        [&before, &after].map(|it| it.traffic.values().map(figure).fold(0, u64::saturating_add))
    };
    let mut what_if = WhatIf {
        learnt_frames: first.frames(),
        replayed_frames: second.frames(),
        moved_sites: moves.len() as u64,
        heap_calls: sum(|it| it.heap_calls),
        heap_bytes: sum(|it| it.heap_bytes),
        spills: sum(|it| it.spills)[1],
        escapes: sum(|it| it.escapes)[1],
        ..WhatIf::default()
    };
    // Otherwise any difference in time would be noise.
    if moves.keys().any(|group| before.traffic.get(group).is_some_and(|it| it.heap_calls > 0)) {
        measure(analysis, [&before.stored, &after.stored], &mut what_if)?;
    }
    Ok(Some((trials, what_if)))
}

fn move_for(advice: Advice, cures: &Cures) -> Option<AppliedCure> {
    Some(match advice {
        Advice::FrameArena => AppliedCure::FrameArena { bytes: cures.frame_arena?.worst_bytes },
        Advice::Inline => AppliedCure::Inline { bytes: cures.inline?.buffer_bytes },
        Advice::Pool => {
            AppliedCure::Pool { bytes: cures.pool?.block_bytes, capacity: cures.pool?.capacity }
        }
        Advice::Reserve => AppliedCure::Reserve { bytes: cures.reserve?.capacity_bytes },
        Advice::Leak | Advice::Keep => return None,
    })
}

fn bytes_set_aside(to: AppliedCure) -> u64 {
    match to {
        AppliedCure::Reserve { bytes }
        | AppliedCure::Inline { bytes }
        | AppliedCure::FrameArena { bytes } => bytes,
        AppliedCure::Pool { bytes, capacity } => bytes.saturating_mul(capacity),
    }
}

/// The moves apply from the start, so that the heap is in the state that they would leave it in.
fn rewrite(
    analysis: &Analysis<'_>,
    moves: &FxHashMap<Group, AppliedCure>,
    span: &JudgedSpan<'_>,
) -> Result<TraceVariant, Error> {
    let trace = analysis.stored.open()?;
    let (mut traffic, mut edges) = (FxHashMap::default(), Vec::new());
    let mut stored = StoredTrace::written(|file| {
        let out = LiveWriter::new(BufWriter::new(file), trace.origin()).map_err(Error::scratch)?;
        let rewriter = Rewriter::new(out, moves, span.clone());
        let mut buffers = BufferTracker::new(rewriter, &analysis.grouping);
        let mut written = Ok(());
        buffers.read(trace, |buffers, event| {
            let rewriter = &mut buffers.visitor;
            written = rewriter.out.write_pending();
            if written.is_err() {
                return ControlFlow::Break(());
            }
            rewriter.out.builder.set_time(event.time_ms.into());
            let mut span = rewriter.span.clone();
            span.admit(event)?;
            // The new trace has other events, so note where in it the judged ones begin and end.
            if span.is_judged() != rewriter.span.is_judged() {
                buffers.flush();
                edges.push(buffers.visitor.out.builder.summary.events);
            }
            buffers.visitor.span = span;
            ControlFlow::Continue(())
        })?;
        traffic = buffers.visitor.traffic();
        if let Some(cause) = buffers.visitor.refusal {
            let backend = "the what-if replay".into();
            return Err(Error::Rejected { backend, reason: cause.to_string() });
        }
        let summary = buffers.visitor.out.builder.summary;
        edges.push(summary.events);
        written.and_then(|()| buffers.visitor.out.finish(&[])).map_err(Error::scratch)?;
        Ok(summary)
    })?;
    stored.api = analysis.stored.api;
    let timed: Vec<_> =
        edges.chunks_exact(2).map(|pair| pair[0]..pair[1]).filter(|it| !it.is_empty()).collect();
    stored.select(Selection { events: timed.first().map_or(0, |it| it.start)..u64::MAX, timed })?;
    Ok(TraceVariant { stored, traffic })
}

fn measure(
    analysis: &Analysis<'_>,
    sides: [&StoredTrace; 2],
    what_if: &mut WhatIf,
) -> Result<(), Interrupted> {
    let &Analysis { replayer, backend, .. } = analysis;
    let [before, after] = sides;
    let replays =
        [replayer.prepare(before, backend)?, replayer.prepare(after, backend)?.beside_arena()];
    let floors = [replayer.floor(before)?, replayer.floor(after)?];
    let total = |replay: &Replay<'_>, side: usize, touch| match sides[side].measured().calls {
        0 => Ok(0.0),
        calls => replay.time(touch).map(|ns| ns * calls as f64),
    };
    // Without and with touches, and for each, before and after.
    let (mut runs, start) = (<[[Vec<f64>; 2]; 2]>::default(), Instant::now());
    for round in 0..MOST_ROUNDS {
        if round >= LEAST_ROUNDS && start.elapsed() > TIME_BUDGET {
            break;
        }
        analysis.progress.step("replaying the second half", round, MOST_ROUNDS);
        for side in [round % 2, 1 - round % 2] {
            // The loop's own time falls with the count of calls, and is no saving.
            let floor = total(&floors[side], side, false)?;
            for (touch, runs) in [false, true].into_iter().zip(&mut runs) {
                runs[side].push(total(&replays[side], side, touch)? - floor);
            }
        }
    }
    [what_if.time, what_if.time_touched] = runs.each_ref().map(saving);
    what_if.peak_footprint_bytes =
        Some([replays[0].memory()?.peak_bytes, replays[1].memory()?.peak_bytes]);
    Ok(())
}

fn saving([before, after]: &[Vec<f64>; 2]) -> Option<Saving> {
    let saved: Vec<_> = before.iter().zip(after).map(|(before, after)| before - after).collect();
    let median = |runs| Some(median_with_spread(runs)?.0.max(0.0));
    Some(Saving { ns: [median(before)?, median(after)?], saved_ns: median_with_spread(&saved)?.1 })
}
