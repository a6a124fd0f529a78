//! The result of `unheap symbolise`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Symbolised {
    pub trace: String,
    pub output: String,
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Module {
    pub module: String,
    pub build_ids: Vec<String>,
    pub outcome: Outcome,
    /// The file that was used, or else the one that was refused.
    pub file: Option<String>,
    pub file_build_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Named,
    WrongBuild,
    NoBuildId,
    /// It was reloaded, and a site does not say which build it is of.
    SeveralBuilds,
    NotFound,
    HadLines,
}
