//! Compares two saved results, back end by back end.

use unheap_report::compare::{Comparison, Outcome, Row, Spread, Status};
use unheap_report::diff::Diff;
use unheap_report::fit::{Fit, FrameLimit};
use unheap_report::soak::{Soak, Soaked};
use unheap_report::{Unit, units};

use super::gauge::{Changes, Gauge, Reading};
use super::{Thresholds, setting};

/// A few pages come and go with the layout of the address space.
const LEAST_BYTES: f64 = (64 << 10) as f64;

/// No more is put down to the machine, so that a doubling of every time still shows.
const MOST_DRIFT: f64 = 0.2;

pub(super) fn memory(figure: &'static str, thresholds: Thresholds) -> Gauge {
    Gauge { figure, unit: Unit::Bytes, threshold: thresholds.memory, least_step: LEAST_BYTES }
}

pub(super) fn of_compare(pair: [&Comparison; 2], thresholds: Thresholds, diff: &mut Diff) {
    diff.warnings.extend(setting::of_machines(pair.map(|comparison| &comparison.machine)));
    let options = pair.map(|comparison| &comparison.options);
    diff.warnings.extend(setting::differences("options", options, &["timeout_ns"]));
    // Two builds' recordings are seldom named alike.
    let has_one_trace =
        |all: &&Comparison| all.results.iter().all(|row| row.trace == all.results[0].trace);
    let is_renamed = pair.iter().all(has_one_trace);
    let name = |row: &Row| match is_renamed {
        true => row.backend.clone(),
        false => format!("{} on {}", row.backend, row.trace),
    };
    let pairs = matched(pair.map(|comparison| &comparison.results[..]), name, diff);
    for &rows @ [_, new] in &pairs {
        let rivals =
            pairs.iter().filter(|[_, it]| it.trace == new.trace && it.backend != new.backend);
        let changes = Changes { diff, trace: Some(&new.trace), backend: Some(&new.backend) };
        of_rows(rows, drift(rivals), thresholds, changes);
    }
}

/// Back ends' runs are interleaved, so what slowed all the others is likely to be the machine.
fn drift<'a>(rivals: impl Iterator<Item = &'a [&'a Row; 2]>) -> f64 {
    let slowing = rivals.filter_map(|[old, new]| Some(new.ns_per_op? / old.ns_per_op? - 1.0));
    slowing.reduce(f64::min).filter(|&least| least > 0.0).map_or(0.0, |least| least.min(MOST_DRIFT))
}

fn of_rows(rows: [&Row; 2], drift: f64, thresholds: Thresholds, mut changes: Changes<'_>) {
    let time = |figure, threshold, least_step| Gauge {
        figure,
        unit: Unit::Nanoseconds,
        threshold,
        least_step,
    };
    let timed = |of: fn(&Row) -> (Option<f64>, &Option<Spread>)| {
        [(rows[0], 0.0), (rows[1], drift)].map(|(row, drift)| {
            let (ns, spread) = of(row);
            let runs = spread.iter().flat_map(|spread| spread.runs.clone()).collect();
            Some(Reading { value: ns?, runs, drift })
        })
    };
    changes.state("status", rows.map(|row| status(row.status)));
    if rows.iter().any(|row| row.is_floor) {
        return;
    }
    let footprint = |row: &Row| {
        let runs = row.peak_footprint_runs_bytes.iter().flatten().map(|&bytes| bytes as f64);
        Some(Reading { value: row.peak_footprint_bytes? as f64, runs: runs.collect(), drift: 0.0 })
    };
    changes.number(memory("peak footprint", thresholds), rows.map(footprint));
    let gauge = time("time per call", thresholds.time, 2.0);
    changes.number(gauge, timed(|row| (row.ns_per_op, &row.ns_per_op_spread)));
    let gauge = time("time per call with touches", thresholds.time, 2.0);
    changes.number(gauge, timed(|row| (row.ns_per_op_touched, &row.ns_per_op_touched_spread)));
    let gauge = time("p99.9 of a call", thresholds.tails, 5e3);
    changes.number(gauge, rows.map(|row| Some(row.latency_ns?.p999 as f64)));
    let gauge = time("slowest call", thresholds.tails, 1e6);
    changes.number(gauge, rows.map(|row| Some(row.latency_ns?.max as f64)));
    let gauge = time("p99 of a frame", thresholds.tails, 250e3);
    changes.number(gauge, rows.map(|row| Some(row.frame_time.as_ref()?.p99_ns as f64)));
    let gauge = time("worst frame", thresholds.tails, 1e6);
    changes.number(gauge, rows.map(|row| Some(row.frame_time.as_ref()?.worst.first()?.ns as f64)));
    let is_in_time = |row: &Row| Some(row.frame_time.as_ref()?.over_budget? == 0);
    budget(&mut changes, "frame budget", rows.map(is_in_time));
    if let [Some(old), Some(new)] = rows.map(|row| row.oom.as_ref().map(|oom| oom.outcome)) {
        let rank = |outcome: Outcome| (outcome.name(), u8::from(outcome != Outcome::Refused));
        changes.state("out of memory", [old, new].map(rank));
    }
}

