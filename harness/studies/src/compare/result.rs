//! The result of `unheap compare`. `docs/reference/results.md` gives each key's meaning.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unheap_backends::Api;
use unheap_replay::BlockWaste;
pub(crate) use unheap_replay::{Moment, Percentiles, SlowCall};

use super::chart_data::{CallTrees, PageMap, Profile};
use crate::shared::result::{Coverage, Failure, Location, Machine, Overrun, Pass, Stat, Status};
use crate::shared::series::Series;
use crate::shared::ship::{self, ShipStep};
use crate::shared::statistics::Spread;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recommendation {
    /// `None` if none can be shipped.
    pub backend: Option<String>,
    pub is_change: bool,
    pub decided_by: Option<Priority>,
    pub runner_up: Option<String>,
    /// Empty unless it is a change.
    pub ship: Vec<ShipStep>,
}

impl Recommendation {
    /// Fills in how to ship it. `heap_bytes` is the length of its heap, if that is fixed.
    pub(crate) fn add_ship_steps(&mut self, api: Api, heap_bytes: Option<u64>) {
        let spec = self.backend.as_ref().filter(|_| self.is_change).and_then(|it| it.parse().ok());
        self.ship = spec.map(|spec| ship::steps(&spec, api, heap_bytes)).unwrap_or_default();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Comparison {
    /// One for each trace and back end: all of the first trace's, then the second's.
    pub results: Vec<Row>,
    pub traces: Vec<TraceResult>,
    pub options: Settings,
    pub machine: Machine,
}

impl Comparison {
    /// That of all its traces together.
    pub(crate) fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        self.traces.iter().for_each(|it| coverage.include(&it.stat.trace, &it.stat.coverage));
        coverage
    }

    /// Rows go with traces by position, since one may be given twice. Where a script has dropped
    /// some of either, they go by name.
    pub(super) fn by_trace(&self) -> Vec<(Cow<'_, TraceResult>, &[Row])> {
        let backends = (self.results.len() / self.traces.len().max(1)).max(1);
        let in_order = self.traces.iter().zip(self.results.chunks(backends));
        let is_intact = self.results.len() == backends * self.traces.len()
            && in_order.clone().all(|(it, rows)| rows.iter().all(|row| row.trace == it.stat.trace));
        if is_intact {
            return in_order.map(|(trace, rows)| (Cow::Borrowed(trace), rows)).collect();
        }
        let named = |name: &String| match self.traces.iter().find(|it| it.stat.trace == *name) {
            Some(trace) => Cow::Borrowed(trace),
            None => {
                let stat = Stat { trace: name.clone(), ..Stat::default() };
                Cow::Owned(TraceResult { stat, ..TraceResult::default() })
            }
        };
        let by_name = self.results.chunk_by(|a, b| a.trace == b.trace);
        by_name.map(|rows| (named(&rows[0].trace), rows)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TraceResult {
    #[serde(flatten)]
    pub stat: Stat,
    pub verdict: Vec<String>,
    pub recommendation: Option<Recommendation>,
    pub profile: Option<Profile>,
    /// `None` for a trace with no call sites.
    pub call_trees: Option<CallTrees>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub passes: Vec<Pass>,
    pub priority: Option<Priority>,
    pub runs: Option<u64>,
    pub pace: bool,
    pub first_frame: Option<u64>,
    pub end_frame: Option<u64>,
    pub budget_bytes: Option<u64>,
    pub frame_budget_ns: Option<u64>,
    pub oom_cap_bytes: u64,
    /// Whether the cap is the default, which is lowered for a game with only small blocks.
    #[serde(skip)]
    pub may_lower_oom_cap: bool,
    /// Whether a fixed heap is run at its own length, and not at the budget's.
    #[serde(skip)]
    pub keeps_heap_lengths: bool,
    pub timeout_ns: u64,
    pub huge_pages: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Row {
    pub trace: String,
    pub backend: String,
    pub status: Status,
    pub failure: Option<Failure>,
    pub version: Option<String>,
    /// Whether it only shows the harness's own cost, and is no allocator to ship.
    pub is_floor: bool,
    pub thread_safe: Option<bool>,
    pub fixed_heap_bytes: Option<u64>,

    pub calls: u64,
    pub ns_per_op: Option<f64>,
    pub ns_per_op_spread: Option<Spread>,
    pub ns_per_op_touched: Option<f64>,
    pub ns_per_op_touched_spread: Option<Spread>,
    pub contention_ns_per_op: Option<f64>,
    pub busy_threads: Option<u64>,
    pub ns_per_frame: Option<f64>,
    pub share_of_game_time: Option<f64>,
    pub loading_ns: Option<u64>,

    pub peak_live_bytes: u64,
    pub peak_touched_bytes: u64,
    pub peak_footprint_bytes: Option<u64>,
    pub peak_footprint_runs_bytes: Option<Vec<u64>>,
    pub end_footprint_bytes: Option<u64>,
    pub purged_footprint_bytes: Option<u64>,
    pub peak_committed_bytes: Option<u64>,
    pub uncounted_shared_bytes: Option<u64>,
    pub fragmentation: Option<f64>,
    pub fragmentation_split: Option<FragmentationSplit>,
    pub page_faults: Option<u64>,
    pub has_background_thread: bool,

    pub latency_ns: Option<Percentiles>,
    pub latency_touched_ns: Option<Percentiles>,
    pub latency_by_call_ns: Option<BTreeMap<String, Percentiles>>,
    pub latency_runs_ns: Option<Vec<Percentiles>>,
    pub empty_call_max_runs_ns: Option<Vec<u64>>,
    pub timer_ns: Option<u64>,
    pub slowest_calls: Option<Vec<SlowCall>>,
    pub frame_time: Option<FrameTime>,
    pub frame_time_touched: Option<FrameTime>,

    pub fits: Option<bool>,
    pub overrun: Option<Overrun>,
    pub oom: Option<Oom>,
    pub timeline: Option<Vec<Moment>>,
    pub page_map: Option<PageMap>,
    /// Largest first.
    pub waste_sites: Vec<WasteSite>,
    /// What those are found from.
    #[serde(skip)]
    pub waste: Arc<[BlockWaste]>,
}

/// A site's share of the rounding and the holes at a back end's peak.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WasteSite {
    #[serde(flatten)]
    pub location: Location,
    /// Those of its most wasteful stack, from the innermost.
    pub callers: Vec<Location>,
    pub blocks: u64,
    pub wasted_bytes: u64,
}

/// The figures of a [`Row`] that CSV has. A column is named after its path in the JSON, with `_` for `/`.
pub(super) const CSV_COLUMNS: &[&str] = &[
    "trace",
    "backend",
    "status",
    "ns_per_op",
    "ns_per_op_spread/low",
    "ns_per_op_spread/high",
    "ns_per_op_touched",
    "ns_per_op_touched_spread/low",
    "ns_per_op_touched_spread/high",
    "peak_live_bytes",
    "peak_touched_bytes",
    "peak_footprint_bytes",
    "end_footprint_bytes",
    "purged_footprint_bytes",
    "peak_committed_bytes",
    "page_faults",
    "fragmentation",
    "fragmentation_split/touched_bytes",
    "fragmentation_split/rounding_bytes",
    "fragmentation_split/hole_bytes",
    "fragmentation_split/rest_bytes",
    "latency_ns/p50",
    "latency_ns/p99",
    "latency_ns/p999",
    "latency_ns/p9999",
    "latency_ns/max",
    "frame_time/p50_ns",
    "frame_time/p99_ns",
    "frame_time/worst/0/ns",
    "frame_time/over_budget",
    "oom/outcome",
    "oom/delivered",
    "oom/recovered",
    "oom/cap_bytes",
    "fits",
    "thread_safe",
    "fixed_heap_bytes",
    "version",
    "ns_per_frame",
    "share_of_game_time",
    "loading_ns",
    "latency_touched_ns/max",
    "frame_time_touched/worst/0/ns",
    "frame_time_touched/hitches",
    "contention_ns_per_op",
    "oom/can_play_on",
];

impl Row {
    /// Whether its footprint cannot be all the memory that it uses: it holds shared memory beyond
    /// a few threads' stacks, or less than was written.
    pub(crate) fn has_unseen_memory(&self) -> bool {
        const SLACK: u64 = 4 << 20;
        let least = (self.peak_touched_bytes / 10 * 9).saturating_sub(SLACK);
        let is_too_small = self.peak_footprint_bytes.is_some_and(|peak| peak < least);
        !self.is_floor && (is_too_small || self.uncounted_shared_bytes >= Some(SLACK))
    }

    /// Whether it can be ranked.
    pub(crate) fn is_rankable(&self) -> bool {
        self.is_sound() && !self.is_floor
    }

    pub(super) fn is_sound(&self) -> bool {
        self.status == Status::Ok && !self.has_unseen_memory()
    }

    /// The slowest call of the quietest run.
    pub(super) fn raw_max(&self) -> Option<u64> {
        self.latency_runs_ns.iter().flatten().map(|run| run.max).min()
    }

    /// The same for empty calls.
    pub(super) fn slowest_empty_call(&self) -> Option<u64> {
        self.empty_call_max_runs_ns.iter().flatten().copied().min()
    }

    pub(super) fn is_serialised(&self, stat: &Stat) -> bool {
        self.thread_safe == Some(false) && stat.threads > 1
    }

    pub(super) fn frames_over_budget(&self) -> u64 {
        self.frame_time.as_ref().and_then(|frames| frames.over_budget).unwrap_or(0)
    }
}

/// The peak footprint, in parts that add up to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FragmentationSplit {
    pub event: u64,
    pub touched_bytes: u64,
    pub rounding_bytes: Option<u64>,
    pub hole_bytes: u64,
    pub rest_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrameTime {
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub over_budget: Option<u64>,
    pub hitches: Option<u64>,
    /// Slowest first.
    pub worst: Vec<SlowFrame>,
    pub series_ns: Option<Series>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SlowFrame {
    pub frame: u64,
    pub ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Oom {
    pub outcome: OomOutcome,
    pub delivered: f64,
    pub can_play_on: Option<bool>,
    pub recovered: Option<f64>,
    pub cap_bytes: u64,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OomOutcome {
    Refused,
    Crashed,
    Hung,
}

impl OomOutcome {
    pub(crate) fn name(self) -> &'static str {
        ["refused", "crashed", "hung"][self as usize]
    }
}

/// What the user cares about most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Priority {
    Stalls,
    Speed,
    Memory,
}

impl Priority {
    pub(crate) fn name(self) -> &'static str {
        ["stalls", "speed", "memory"][self as usize]
    }
}
