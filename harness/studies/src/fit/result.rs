//! The result of `unheap fit`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};
use unheap_report::Unit;

use crate::shared::result::{
    Coverage, Failure, Holder, Machine, Overrun, Play, RecordedProcess, Status,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fit {
    pub trace: String,
    pub api: Option<String>,
    pub peak_live_bytes: u64,
    pub peak_touched_bytes: u64,
    pub peak: Option<PeakHolders>,
    /// The frames that peaks and budgets cover, unless that is the whole run.
    pub memory_frames: Option<[u64; 2]>,
    /// What the limits with no frames of their own judge.
    pub play: Option<Play>,
    /// The flags that left blocks out.
    pub filter: Option<String>,
    pub budget_bytes: Option<u64>,
    pub results: Vec<FitRow>,
    pub tags: Vec<TagBudget>,
    pub frame_limits: Vec<FrameLimit>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(flatten)]
    pub process: RecordedProcess,
    pub machine: Machine,
}

/// The first moment with the most live bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PeakHolders {
    pub event: u64,
    pub frame: Option<u64>,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FitRow {
    pub backend: String,
    pub status: Status,
    pub failure: Option<Failure>,
    pub measure: Option<BudgetKind>,
    pub min_budget_bytes: Option<u64>,
    pub peak_footprint_runs_bytes: Option<Vec<u64>>,
    pub peak_committed_bytes: Option<u64>,
    pub fits: Option<bool>,
    pub overrun: Option<Overrun>,
    /// The least budget, and the process's memory outside the heap.
    pub min_process_bytes: Option<u64>,
    /// Whether the budget holds that too. If not, that is no finding: a budget is the heap's.
    pub process_fits: Option<bool>,
}

/// What a budget bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BudgetKind {
    Footprint,
    Heap,
}

impl BudgetKind {
    pub(super) fn in_words(self) -> &'static str {
        ["footprint", "heap's length"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TagBudget {
    pub tag: String,
    pub budget_bytes: u64,
    pub peak_live_bytes: u64,
    pub fits: bool,
    pub event: Option<u64>,
    pub frame: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrameLimit {
    pub name: String,
    pub unit: Unit,
    pub backend: Option<String>,
    /// Each pair is a first frame, and one past the last.
    #[serde(default)]
    pub frames: Vec<[u64; 2]>,
    /// Whether the budget file gave them.
    #[serde(default)]
    pub has_own_frames: bool,
    pub limit: u64,
    pub fits: bool,
    pub frames_over: u64,
    pub worst: Vec<WorstFrame>,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorstFrame {
    pub frame: u64,
    pub thread: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_name: Option<String>,
    pub value: u64,
}
