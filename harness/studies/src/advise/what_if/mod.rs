//! Tests advice: it is learnt on the first half of the frames, and replayed on the second.

mod rewrite;

use std::io::BufWriter;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_replay::{Error, Interrupted, Replay, Script};
use unheap_report::advise::{Advice, Cures, Saving, Trial, WhatIf};
use unheap_trace::live::LiveWriter;
use unheap_trace::{Action, Event};

use super::group::{Group, Source};
use super::lives::Lives;
use super::span::Span;
use super::{Study, copiers, cures, habits};
use crate::statistics::median_with_spread;
use rewrite::{Move, Rewriter, Traffic};

/// Rounds of timing stop after this long, once there have been this many.
const PATIENCE: (Duration, usize) = (Duration::from_secs(20), 3);
const MOST_ROUNDS: usize = 15;

/// The game with some sites moved, or with none.
struct Version {
    script: Script,
    traffic: FxHashMap<Group, Traffic>,
}

/// Each group's trial, in the order given, and the totals. `None` if there is nothing to try.
pub(super) fn test(
    study: &Study<'_>,
    groups: &[Group],
) -> Result<Option<(Vec<Trial>, WhatIf)>, Interrupted> {
    let Some([first, second]) = study.span.halves().filter(|_| !groups.is_empty()) else {
        return Ok(None);
    };
    study.progress.step("learning from the first half", 0, 1);
    let copiers = copiers::find(study.script.open()?, &study.owners, first.clone())?;
    let habits = habits::observe(study.script.open()?, &study.owners, &copiers, first.clone())?;
    let learn = |group| {
        let Some(habits) = habits.get(group) else { return (Advice::Keep, None) };
        let cures = cures::cures(habits, &first);
        let advice = cures::best(&cures, habits);
        (advice, move_for(advice, &cures))
    };
    let lessons: Vec<_> = groups.iter().map(learn).collect();
    let moves = groups.iter().zip(&lessons).filter_map(|(&group, lesson)| Some((group, lesson.1?)));
    let moves: FxHashMap<_, _> = moves.collect();

    let before = rewrite(study, &copiers, &FxHashMap::default(), &second)?;
    let after = rewrite(study, &copiers, &moves, &second)?;
    let trial = |(group, &(advice, to)): (&Group, &(Advice, Option<Move>))| {
        let [old, new] =
            [&before, &after].map(|it| it.traffic.get(group).copied().unwrap_or_default());
        Trial {
            advice,
            bytes: to.map(bytes_set_aside),
            buffers: new.buffers,
            heap_calls: [old.heap_calls, new.heap_calls],
            spills: new.spills,
            escapes: new.escapes,
        }
    };
    let trials = groups.iter().zip(&lessons).map(trial).collect();
    let sum = |figure: fn(&Traffic) -> u64| {
        [&before, &after].map(|it| it.traffic.values().map(figure).fold(0, u64::saturating_add))
    };
    let frames = |span: &Span| span.has_frames.then_some([span.whole.start, span.whole.end]);
    let mut what_if = WhatIf {
        learnt_frames: frames(&first),
        replayed_frames: frames(&second),
        moved_sites: moves.len() as u64,
        heap_calls: sum(|it| it.heap_calls),
        heap_bytes: sum(|it| it.heap_bytes),
        spills: sum(|it| it.spills)[1],
        escapes: sum(|it| it.escapes)[1],
        ..WhatIf::default()
    };
    // Otherwise any difference in time would be noise.
    if moves.keys().any(|group| before.traffic.get(group).is_some_and(|it| it.heap_calls > 0)) {
        measure(study, [&before.script, &after.script], &mut what_if)?;
    }
    Ok(Some((trials, what_if)))
}

fn move_for(advice: Advice, cures: &Cures) -> Option<Move> {
    Some(match advice {
        Advice::FrameArena => Move::FrameArena { bytes: cures.frame_arena?.worst_bytes },
        Advice::Inline => Move::Inline { bytes: cures.inline?.buffer_bytes },
        Advice::Pool => {
            Move::Pool { bytes: cures.pool?.block_bytes, capacity: cures.pool?.capacity }
        }
        Advice::Reserve => Move::Reserve { bytes: cures.reserve?.capacity_bytes },
        Advice::Leak | Advice::Keep => return None,
    })
}

fn bytes_set_aside(to: Move) -> u64 {
    match to {
        Move::Reserve { bytes } | Move::Inline { bytes } | Move::FrameArena { bytes } => bytes,
        Move::Pool { bytes, capacity } => bytes.saturating_mul(capacity),
    }
}

/// The moves apply from the start, so that the heap is in the state that they would leave it in.
fn rewrite(
    study: &Study<'_>,
    copiers: &FxHashSet<Source>,
    moves: &FxHashMap<Group, Move>,
    span: &Span,
) -> Result<Version, Error> {
    let trace = study.script.open()?;
    let frames = if span.has_frames { span.whole.clone() } else { 1..u64::MAX };
    let mut traffic = FxHashMap::default();
    let script = Script::written(frames, |file| {
        let out = LiveWriter::new(BufWriter::new(file), trace.origin()).map_err(Error::scratch)?;
        let mut lives = Lives::new(Rewriter::new(out, moves, span.clone()), &study.owners, copiers);
        let mut written = Ok(());
        lives.read(trace, |lives, event| {
            let rewriter = &mut lives.reader;
            written = rewriter.out.write_pending();
            if written.is_err() {
                return ControlFlow::Break(());
            }
            rewriter.span.admit(event)?;
            if begins_without_a_frame(&rewriter.span, event) {
                let marked = rewriter.out.ledger.frame(event.thread);
                rewriter.check(marked);
            }
            ControlFlow::Continue(())
        })?;
        traffic = lives.reader.traffic();
        if let Some(cause) = lives.reader.refusal {
            return Err(Error::Rejected {
                backend: "the what-if replay".into(),
                reason: cause.to_string(),
            });
        }
        let summary = lives.reader.out.ledger.summary;
        written.and_then(|()| lives.reader.out.finish(&[])).map_err(Error::scratch)?;
        Ok(summary)
    })?;
    Ok(Version { script, traffic })
}

/// A replay can start to measure only at a mark.
fn begins_without_a_frame(span: &Span, event: &Event) -> bool {
    !span.has_frames && span.now() == span.whole.start && event.action != Action::ThreadStart
}

fn measure(
    study: &Study<'_>,
    scripts: [&Script; 2],
    what_if: &mut WhatIf,
) -> Result<(), Interrupted> {
    let prepare = |script, spec| study.replayer.prepare(script, spec);
    let replays =
        [prepare(scripts[0], study.backend)?, prepare(scripts[1], study.backend)?.beside_arena()];
    let floors = [study.replayer.floor(scripts[0])?, study.replayer.floor(scripts[1])?];
    let total = |replay: &Replay<'_>, side: usize, touch| match scripts[side].measured().calls {
        0 => Ok(0.0),
        calls => replay.time(touch).map(|ns| ns * calls as f64),
    };
    // Without and with touches, and for each, before and after.
    let (mut runs, start) = (<[[Vec<f64>; 2]; 2]>::default(), Instant::now());
    for round in 0..MOST_ROUNDS {
        if round >= PATIENCE.1 && start.elapsed() > PATIENCE.0 {
            break;
        }
        study.progress.step("replaying the second half", round, MOST_ROUNDS);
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
