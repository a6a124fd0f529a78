//! The result of `unheap compare`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod cautions;
mod labels;
mod notes;
mod ranking;
mod spreadsheet;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Stat;
use crate::fit::Overrun;
pub use ranking::BEYOND_NOISE;
pub use verdict::{is_speed_undecided, verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    /// One for each trace and back end: all of the first trace's, then the second's.
    pub results: Vec<Row>,
    pub traces: Vec<TraceResult>,
    pub options: Options,
    pub machine: Machine,
}

impl Comparison {
    /// Whether a back end failed, or had a frame over the budget.
    pub fn has_findings(&self) -> bool {
        self.results.iter().any(|row| row.status != Status::Ok || row.frames_over_budget() > 0)
    }

    fn by_trace(&self) -> impl Iterator<Item = (&TraceResult, &[Row])> {
        let backends = self.results.len() / self.traces.len().max(1);
        self.traces.iter().zip(self.results.chunks(backends.max(1)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceResult {
    #[serde(flatten)]
    pub stat: Stat,
    pub verdict: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub passes: Vec<String>,
    pub pace: bool,
    pub first_frame: Option<u64>,
    pub end_frame: Option<u64>,
    pub budget_bytes: Option<u64>,
    pub frame_budget_ns: Option<u64>,
    pub oom_cap_bytes: u64,
    pub timeout_ns: u64,
    pub huge_pages: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cpu: Option<String>,
    pub cores: u64,
    pub memory_bytes: Option<u64>,
    pub kernel: Option<String>,
    pub page_bytes: u64,
    pub transparent_huge_pages: Option<String>,
    /// Inherited variables that tune an allocator.
    pub environment: BTreeMap<String, String>,
    pub debug_build: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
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

    pub peak_live_bytes: u64,
    pub peak_touched_bytes: u64,
    pub peak_footprint_bytes: Option<u64>,
    pub peak_footprint_runs_bytes: Option<Vec<u64>>,
    pub end_footprint_bytes: Option<u64>,
    pub purged_footprint_bytes: Option<u64>,
    pub peak_committed_bytes: Option<u64>,
    pub uncounted_shared_bytes: Option<u64>,
    pub fragmentation: Option<f64>,
    pub fragmentation_split: Option<Split>,
    pub page_faults: Option<u64>,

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
}

impl Row {
    /// Whether its footprint cannot be all the memory that it uses: it holds shared memory beyond
    /// a few threads' stacks, or less than was written.
    pub(crate) fn has_unseen_memory(&self) -> bool {
        const SLACK: u64 = 4 << 20;
        let least = (self.peak_touched_bytes / 10 * 9).saturating_sub(SLACK);
        let is_too_small = self.peak_footprint_bytes.is_some_and(|peak| peak < least);
        !self.is_floor && (is_too_small || self.uncounted_shared_bytes >= Some(SLACK))
    }

    fn is_serialised(&self, stat: &Stat) -> bool {
        self.thread_safe == Some(false) && stat.threads > 1
    }

    fn frames_over_budget(&self) -> u64 {
        self.frame_time.as_ref().and_then(|frames| frames.over_budget).unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Oom,
    Crashed,
    Timeout,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["ok", "oom", "crashed", "timeout"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// `None` if it failed as it started.
    pub pass: Option<String>,
    pub event: Option<u64>,
    pub detail: String,
}

impl Failure {
    pub(crate) fn words(&self) -> String {
        let event = self.event.map_or(String::new(), |event| format!(", at event {event}"));
        format!("it {}{event}.", self.detail)
    }
}

/// An interval for a median, and the runs behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub low: f64,
    pub high: f64,
    /// The chance that the interval holds the true median.
    pub confidence: f64,
    pub runs: Vec<f64>,
}

/// The peak footprint, in parts that add up to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub event: u64,
    pub touched_bytes: u64,
    pub rounding_bytes: Option<u64>,
    pub hole_bytes: u64,
    pub rest_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub event: u64,
    pub touched_bytes: u64,
    pub footprint_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub p9999: u64,
    pub max: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowCall {
    pub ns: u64,
    pub touch_ns: u64,
    pub call: String,
    pub size: Option<u64>,
    pub event: u64,
    pub frame: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameTime {
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub over_budget: Option<u64>,
    /// Slowest first.
    pub worst: Vec<SlowFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowFrame {
    pub frame: u64,
    pub ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oom {
    pub outcome: Outcome,
    pub delivered: f64,
    pub recovered: Option<f64>,
    pub cap_bytes: u64,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Refused,
    Crashed,
    Hung,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        ["refused", "crashed", "hung"][self as usize]
    }
}
