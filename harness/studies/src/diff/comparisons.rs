//! Compares two saved comparisons, back end by back end.

use unheap_report::Unit;

use super::fits_and_soaks::matched;
use super::result::Diff;
use super::tolerance::{ChangeList, RankedState, Tolerance};
use super::{Thresholds, conditions, identity};
use crate::compare::{Comparison, FrameTime, OomOutcome, Row, TraceResult};
use crate::shared::error::Error;
use crate::shared::statistics::Spread;

/// No more is put down to the machine, so that a doubling of every time still shows.
const MOST_DRIFT: f64 = 0.5;
/// A slow spell of the machine falls on one back end this much more than on another.
const UNEVEN_DRIFT: f64 = 0.1;
/// Two traces hold the same work if they differ by no more than this share.
const SAME_WORK: f64 = 0.03;
const LEAST_NS_PER_FRAME: f64 = 1000.0;
/// With fewer runs, their range says little, and equal runs were seen to differ by this share.
const FEW_RUNS: usize = 5;
const NOISE_OF_FEW_RUNS: f64 = 0.5;

pub(super) fn compare(
    pair: [&Comparison; 2],
    thresholds: Thresholds,
    diff: &mut Diff,
) -> Result<(), Error> {
    diff.warnings.extend(conditions::of_machines(pair.map(|comparison| &comparison.machine)));
    let options = pair.map(|comparison| &comparison.options);
    let ignored = ["timeout_ns", "priority", "runs"];
    diff.warnings.extend(conditions::differences("options", options, &ignored));
    // Two builds' recordings are seldom named alike.
    let has_one_trace =
        |all: &&Comparison| all.results.iter().all(|row| row.trace == all.results[0].trace);
    let is_renamed = pair.iter().all(has_one_trace);
    let name = |row: &Row| match is_renamed {
        true => row.backend.clone(),
        false => format!("{} on {}", row.backend, row.trace),
    };
    let pairs = matched(pair.map(|comparison| &comparison.results[..]), name, diff);
    for of_one_trace in pairs.chunk_by(|[_, a], [_, b]| a.trace == b.trace) {
        let first = of_one_trace[0];
        let trace =
            |side: usize| pair[side].traces.iter().find(|it| it.stat.trace == first[side].trace);
        let mut times_compare = true;
        if let (Some(old), Some(new)) = (trace(0), trace(1)) {
            identity::of_results([old, new])?;
            let backends = of_one_trace.iter().map(|[_, new]| &new.backend);
            diff.warnings.extend(conditions::of_apis([&old.stat.api, &new.stat.api], backends));
            times_compare = timed_alike([old, new], pair, diff);
        }
        for &rows @ [_, new] in of_one_trace {
            let rivals = of_one_trace.iter().filter(|&&rival| shows_drift(rival, new));
            let mut changes =
                ChangeList { diff, trace: Some(&new.trace), backend: Some(&new.backend) };
            changes.status(rows.map(|row| row.status));
            if rows.iter().all(|row| !row.is_floor) {
                memory(rows, thresholds, &mut changes);
                if times_compare {
                    times(rows, rivals, thresholds, &mut changes);
                    tails(rows, thresholds, &mut changes);
                }
            }
        }
    }
    Ok(())
}

/// Whether only the machine can have moved a rival's time: it did the same work, in other code.
fn shows_drift([old, new]: [&Row; 2], judged: &Row) -> bool {
    let is_near = |old: u64, new: u64| old.abs_diff(new) as f64 <= SAME_WORK * old as f64;
    let is_same_work =
        is_near(old.calls, new.calls) && is_near(old.peak_touched_bytes, new.peak_touched_bytes);
    let [own, other] = [judged, new].map(|row| row.backend.split(':').next());
    own != other && (is_same_work || new.is_floor)
}

/// A result with no `play` timed the whole run, or its `--frames`.
fn timed_alike(traces: [&TraceResult; 2], pair: [&Comparison; 2], diff: &mut Diff) -> bool {
    let (name, play, options) = match traces.map(|trace| trace.stat.play.as_ref()) {
        [None, Some(play)] => (&diff.old, play, &pair[0].options),
        [Some(play), None] => (&diff.new, play, &pair[1].options),
        _ => return true,
    };
    let is_alike = match (options.first_frame, options.end_frame) {
        (Some(first), Some(end)) => play.frames() == Some(first..end),
        (Some(_), None) => false,
        (None, _) => play.judged().count() == play.stretches.len(),
    };
    if !is_alike {
        diff.warnings.push(format!(
            "The times of {} are not compared, since {name} timed loading or shutdown too. Save a \
             new baseline, or give both comparisons the same --frames, such as all.",
            traces[1].stat.trace
        ));
    }
    is_alike
}

