//! Which back ends may be shipped, and which of those the rule picks.

use super::labels::{Labelled, label};
use super::ranking::{LEAST_TIME_RUNS, Measure, Pick, Rule};
use super::scale::Scale;
use super::{Options, Row, Spread, cautions};
use crate::Stat;

/// How far the truth may lie outside the range of a few runs, in time and in memory.
const UNSEEN_TIME: f64 = 1.2;
const UNSEEN_TIME_OF_ONE_RUN: f64 = 2.0;
const UNSEEN_MEMORY: f64 = 1.05;

pub(super) type Entries<'a> = Vec<&'a Labelled<'a>>;
type Requirement = fn(&Row, &Stat) -> bool;

/// What a back end must be, unless none is.
pub(super) const REQUIREMENTS: [(&str, Requirement); 2] = [
    ("thread-safe", |row, stat| !row.is_serialised(stat)),
    ("within the frame budget", |row, _| row.frames_over_budget() == 0),
];

fn winner(stat: &Stat, rows: &[Row], options: &Options) -> Option<usize> {
    let entries = label(rows);
    let winner = Contest::new(stat, &entries, options).pick()?.winner;
    entries.iter().position(|entry| entry.label == winner.label)
}

/// The places of the rows that may be shipped.
pub fn eligible_rows(stat: &Stat, rows: &[Row], options: &Options) -> Vec<usize> {
    let entries = label(rows);
    let eligible = Contest::new(stat, &entries, options).eligible;
    (0..rows.len())
        .filter(|&row| eligible.iter().any(|it| it.label == entries[row].label))
        .collect()
}

/// Whether the pick would be another if no call or frame had been timed by itself.
pub fn do_stalls_decide(stat: &Stat, rows: &[Row], options: &Options) -> bool {
    let (latency_ns, latency_touched_ns) = (None, None);
    let without = |row: &Row| Row {
        latency_ns,
        latency_touched_ns,
        slowest_calls: None,
        frame_time: None,
        frame_time_touched: None,
        ..row.clone()
    };
    winner(stat, rows, options) != winner(stat, &Vec::from_iter(rows.iter().map(without)), options)
}

/// The places of the rows that need more runs. There are none if the pick is the same wherever in its
/// interval any one back end's true time lies.
pub fn unsettled_rows(stat: &Stat, rows: &[Row], options: &Options) -> Vec<usize> {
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
    let (as_measured, mut unsettled) = (winner(stat, rows, options), Vec::new());
    for (moved, rows) in varied {
        let other = winner(stat, &rows, options);
        if other != as_measured {
            unsettled.extend([Some(0), Some(moved), other, as_measured].into_iter().flatten());
        }
    }
    unsettled
}

/// Whether the pick, and each budget's outcome, is the same if any one peak is a little off.
pub fn is_memory_settled(stat: &Stat, rows: &[Row], options: &Options) -> bool {
    let is_near_budget = |row: &Row| {
        let ratio = row
            .peak_footprint_bytes
            .zip(options.budget_bytes)
            .map(|(it, most)| it as f64 / most as f64);
        ratio.is_some_and(|ratio| (1.0 / UNSEEN_MEMORY..UNSEEN_MEMORY).contains(&ratio))
    };
    let as_measured = winner(stat, rows, options);
    let mut variations = variations(rows, |row, is_high| {
        let factor = if is_high { UNSEEN_MEMORY } else { 1.0 / UNSEEN_MEMORY };
        row.peak_footprint_bytes = row.peak_footprint_bytes.map(|it| (it as f64 * factor) as u64);
    });
    !rows.iter().any(is_near_budget)
        && variations.all(|(_, rows)| winner(stat, &rows, options) == as_measured)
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
        spread.runs.iter_mut().for_each(|run| *run *= end / *median);
        *median = end;
    }
}

/// The back ends of one trace, and those of them that may be shipped.
pub(super) struct Contest<'a> {
    pub(super) entries: &'a [Labelled<'a>],
    pub(super) stat: &'a Stat,
    /// The allocators that gave a result.
    pub(super) sound: Entries<'a>,
    /// Those of them that meet the requirements.
    pub(super) eligible: Entries<'a>,
    pub(super) rule: Rule,
}

impl<'a> Contest<'a> {
    pub(super) fn new(stat: &'a Stat, entries: &'a [Labelled<'a>], options: &Options) -> Self {
        let sound: Entries<'_> = entries.iter().filter(|it| it.row.is_contender()).collect();
        let mut eligible = sound.clone();
        for (_, is_met) in REQUIREMENTS {
            if eligible.iter().any(|entry| is_met(entry.row, stat)) {
                eligible.retain(|entry| is_met(entry.row, stat));
            }
        }
        let counts_touches = cautions::overstated_touches(&sound, stat).is_none();
        let rule = Rule { scale: Scale::of(stat), priority: options.priority, counts_touches };
        Self { entries, stat, sound, eligible, rule }
    }

    pub(super) fn pick(&self) -> Option<Pick<'a>> {
        let current = self.eligible.first().filter(|it| it.label == self.entries[0].label);
        self.rule.pick(&self.eligible, current.copied())
    }

    /// One that would gain something that matters, or else the best of the rest.
    pub(super) fn runner_up(&self, winner: &Labelled<'_>) -> Option<&'a Labelled<'a>> {
        let mut rest = self.eligible.clone();
        rest.retain(|entry| entry.label != winner.label);
        let leader = |measure| self.rule.best(measure, &rest);
        let gains = |measure| {
            leader(measure).filter(|it| self.rule.gain(measure, it.row, winner.row).is_some())
        };
        let first = self.rule.measures()[0];
        let by_priority = self.rule.priority.and_then(|_| leader(first));
        let by_default =
            || [Measure::Time, Measure::WorstStall, Measure::Peak].into_iter().find_map(leader);
        self.rule.measures().into_iter().find_map(gains).or(by_priority).or_else(by_default)
    }
}
