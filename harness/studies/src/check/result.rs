//! The result of `unheap check`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub seed: Option<u64>,
    pub traces: Vec<String>,
    pub results: Vec<CheckedBackend>,
    pub findings: Vec<CheckFinding>,
    pub notes: Vec<String>,
}

/// How much a back end went through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckedBackend {
    pub backend: String,
    pub version: Option<String>,
    pub thread_safe: Option<bool>,
    #[serde(default)]
    pub apis: Vec<String>,
    pub heaps_bytes: Vec<u64>,
    pub trials: u64,
    pub events: u64,
    pub duration_ns: u64,
}

/// A broken rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckFinding {
    pub backend: String,
    pub kind: String,
    pub rule: String,
    pub detail: String,
    pub events: u64,
    pub trace: Option<String>,
    pub calls: Vec<String>,
    pub event: Option<u64>,
    pub repeat: Option<u64>,
    pub api: Option<String>,
    pub heap_bytes: Option<u64>,
    pub threads_at_once: bool,
    pub starved: bool,
    pub command: Option<String>,
    pub source: Option<String>,
    pub source_event: Option<u64>,
    pub found_after_ns: u64,
}
