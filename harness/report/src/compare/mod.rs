//! The result of `unheap compare`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod cautions;
mod contest;
mod illustrated;
mod labels;
mod notes;
mod ranking;
mod scale;
mod shapes;
mod spreadsheet;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;
mod view;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fit::Overrun;
use crate::{Coverage, Stat};
pub use contest::{do_stalls_decide, eligible_rows, is_memory_settled, unsettled_rows};
pub use ranking::{BEYOND_NOISE, HITCH_NS, Priority};
pub use scale::Scale;
pub use shapes::{Amount, Class, FrameLoad, LifetimeUnit, PageMap, Profile, Series};
pub use verdict::{Recommendation, Verdict, verdict};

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

    /// That of all its traces together.
    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        self.traces.iter().for_each(|it| coverage.include(&it.stat.trace, &it.stat.coverage));
        coverage
    }

    /// Rows go with traces by position, since one may be given twice. Where a script has dropped
    /// some of either, they go by name.
    fn by_trace(&self) -> Vec<(Cow<'_, TraceResult>, &[Row])> {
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
pub struct TraceResult {
    #[serde(flatten)]
    pub stat: Stat,
    pub verdict: Vec<String>,
    pub recommendation: Option<Recommendation>,
    pub profile: Option<Profile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub passes: Vec<String>,
    pub priority: Option<Priority>,
    pub runs: Option<u64>,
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
    pub fragmentation_split: Option<Split>,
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

    /// Whether it can be ranked.
    fn is_contender(&self) -> bool {
        self.is_sound() && !self.is_floor
    }

    fn is_sound(&self) -> bool {
        self.status == Status::Ok && !self.has_unseen_memory()
    }

    /// The slowest call of the quietest run.
    fn raw_max(&self) -> Option<u64> {
        self.latency_runs_ns.iter().flatten().map(|run| run.max).min()
    }

    /// The same for empty calls.
    fn slowest_empty_call(&self) -> Option<u64> {
        self.empty_call_max_runs_ns.iter().flatten().copied().min()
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
    /// It gave a block that breaks one of the oracle's rules.
    Invalid,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["ok", "oom", "crashed", "timeout", "invalid"][self as usize]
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

impl Percentiles {
    fn points(self) -> [u64; 5] {
        [self.p50, self.p99, self.p999, self.p9999, self.max]
    }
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FrameTime {
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub over_budget: Option<u64>,
    pub hitches: Option<u64>,
    /// Slowest first.
    pub worst: Vec<SlowFrame>,
    pub series_ns: Option<Series>,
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
    pub can_play_on: Option<bool>,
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
