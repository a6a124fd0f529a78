//! When one back end counts as better than another.

use super::labels::Labelled;
use super::{Row, Spread, TraceResult};

/// With fewer, the intervals of two equal back ends miss each other more than once in a hundred.
pub(super) const LEAST_TIME_RUNS: usize = 5;

/// How far above the worst empty call a raw maximum must be, in every run, to be the allocator's.
const ABOVE_NOISE: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Time,
    TimeTouched,
    Footprint,
    Stall,
}

/// A figure for which lower is better, with the bounds that it may lie within.
#[derive(Clone, Copy)]
struct Score {
    value: f64,
    low: f64,
    high: f64,
}

impl Measure {
    /// The least ratio, and the least difference, that anyone would act on.
    fn margin(self) -> (f64, f64) {
        match self {
            Self::Time | Self::TimeTouched => (1.05, 1.0),
            Self::Footprint => (1.02, 512.0 * 1024.0),
            Self::Stall => (2.0, 100_000.0),
        }
    }

    fn score(self, row: &Row, trace: &TraceResult) -> Option<Score> {
        let timed = |value: Option<f64>, spread: &Option<Spread>| {
            let spread = spread.as_ref().filter(|spread| spread.runs.len() >= LEAST_TIME_RUNS)?;
            Some(Score { value: value?, low: spread.low, high: spread.high })
        };
        match self {
            Self::Time => timed(row.ns_per_op, &row.ns_per_op_spread),
            Self::TimeTouched => timed(row.ns_per_op_touched, &row.ns_per_op_touched_spread),
            Self::Footprint => {
                let runs = row.peak_footprint_runs_bytes.as_ref()?;
                let (low, high) = (*runs.iter().min()? as f64, *runs.iter().max()? as f64);
                Some(Score { value: row.peak_footprint_bytes? as f64, low, high })
            }
            Self::Stall => {
                let value = wandering_stall(row, trace).unwrap_or(row.latency_ns?.max) as f64;
                Some(Score { value, low: value, high: value })
            }
        }
    }
}

/// A stall that every run has, each at another event: removing noise removes it too.
pub(super) fn wandering_stall(row: &Row, trace: &TraceResult) -> Option<u64> {
    let noise = trace.empty_call_runs_ns.iter().map(|run| run.max).max()?;
    let least = row.latency_runs_ns.as_ref()?.iter().map(|run| run.max).min()?;
    (least > noise.saturating_mul(ABOVE_NOISE) && least / 2 > row.latency_ns?.max).then_some(least)
}

/// Back ends by one measure, each list best first.
pub(super) struct Ranking<'a> {
    /// Those that no other is clearly better than.
    pub(super) leaders: Vec<Ranked<'a>>,
    pub(super) others: Vec<Ranked<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Ranked<'a> {
    pub(super) entry: &'a Labelled<'a>,
    pub(super) value: f64,
}

impl<'a> Ranking<'a> {
    /// `None` unless there are entries, and all have the measure.
    pub(super) fn by(
        measure: Measure,
        entries: &[&'a Labelled<'a>],
        trace: &TraceResult,
    ) -> Option<Self> {
        let scored = |&entry: &&'a Labelled<'a>| Some((entry, measure.score(entry.row, trace)?));
        let mut scores = entries.iter().map(scored).collect::<Option<Vec<_>>>()?;
        scores.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
        let (ratio, difference) = measure.margin();
        let beats = |a: Score, b: Score| {
            a.high < b.low && b.value > a.value * ratio && b.value > a.value + difference
        };
        let mut ranking = Self { leaders: Vec::new(), others: Vec::new() };
        for &(entry, score) in &scores {
            let is_beaten = scores.iter().any(|&(_, other)| beats(other, score));
            let list = if is_beaten { &mut ranking.others } else { &mut ranking.leaders };
            list.push(Ranked { entry, value: score.value });
        }
        (!ranking.leaders.is_empty()).then_some(ranking)
    }

    pub(super) fn best(&self) -> Ranked<'a> {
        self.leaders[0]
    }

    pub(super) fn leads(&self, entry: &Labelled<'_>) -> bool {
        self.leaders.iter().any(|leader| leader.entry.label == entry.label)
    }

    /// An entry's figure, if it is clearly behind.
    pub(super) fn behind(&self, entry: &Labelled<'_>) -> Option<f64> {
        self.others.iter().find(|other| other.entry.label == entry.label).map(|other| other.value)
    }
}
