//! The figures that decide, and when a change in one is clear. `docs/reference/confirm.md` states it.

use serde::{Deserialize, Serialize};
use unheap_report::Cell;
use unheap_report::units::{bytes, duration};

use super::result::{Change, Figures, LiveRow};
use crate::compare::Priority;
use crate::shared::student;

/// The chance that noise alone makes one measure clear. There are six, and a verdict may be wrong
/// once in 20.
pub(super) const FALSE_ALARMS: f64 = 0.005;
/// The same for a look between rounds, of which there are many.
const EARLY_FALSE_ALARMS: f64 = FALSE_ALARMS / 10.0;
/// With fewer, two close runs could pass for a steady machine.
pub(super) const LEAST_ROUNDS: usize = 3;
const LEAST_ROUNDS_TO_STOP: usize = 5;
/// A change that is surely within this share needs no more rounds.
const SLIGHT_SHARE: f64 = 0.02;

/// A figure for which lower is better, in the order in which they decide by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Measure {
    WorstFrame,
    P99Frame,
    Cpu,
    P50Frame,
    Wall,
    Peak,
}

impl Measure {
    pub(super) const ALL: [Self; 6] =
        [Self::WorstFrame, Self::P99Frame, Self::Cpu, Self::P50Frame, Self::Wall, Self::Peak];

    pub(super) fn name(self) -> &'static str {
        ["longest frame", "p99 frame", "CPU time", "median frame", "wall time", "peak"]
            [self as usize]
    }

    pub(super) fn priority(self) -> Priority {
        match self {
            Self::WorstFrame | Self::P99Frame => Priority::Stalls,
            Self::Cpu | Self::P50Frame | Self::Wall => Priority::Speed,
            Self::Peak => Priority::Memory,
        }
    }

    pub(super) fn of(self, figures: &Figures) -> Option<f64> {
        let figure = match self {
            Self::WorstFrame => figures.frame_ns?.max,
            Self::P99Frame => figures.frame_ns?.p99,
            Self::Cpu => figures.cpu_ns?,
            Self::P50Frame => figures.frame_ns?.p50,
            Self::Wall => figures.wall_ns?,
            Self::Peak => figures.peak_footprint_bytes?,
        };
        Some(figure.max(1) as f64)
    }

    pub(super) fn show(self, figure: f64) -> String {
        if self == Self::Peak { bytes(figure as u64) } else { duration(figure as u64) }
    }

    pub(super) fn cell(self, figure: f64) -> Cell {
        Cell::figure(self.show(figure), figure)
    }

    /// The least change from a figure that matters.
    fn least_change(self, figure: f64) -> f64 {
        let (share, least) = match self {
            Self::WorstFrame => (0.25, 1e6),
            Self::P99Frame => (0.1, 250e3),
            Self::Cpu | Self::Wall => (0.01, 2e6),
            Self::P50Frame => (0.02, 20e3),
            Self::Peak => (0.03, f64::from(1 << 20)),
        };
        (figure * share).max(least)
    }

    /// Runs are paired by round, since those met the same machine. `false_alarms` is the chance that
    /// the true change lies outside the interval.
    pub(super) fn change(self, from: &LiveRow, to: &LiveRow, false_alarms: f64) -> Option<Change> {
        let pairs = from.runs.iter().zip(&to.runs);
        let logs =
            Vec::from_iter(pairs.filter_map(|(a, b)| Some((self.of(b)? / self.of(a)?).ln())));
        let (mean, margin) =
            student::mean_and_margin(&logs, false_alarms).filter(|_| logs.len() >= LEAST_ROUNDS)?;
        let [low, share, high] = [mean - margin, mean, mean + margin].map(f64::exp_m1);
        let figure = self.of(&Figures::medians(&from.runs))?;
        let matters = share.abs() * figure >= self.least_change(figure);
        Some(Change { share, low, high, is_clear: matters && (low > 0.0 || high < 0.0) })
    }
}

/// Whether more rounds would tell nothing about what the user cares for.
pub(super) fn is_settled(sound: &[&LiveRow], priority: Option<Priority>) -> bool {
    let [current, rivals @ ..] = sound else { return true };
    let measure = match priority {
        Some(Priority::Memory) => Measure::Peak,
        Some(Priority::Stalls) if current.runs.iter().any(|it| it.frame_ns.is_some()) => {
            Measure::WorstFrame
        }
        _ => Measure::Cpu,
    };
    let is_known = |it: Change| it.is_clear || it.low > -SLIGHT_SHARE && it.high < SLIGHT_SHARE;
    let false_alarms = EARLY_FALSE_ALARMS / rivals.len().max(1) as f64;
    current.runs.len() >= LEAST_ROUNDS_TO_STOP
        && rivals
            .iter()
            .all(|rival| measure.change(current, rival, false_alarms).is_some_and(is_known))
}
