//! The result of `unheap tune`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::compare::{Estimate, Recommendation, Row, Settings};
use crate::shared::result::{Machine, Stat};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tuning {
    pub trace: Stat,
    /// The last comparison. The first row is what the game has now.
    pub results: Vec<Row>,
    pub recommendation: Recommendation,
    pub verdict: Vec<String>,
    /// The best first.
    pub picks: Vec<Pick>,
    pub front: Vec<FrontPoint>,
    /// How many back ends and sets of settings were replayed.
    pub candidates: u64,
    /// Whether the time ran out before all that was promising had been tried and compared.
    pub is_cut_short: bool,
    pub took_ns: u64,
    pub options: Settings,
    pub machine: Machine,
}

/// A back end with the settings that pay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pick {
    pub backend: String,
    pub tuned_from: String,
    pub settings: Vec<SettingGain>,
    /// Over `tuned_from`, on frames and from starts that the search did not see.
    pub unseen: Gain,
    /// False if play was too short to hold any frames back, so that only the starts were new.
    pub has_unseen_frames: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SettingGain {
    pub setting: String,
    /// Over the pick without it. `None` if that fails.
    pub gain: Option<Gain>,
}

/// The share by which each figure falls. It is negative for one that rises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gain {
    pub time: f64,
    pub stall: f64,
    pub peak: f64,
}

impl Gain {
    pub(super) fn of(with: &Estimate, without: &Estimate) -> Self {
        Self {
            time: 1.0 - with.time_ns / without.time_ns,
            stall: 1.0 - with.stall_ns / without.stall_ns,
            peak: 1.0 - with.peak_bytes / without.peak_bytes,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrontPoint {
    pub backend: String,
    pub time_ns: u64,
    pub stall_ns: u64,
    pub peak_bytes: u64,
    pub is_on_memory_front: bool,
    pub is_on_stall_front: bool,
}

impl Tuning {
    /// What a back end is called in sentences and tables.
    pub(super) fn name_of(&self, backend: &str) -> String {
        let pick = self.picks.iter().find(|pick| pick.backend == backend);
        pick.map_or(backend.into(), |pick| format!("tuned {}", pick.tuned_from))
    }

    /// The rows as they are judged and shown. A fixed heap takes all of its length.
    pub(super) fn judged_rows(&self) -> Vec<Row> {
        let judged = |row: &Row| {
            let peak_footprint_bytes =
                row.peak_footprint_bytes.map(|peak| row.fixed_heap_bytes.unwrap_or(peak));
            Row { backend: self.name_of(&row.backend), peak_footprint_bytes, ..row.clone() }
        };
        self.results.iter().map(judged).collect()
    }
}
