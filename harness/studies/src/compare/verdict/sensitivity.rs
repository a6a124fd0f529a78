//! Whether more runs could change the pick: the rule is applied again with one figure moved.

use super::ranking::Ranking;
use super::rule::ENOUGH_TIME_RUNS;
use crate::compare::labels::label;
use crate::compare::result::{Row, Settings};
use crate::shared::result::Stat;
use crate::shared::statistics::{Spread, median, median_with_spread};

/// How far the truth may lie outside the range of 1, 2, 3 and 4 runs in time, and of any in memory.
const UNSEEN_TIME: [f64; ENOUGH_TIME_RUNS - 1] = [2.0, 1.2, 1.03, 1.02];
const UNSEEN_MEMORY: f64 = 1.05;

fn winner(stat: &Stat, rows: &[Row], settings: &Settings) -> Option<usize> {
    let entries = label(rows);
    let winner = Ranking::new(stat, &entries, settings).pick()?.winner;
    entries.iter().position(|entry| entry.label == winner.label)
}

/// The places of the rows that may be shipped.
pub(crate) fn eligible_rows(stat: &Stat, rows: &[Row], settings: &Settings) -> Vec<usize> {
    let entries = label(rows);
    let eligible = Ranking::new(stat, &entries, settings).eligible;
    (0..rows.len())
        .filter(|&row| eligible.iter().any(|it| it.label == entries[row].label))
        .collect()
}

/// Whether the pick would be another if no call or frame had been timed by itself.
pub(crate) fn do_stalls_decide(stat: &Stat, rows: &[Row], settings: &Settings) -> bool {
    let (latency_ns, latency_touched_ns) = (None, None);
    let without = |row: &Row| Row {
        latency_ns,
        latency_touched_ns,
        slowest_calls: None,
        frame_time: None,
        frame_time_touched: None,
        ..row.clone()
    };
    winner(stat, rows, settings)
        != winner(stat, &Vec::from_iter(rows.iter().map(without)), settings)
}

/// Whether the pick is the same wherever in its interval any one back end's true time lies.
pub(crate) fn is_time_settled(stat: &Stat, rows: &[Row], settings: &Settings) -> bool {
    let mut with_enough_runs = rows.to_vec();
    widen_to_enough_runs(with_enough_runs.iter_mut().flat_map(|row| &mut row.ns_per_op_spread));
    widen_to_enough_runs(
        with_enough_runs.iter_mut().flat_map(|row| &mut row.ns_per_op_touched_spread),
    );
    let mut varied = variations(&with_enough_runs, |row, is_high| {
        shift(&mut row.ns_per_op, &mut row.ns_per_op_spread, is_high);
        shift(&mut row.ns_per_op_touched, &mut row.ns_per_op_touched_spread, is_high);
    });
    let as_measured = winner(stat, rows, settings);
    varied.all(|rows| winner(stat, &rows, settings) == as_measured)
}

/// Whether the pick, and each budget's outcome, is the same if any one peak is a little off.
pub(crate) fn is_memory_settled(stat: &Stat, rows: &[Row], settings: &Settings) -> bool {
    let is_near_budget = |row: &Row| {
        let ratio = row
            .peak_footprint_bytes
            .zip(settings.budget_bytes)
            .map(|(it, most)| it as f64 / most as f64);
        ratio.is_some_and(|ratio| (1.0 / UNSEEN_MEMORY..UNSEEN_MEMORY).contains(&ratio))
    };
    let as_measured = winner(stat, rows, settings);
    let mut variations = variations(rows, |row, is_high| {
        let factor = if is_high { UNSEEN_MEMORY } else { 1.0 / UNSEEN_MEMORY };
        row.peak_footprint_bytes = row.peak_footprint_bytes.map(|it| (it as f64 * factor) as u64);
    });
    !rows.iter().any(is_near_budget)
        && variations.all(|rows| winner(stat, &rows, settings) == as_measured)
}

/// The rows with each in turn moved down, and then up.
fn variations(rows: &[Row], vary: impl Fn(&mut Row, bool)) -> impl Iterator<Item = Vec<Row>> {
    (0..rows.len()).flat_map(|index| [(index, false), (index, true)]).map(
        move |(index, is_high)| {
            let mut rows = rows.to_vec();
            vary(&mut rows[index], is_high);
            rows
        },
    )
}

/// Makes of a few runs as many as the rule needs, with an interval as wide as more might give. What
/// slowed a whole round moves no back end past another, so that is left out of the intervals.
fn widen_to_enough_runs<'a>(spreads: impl Iterator<Item = &'a mut Spread>) {
    let spreads = Vec::from_iter(spreads);
    let relative = |runs: &[f64]| {
        let middle = median(&mut runs.to_vec());
        Vec::from_iter(runs.iter().map(|run| run / middle))
    };
    let all = Vec::from_iter(spreads.iter().map(|spread| relative(&spread.runs)));
    for (index, spread) in spreads.into_iter().enumerate() {
        let slowdown = |round: usize| {
            let others = all.iter().enumerate().filter(|&(other, _)| other != index);
            let mut others =
                Vec::from_iter(others.filter_map(|(_, runs)| runs.get(round).copied()));
            if others.is_empty() { 1.0 } else { median(&mut others) }
        };
        let own = spread.runs.iter().enumerate().map(|(round, run)| run / slowdown(round));
        let Some((_, own)) = median_with_spread(&Vec::from_iter(own)) else { continue };
        let unseen = UNSEEN_TIME.get(spread.runs.len() - 1).unwrap_or(&1.0);
        (spread.low, spread.high) = (own.low / unseen, own.high * unseen);
        spread.runs = spread.runs.repeat(ENOUGH_TIME_RUNS);
    }
}

/// Moves a median to one end of its interval, and its runs with it.
fn shift(median: &mut Option<f64>, spread: &mut Option<Spread>, is_high: bool) {
    if let Some((median, spread)) = median.as_mut().zip(spread.as_mut()) {
        let end = if is_high { spread.high } else { spread.low };
        spread.runs.iter_mut().chain(&mut spread.quiet).for_each(|run| *run *= end / *median);
        *median = end;
    }
}
