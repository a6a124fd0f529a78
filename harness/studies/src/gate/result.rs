//! The result of `unheap gate`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::shared::result::Shard;

/// The step of a mistake in the file.
pub(super) const SETTINGS: &str = "settings";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gate {
    pub is_update: bool,
    pub is_complete: bool,
    /// A shard answers for itself as it runs. Once it is read from a file, it needs the others.
    #[serde(skip)]
    pub is_own_run: bool,
    pub shards: Vec<Shard>,
    pub steps: Vec<Step>,
}

/// One thing that was done for a scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub scenario: String,
    pub step: String,
    pub outcome: Outcome,
    /// The first sentence says the most.
    pub summary: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What repeats it, from the folder of `unheap.toml`.
    pub command: Option<String>,
    pub duration_ns: u64,
    /// As that command saves it.
    pub result: Option<serde_json::Value>,
}

/// From the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Finding,
    /// There is no verdict.
    Error,
}

impl Step {
    pub(super) fn new(scenario: &str, step: &str, outcome: Outcome, sentence: String) -> Self {
        let (scenario, step, summary) = (scenario.to_owned(), step.to_owned(), vec![sentence]);
        let (warnings, command, duration_ns, result) = Default::default();
        Self { scenario, step, outcome, summary, warnings, command, duration_ns, result }
    }
}
