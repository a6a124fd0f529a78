//! The result of `unheap confirm`. `docs/reference/results.md` gives each key's meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::measure::Measure;
use crate::compare::{HITCH_NS, Priority, Recommendation};
use crate::shared::result::{Failure, Machine, Status};
use crate::shared::statistics::{median, quantile};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Confirmation {
    pub command: Vec<String>,
    /// The name of the process that was taken for the game.
    pub process: String,
    /// The whole ones. Each has a run of every back end that had not failed.
    pub rounds: u64,
    pub is_interrupted: bool,
    pub priority: Option<Priority>,
    /// In the order given.
    pub results: Vec<LiveRow>,
    pub recommendation: Recommendation,
    pub verdict: Vec<String>,
    pub warnings: Vec<String>,
    pub machine: Machine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LiveRow {
    pub backend: String,
    pub version: String,
    pub status: Status,
    pub failure: Option<Failure>,
    /// Each is the median of the runs.
    #[serde(flatten)]
    pub figures: Figures,
    pub runs: Vec<Figures>,
    /// From the first back end.
    pub changes: BTreeMap<Measure, Change>,
    pub predicted: Option<Predicted>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Figures {
    pub cpu_ns: Option<u64>,
    pub wall_ns: Option<u64>,
    pub peak_footprint_bytes: Option<u64>,
    pub page_faults: Option<u64>,
    pub frames: Option<u64>,
    pub frame_ns: Option<FrameTimes>,
    pub hitches: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrameTimes {
    pub p50: u64,
    pub p99: u64,
    pub max: u64,
}

/// As shares, so that -0.1 is 10% less.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub share: f64,
    pub low: f64,
    pub high: f64,
    /// Whether it is beyond noise, and large enough to matter.
    pub is_clear: bool,
}

/// What a replay said that the change from the first back end would be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Predicted {
    pub cpu_change_ns: Option<i64>,
    pub peak_change_bytes: Option<i64>,
}

impl Figures {
    pub(super) fn with_frames(self, mut lengths_ns: Vec<u64>) -> Self {
        lengths_ns.sort_unstable();
        let Some(&max) = lengths_ns.last() else { return self };
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(&lengths_ns, share));
        Self {
            frames: Some(lengths_ns.len() as u64),
            frame_ns: Some(FrameTimes { p50, p99, max }),
            hitches: Some(lengths_ns.iter().filter(|&&ns| ns > p50 + HITCH_NS).count() as u64),
            ..self
        }
    }

    pub(super) fn medians(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> Option<u64>| {
            let mut values = Vec::from_iter(runs.iter().filter_map(figure).map(|it| it as f64));
            (!values.is_empty()).then(|| median(&mut values) as u64)
        };
        let frame_ns = || {
            Some(FrameTimes {
                p50: of(|it| Some(it.frame_ns?.p50))?,
                p99: of(|it| Some(it.frame_ns?.p99))?,
                max: of(|it| Some(it.frame_ns?.max))?,
            })
        };
        Self {
            cpu_ns: of(|it| it.cpu_ns),
            wall_ns: of(|it| it.wall_ns),
            peak_footprint_bytes: of(|it| it.peak_footprint_bytes),
            page_faults: of(|it| it.page_faults),
            frames: of(|it| it.frames),
            frame_ns: frame_ns(),
            hitches: of(|it| it.hitches),
        }
    }
}