pub(super) fn of_fit(pair: [&Fit; 2], thresholds: Thresholds, diff: &mut Diff) {
    diff.warnings.extend(setting::of_machines(pair.map(|fit| &fit.machine)));
    for rows @ [_, new] in
        matched(pair.map(|fit| &fit.results[..]), |row| row.backend.clone(), diff)
    {
        let mut changes =
            Changes { diff, trace: Some(&pair[1].trace), backend: Some(&new.backend) };
        changes.state("status", rows.map(|row| status(row.status)));
        let least = rows.map(|row| row.min_budget_bytes.map(|bytes| bytes as f64));
        changes.number(memory("least budget", thresholds), least);
        budget(&mut changes, "budget", rows.map(|row| row.fits));
    }
    for tags @ [_, new] in
        matched(pair.map(|fit| &fit.tags[..]), |tag| format!("the tag {}", tag.tag), diff)
    {
        let mut changes = Changes { diff, trace: Some(&pair[1].trace), backend: Some(&new.tag) };
        changes.number(
            memory("peak live bytes", thresholds),
            tags.map(|tag| Some(tag.peak_live_bytes as f64)),
        );
        budget(&mut changes, "budget", tags.map(|tag| Some(tag.fits)));
    }
    let name = |limit: &FrameLimit| format!("the limit on {} for {}", limit.topic(), limit.name);
    for limits @ [_, new] in matched(pair.map(|fit| &fit.frame_limits[..]), name, diff) {
        let mut changes = Changes { diff, trace: Some(&pair[1].trace), backend: Some(&new.name) };
        budget(&mut changes, &new.topic(), limits.map(|limit| Some(limit.fits)));
    }
}

pub(super) fn of_soak(pair: [&Soak; 2], thresholds: Thresholds, diff: &mut Diff) {
    diff.warnings.extend(setting::of_machines(pair.map(|soak| &soak.machine)));
    let [old, new] = pair.map(|soak| units::list(soak.traces.iter().map(|it| &it.trace), "and"));
    if old != new {
        diff.warnings.push(format!("The traces differ: they were {old}, and are {new}."));
    }
    let name = |row: &Soaked| row.backend.clone();
    for rows @ [_, new] in matched(pair.map(|soak| &soak.results[..]), name, diff) {
        if rows.iter().any(|row| !row.is_conclusive) {
            diff.warnings.push(format!("A soak of {} was too short to compare.", new.backend));
        }
        if new.is_conclusive {
            let mut changes = Changes { diff, trace: None, backend: Some(&new.backend) };
            changes.state("verdict", rows.map(|row| (row.verdict.name(), row.verdict as u8)));
            // Soaks have other seeds, and mimalloc's footprint moves by whole huge pages.
            let gauge = Gauge { least_step: (4 << 20) as f64, ..memory("footprint", thresholds) };
            let settled =
                |row: &Soaked| Some(row.footprint_bytes.filter(|_| row.is_conclusive)?[1]);
            changes.number(gauge, rows.map(settled));
        }
    }
}

fn budget(changes: &mut Changes<'_>, figure: &str, fits: [Option<bool>; 2]) {
    if let [Some(old), Some(new)] = fits {
        changes.state(figure, [old, new].map(|fits| if fits { ("met", 0) } else { ("over", 1) }));
    }
}

fn status(status: Status) -> (&'static str, u8) {
    (status.name(), u8::from(status != Status::Ok))
}

/// Pairs the rows that have one name, in the new order, and warns of the rest.
fn matched<'a, R>(
    [old, new]: [&'a [R]; 2],
    name: impl Fn(&R) -> String,
    diff: &mut Diff,
) -> Vec<[&'a R; 2]> {
    let (mut unpaired, mut pairs) = (Vec::from_iter(old), Vec::new());
    for row in new {
        match unpaired.iter().position(|old| name(old) == name(row)) {
            Some(index) => pairs.push([unpaired.remove(index), row]),
            None => diff.warnings.push(format!("Only {} has {}.", diff.new, name(row))),
        }
    }
    diff.warnings
        .extend(unpaired.iter().map(|row| format!("Only {} has {}.", diff.old, name(row))));
    pairs
}
