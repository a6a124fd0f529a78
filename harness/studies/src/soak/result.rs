//! The result of `unheap soak`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::shared::result::{Coverage, Failure, Leak, Machine, Play, Shard, Status};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Soak {
    pub results: Vec<SoakRow>,
    pub traces: Vec<SoakTrace>,
    pub api: Option<String>,
    pub time_ns: u64,
    pub is_complete: bool,
    pub shards: Vec<Shard>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub machine: Machine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SoakTrace {
    pub trace: String,
    pub platform: Option<String>,
    pub first_frame: Option<u64>,
    pub end_frame: Option<u64>,
    pub play: Option<Play>,
    pub played_ns: Option<u64>,
    pub leaks: Vec<Leak>,
}

/// A pair of figures is that just after the warm-up, and that at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SoakRow {
    pub backend: String,
    pub verdict: SoakVerdict,
    pub is_conclusive: bool,
    pub status: Status,
    pub failure: Option<Failure>,
    pub growth: Option<FootprintGrowth>,
    pub is_slowing: bool,
    pub was_stopped: bool,
    pub has_background_thread: bool,
    pub seed: u64,
    pub command: Option<String>,
    pub version: Option<String>,
    pub fixed_heap_bytes: Option<u64>,
    pub budget_bytes: Option<u64>,
    pub laps: u64,
    pub calls: u64,
    pub oom_episodes: u64,
    pub time_ns: u64,
    pub played_ns: Option<u64>,
    pub peak_footprint_bytes: Option<u64>,
    pub footprint_bytes: Option<[f64; 2]>,
    pub fragmentation: Option<[f64; 2]>,
    pub p99_ns: Option<[f64; 2]>,
    pub p999_ns: Option<[f64; 2]>,
    pub history: Vec<LapPoint>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SoakVerdict {
    #[default]
    Stable,
    Growing,
    Failed,
}

impl SoakVerdict {
    pub(crate) fn name(self) -> &'static str {
        ["stable", "growing", "failed"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FootprintGrowth {
    pub cause: GrowthCause,
    pub bytes_per_lap: f64,
    pub bytes_per_hour: Option<f64>,
    pub laps_until_budget: Option<f64>,
    pub ns_until_budget: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GrowthCause {
    Trace,
    Allocator,
    Both,
}

/// Totals at the end of some laps, and means over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LapPoint {
    pub laps: u64,
    pub time_ns: u64,
    pub played_ns: u64,
    pub leaked_bytes: u64,
    pub footprint_bytes: f64,
    pub touched_bytes: f64,
    pub p99_ns: f64,
    pub p999_ns: f64,
}
