//! The result of `unheap check`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::shared::report::{Report};

/// The result of `unheap check`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// What the traces were generated from, unless they were given.
    pub seed: Option<u64>,
    /// The given traces, as typed.
    pub traces: Vec<String>,
    /// One for each back end.
    pub results: Vec<Checked>,
    /// For each back end, the rule with the shortest finding first.
    pub findings: Vec<Finding>,
    /// What was legal but surprising, or could not be checked.
    pub notes: Vec<String>,
}

/// How much a back end went through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checked {
    /// The back end, as typed.
    pub backend: String,
    /// What was really running, if it started.
    pub version: Option<String>,
    /// Whether it was called from several threads.
    pub thread_safe: Option<bool>,
    /// The lengths at which its fixed heap was tried.
    pub heaps_bytes: Vec<u64>,
    /// Fresh processes, those for shrinking among them.
    pub trials: u64,
    /// The events in the trials that it passed.
    pub events: u64,
    /// The time that it took.
    pub duration_ns: u64,
}

/// A broken rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// The back end, as typed.
    pub backend: String,
    /// The rule's name.
    pub kind: String,
    /// The rule in words.
    pub rule: String,
    /// What happened.
    pub detail: String,
    /// The length of the trace, after shrinking.
    pub events: u64,
    /// The saved trace, unless it could not be written.
    pub trace: Option<String>,
    /// Its events for people to read, with long runs cut short.
    pub calls: Vec<String>,
    /// The event that broke the rule, from 1, if one did.
    pub event: Option<u64>,
    /// How many times the trace had been begun by then.
    pub repeat: Option<u64>,
    /// The length of the fixed heap.
    pub heap_bytes: Option<u64>,
    /// Whether the threads had to run at once.
    pub threads_at_once: bool,
    /// Whether the system had to refuse the back end more memory.
    pub starved: bool,
    /// The command that repeats it.
    pub command: Option<String>,
    /// The given trace that it was found in.
    pub source: Option<String>,
    /// The event there that broke a rule.
    pub source_event: Option<u64>,
    /// The time until the fault first showed.
    pub found_after_ns: u64,
}
