//! Compares two saved results of `fit` or `soak`, back end by back end.

use unheap_report::units;

use super::result::Diff;
use super::tolerance::{ChangeList, RankedState, Tolerance};
use super::{Thresholds, conditions};
use crate::fit::{Fit, FrameLimit};
use crate::soak::{Soak, SoakRow, SoakVerdict};

pub(super) fn of_fit(pair: [&Fit; 2], thresholds: Thresholds, diff: &mut Diff) {
    diff.warnings.extend(conditions::of_machines(pair.map(|fit| &fit.machine)));
    let backends = pair[1].results.iter().map(|row| &row.backend);
    diff.warnings.extend(conditions::of_apis(pair.map(|fit| &fit.api), backends));
    let trace = Some(pair[1].trace.as_str());
    let rows = matched(pair.map(|fit| &fit.results[..]), |row| row.backend.clone(), diff);
    for rows @ [_, new] in rows {
        let mut changes = ChangeList { diff, trace, backend: Some(&new.backend) };
        changes.status(rows.map(|row| row.status));
        let least = rows.map(|row| row.min_budget_bytes.map(|bytes| bytes as f64));
        changes.number(Tolerance::memory("least budget", thresholds), least);
        changes.budget("budget", rows.map(|row| row.fits));
    }
    let tags = matched(pair.map(|fit| &fit.tags[..]), |tag| format!("the tag {}", tag.tag), diff);
    for tags @ [_, new] in tags {
        let mut changes = ChangeList { diff, trace, backend: Some(&new.tag) };
        let peaks = tags.map(|tag| Some(tag.peak_live_bytes as f64));
        changes.number(Tolerance::memory("peak live bytes", thresholds), peaks);
        changes.budget("budget", tags.map(|tag| Some(tag.fits)));
    }
    let name = |limit: &FrameLimit| format!("the limit on {} for {}", limit.topic(), limit.name);
    for limits @ [_, new] in matched(pair.map(|fit| &fit.frame_limits[..]), name, diff) {
        let mut changes = ChangeList { diff, trace, backend: Some(&new.name) };
        changes.budget(&new.topic(), limits.map(|limit| Some(limit.fits)));
    }
}

pub(super) fn of_soak(pair: [&Soak; 2], thresholds: Thresholds, diff: &mut Diff) {
    diff.warnings.extend(conditions::of_machines(pair.map(|soak| &soak.machine)));
    let backends = pair[1].results.iter().map(|row| &row.backend);
    diff.warnings.extend(conditions::of_apis(pair.map(|soak| &soak.api), backends));
    let [old, new] = pair.map(|soak| units::list(soak.traces.iter().map(|it| &it.trace), "and"));
    if old != new {
        diff.warnings.push(format!("The traces differ: they were {old}, and are {new}."));
    }
    let name = |row: &SoakRow| row.backend.clone();
    for rows @ [_, new] in matched(pair.map(|soak| &soak.results[..]), name, diff) {
        if rows.iter().any(|row| !row.is_conclusive) {
            diff.warnings.push(format!("A soak of {} was too short to compare.", new.backend));
        }
        if new.is_conclusive {
            let mut changes = ChangeList { diff, trace: None, backend: Some(&new.backend) };
            let rank = |it: SoakVerdict| RankedState { name: it.name(), rank: it as u8 };
            changes.state("verdict", rows.map(|row| rank(row.verdict)));
            // Soaks have other seeds, and mimalloc's footprint moves by whole huge pages.
            let tolerance =
                Tolerance::memory("footprint", thresholds).with_least_step((4 << 20) as f64);
            let settled =
                |row: &SoakRow| Some(row.footprint_bytes.filter(|_| row.is_conclusive)?[1]);
            changes.number(tolerance, rows.map(settled));
        }
    }
}

/// Pairs the rows that have one name, in the new order, and warns of the rest.
pub(super) fn matched<'a, R>(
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
