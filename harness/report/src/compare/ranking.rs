//! When one back end counts as better than another.

use super::labels::Labelled;
use super::{Row, Spread};

/// With fewer, equal back ends fall wholly apart by chance more than once in a hundred.
const LEAST_TIME_RUNS: usize = 5;

/// A ratio of times that counts however few the runs. Equal runs were seen to differ by 2.5×.
pub const BEYOND_NOISE: f64 = 4.0;

/// Standard deviations in a sign test, which chance exceeds less than once in a hundred.
const SIGNIFICANT: f64 = 2.8;

/// How far above the worst empty call a raw maximum must be, in every run, to be the allocator's.
const ABOVE_NOISE: u64 = 4;

const LEAST_STALL_NS: u64 = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Time,
    TimeTouched,
    Footprint,
    Stall,
}

/// A figure for which lower is better, and the runs behind it.
struct Score {
    value: f64,
    runs: Vec<f64>,
}

impl Measure {
    fn score(self, row: &Row) -> Option<Score> {
        let runs_of = |spread: &Option<Spread>| spread.as_ref().map(|spread| spread.runs.clone());
        let (value, runs) = match self {
            Self::Time => (row.ns_per_op?, runs_of(&row.ns_per_op_spread)?),
            Self::TimeTouched => (row.ns_per_op_touched?, runs_of(&row.ns_per_op_touched_spread)?),
            Self::Footprint => {
                let runs = row.peak_footprint_runs_bytes.as_ref()?.iter().map(|&run| run as f64);
                (row.peak_footprint_bytes? as f64, runs.collect())
            }
            Self::Stall => {
                let ns = worst_stall(row)? as f64;
                // Some allocators take a page fault in the call, and others leave it to the touch.
                (ns, vec![ns, ns.max(row.latency_touched_ns?.max as f64)])
            }
        };
        Some(Score { value, runs })
    }

    /// Whether `a` is lower than `b` by more than chance, and by enough to act on.
    fn beats(self, a: &Score, b: &Score) -> bool {
        let by = |ratio: f64, gap: f64| b.value > a.value * ratio && b.value > a.value + gap;
        let apart = a.runs.iter().all(|a| b.runs.iter().all(|b| a < b));
        let rounds = a.runs.len().min(b.runs.len());
        match self {
            Self::Footprint => apart && by(1.02, 512.0 * 1024.0),
            Self::Stall => apart && by(2.0, LEAST_STALL_NS as f64),
            _ if rounds < LEAST_TIME_RUNS => apart && by(BEYOND_NOISE, 1.0),
            Self::Time | Self::TimeTouched => {
                // Runs of one round share the machine's mood, so they are compared in pairs.
                let wins = a.runs.iter().zip(&b.runs).filter(|(a, b)| a < b).count();
                let deviations = (2.0 * wins as f64 - rounds as f64) / (rounds as f64).sqrt();
                (apart || deviations >= SIGNIFICANT) && by(1.05, 1.0)
            }
        }
    }
}

pub(super) fn worst_stall(row: &Row) -> Option<u64> {
    wandering_stall(row).or(Some(row.latency_ns?.max))
}

/// A stall that every run has, each at another event: removing noise removes it too.
pub(super) fn wandering_stall(row: &Row) -> Option<u64> {
    let noise = *row.empty_call_max_runs_ns.as_ref()?.iter().max()?;
    let least = row.raw_max()?;
    (least > noise.saturating_mul(ABOVE_NOISE).max(LEAST_STALL_NS)
        && least / 2 > row.latency_ns?.max)
        .then_some(least)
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
    pub(super) fn by(measure: Measure, entries: &[&'a Labelled<'a>]) -> Option<Self> {
        let scored = |&entry: &&'a Labelled<'a>| Some((entry, measure.score(entry.row)?));
        let mut scores = entries.iter().map(scored).collect::<Option<Vec<_>>>()?;
        scores.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
        let mut ranking = Self { leaders: Vec::new(), others: Vec::new() };
        for (entry, score) in &scores {
            // Noisy runs do not excuse a figure that is worse than a beaten one.
            let is_beaten = !ranking.others.is_empty()
                || scores.iter().any(|(_, other)| measure.beats(other, score));
            let list = if is_beaten { &mut ranking.others } else { &mut ranking.leaders };
            list.push(Ranked { entry, value: score.value });
        }
        (!ranking.leaders.is_empty()).then_some(ranking)
    }

    pub(super) fn best(&self) -> Ranked<'a> {
        self.leaders[0]
    }

    /// A leader's figure as a multiple of the best.
    pub(super) fn lag(&self, entry: &Labelled<'_>) -> Option<f64> {
        let leader = self.leaders.iter().find(|leader| leader.entry.label == entry.label)?;
        Some(leader.value / self.best().value)
    }

    pub(super) fn leads(&self, entry: &Labelled<'_>) -> bool {
        self.lag(entry).is_some()
    }

    /// An entry's figure, if it is clearly behind.
    pub(super) fn behind(&self, entry: &Labelled<'_>) -> Option<f64> {
        self.others.iter().find(|other| other.entry.label == entry.label).map(|other| other.value)
    }
}