fn memory(rows: [&Row; 2], thresholds: Thresholds, changes: &mut ChangeList<'_>) {
    let range = |row: &Row| {
        let runs = row.peak_footprint_runs_bytes.as_deref().unwrap_or_default();
        runs.iter().max().zip(runs.iter().min()).map_or(0, |(most, least)| most - least) as f64
    };
    let tolerance = Tolerance::memory("peak footprint", thresholds)
        .with_noise(range(rows[0]).max(range(rows[1])));
    changes.number(tolerance, rows.map(|row| Some(row.peak_footprint_bytes? as f64)));
    if let [Some(old), Some(new)] = rows.map(|row| row.oom.as_ref()?.can_play_on) {
        let rank = |can: bool| RankedState::either(can, "goes on", "stops");
        changes.state("play after running out", [old, new].map(rank));
    }
    if let [Some(old), Some(new)] = rows.map(|row| row.oom.as_ref().map(|oom| oom.outcome)) {
        let rank = |outcome: OomOutcome| RankedState {
            name: outcome.name(),
            rank: u8::from(outcome != OomOutcome::Refused),
        };
        changes.state("out of memory", [old, new].map(rank));
    }
}

type Timing = fn(&Row) -> (Option<f64>, Option<&Spread>);

fn times<'a>(
    rows: [&Row; 2],
    rivals: impl Iterator<Item = &'a [&'a Row; 2]> + Clone,
    thresholds: Thresholds,
    changes: &mut ChangeList<'_>,
) {
    let figures: [(_, Timing); 2] = [
        ("time per call", |row| (row.ns_per_op, row.ns_per_op_spread.as_ref())),
        ("time per call with touches", |row| {
            (row.ns_per_op_touched, row.ns_per_op_touched_spread.as_ref())
        }),
    ];
    let mut noise_share = 0.0;
    for (figure, of) in figures {
        let [(Some(old), old_spread), (Some(new), new_spread)] = rows.map(of) else { continue };
        let reach = match old_spread.zip(new_spread) {
            Some((below, above)) if old < new => reach([old, new], [below, above]),
            Some((above, below)) => reach([new, old], [below, above]),
            None => 0.0,
        };
        // Runs are interleaved, so what moved all the other back ends the same way is the machine.
        let moves = rivals.clone().filter_map(|rival| {
            let ratio = of(rival[1]).0? / of(rival[0]).0?;
            Some(if old < new { ratio } else { 1.0 / ratio } - 1.0)
        });
        let drift = moves.reduce(f64::min).unwrap_or(0.0).clamp(0.0, MOST_DRIFT);
        noise_share = (reach / old.min(new)).max(UNEVEN_DRIFT) + drift;
        let tolerance = Tolerance::time(figure, thresholds).with_noise(noise_share * old.min(new));
        changes.number(tolerance, [Some(old), Some(new)]);
    }
    // Twice the calls at the same price show in nothing above.
    if let [Some(old), Some(new)] = rows.map(|row| row.ns_per_frame)
        && rows[0].calls != rows[1].calls
    {
        let tolerance =
            Tolerance::time("time per frame", thresholds).with_least_step(LEAST_NS_PER_FRAME);
        changes.number(tolerance.with_noise(noise_share * old.min(new)), [Some(old), Some(new)]);
    }
}

/// How far the intervals of a lower and a higher median reach towards one another.
fn reach([low, high]: [f64; 2], [below, above]: [&Spread; 2]) -> f64 {
    // A figure that a script changed, and not its runs, stands alone.
    if !(below.low..=below.high).contains(&low) || !(above.low..=above.high).contains(&high) {
        return 0.0;
    }
    let are_few = below.runs.len().min(above.runs.len()) < FEW_RUNS;
    let least = if are_few { NOISE_OF_FEW_RUNS * low } else { 0.0 };
    ((below.high - low) + (high - above.low)).max(least)
}

fn tails(rows: [&Row; 2], thresholds: Thresholds, changes: &mut ChangeList<'_>) {
    let tolerance =
        |figure, least_ns| Tolerance::new(figure, Unit::Nanoseconds, thresholds.tails, least_ns);
    let calls = rows.map(|row| row.latency_touched_ns.or(row.latency_ns));
    let frames = rows.map(|row| row.frame_time_touched.as_ref().or(row.frame_time.as_ref()));
    let of_frames = |ns: fn(&FrameTime) -> Option<u64>| frames.map(|it| Some(ns(it?)? as f64));
    let p999 = rows.map(|row| Some(row.latency_ns?.p999 as f64));
    changes.number(tolerance("p99.9 of a call", 5e3), p999);
    changes.number(tolerance("slowest call", 1e6), calls.map(|calls| Some(calls?.max as f64)));
    changes.number(tolerance("p99 of a frame", 250e3), of_frames(|it| Some(it.p99_ns)));
    changes.number(tolerance("worst frame", 1e6), of_frames(|it| Some(it.worst.first()?.ns)));
    changes.budget("frame budget", frames.map(|it| Some(it?.over_budget? == 0)));
}
