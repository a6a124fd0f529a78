//! Whether more runs could change the pick: the rule is applied again with one figure moved.

use super::ranking::Ranking;
use super::rule::LEAST_TIME_RUNS;
use crate::compare::labels::label;
use crate::compare::result::{Row, Settings};
use crate::shared::result::Stat;
use crate::shared::statistics::Spread;

/// How far the truth may lie outside the range of a few runs, in time and in memory.
const UNSEEN_TIME: f64 = 1.2;
const UNSEEN_TIME_OF_ONE_RUN: f64 = 2.0;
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

/// The places of the rows that need more runs. There are none if the pick is the same wherever in its
/// interval any one back end's true time lies.
pub(crate) fn unsettled_rows(stat: &Stat, rows: &[Row], settings: &Settings) -> Vec<usize> {
    let mut with_enough_runs = rows.to_vec();
    for row in &mut with_enough_runs {
        [&mut row.ns_per_op_spread, &mut row.ns_per_op_touched_spread]
            .into_iter()
            .flatten()
            .for_each(fill_up);
    }
    let varied = variations(&with_enough_runs, |row, is_high| {
        shift(&mut row.ns_per_op, &mut row.ns_per_op_spread, is_high);
        shift(&mut row.ns_per_op_touched, &mut row.ns_per_op_touched_spread, is_high);
    });
    let (as_measured, mut unsettled) = (winner(stat, rows, settings), Vec::new());
    for (moved, rows) in varied {
        let other = winner(stat, &rows, settings);
        if other != as_measured {
            unsettled.extend([Some(0), Some(moved), other, as_measured].into_iter().flatten());
        }
    }
    unsettled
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
        && variations.all(|(_, rows)| winner(stat, &rows, settings) == as_measured)
}

/// The rows with each in turn moved down, and then up, after the place of that one.
fn variations(
    rows: &[Row],
    vary: impl Fn(&mut Row, bool),
) -> impl Iterator<Item = (usize, Vec<Row>)> {
    (0..rows.len()).flat_map(|index| [(index, false), (index, true)]).map(
        move |(index, is_high)| {
            let mut rows = rows.to_vec();
            vary(&mut rows[index], is_high);
            (index, rows)
        },
    )
}

/// Makes of a few runs as many as the rule needs, with an interval as wide as more might give.
fn fill_up(spread: &mut Spread) {
    if spread.runs.len() < LEAST_TIME_RUNS {
        let unseen = if spread.runs.len() == 1 { UNSEEN_TIME_OF_ONE_RUN } else { UNSEEN_TIME };
        spread.runs = spread.runs.repeat(LEAST_TIME_RUNS);
        (spread.low, spread.high) = (spread.low / unseen, spread.high * unseen);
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
