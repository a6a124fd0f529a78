//! The result of `unheap diff`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};
use unheap_report::Unit;

use crate::shared::result::{CallTree, Coverage, HolderKind, Play};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Diff {
    pub old: String,
    pub new: String,
    pub verdict: Vec<String>,
    pub compared: Option<String>,
    /// The flags that left blocks out.
    pub filter: Option<String>,
    /// How many of each trace were compared, unless their totals were.
    pub frames: Option<u64>,
    pub old_play: Option<Play>,
    pub new_play: Option<Play>,
    pub changes: Vec<Change>,
    pub sites: Vec<SiteChange>,
    pub call_trees: Vec<CallTree>,
    pub smear: Option<SmallRises>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub trace: Option<String>,
    pub backend: Option<String>,
    pub figure: String,
    #[serde(flatten)]
    pub values: Values,
    pub outcome: Judgement,
    pub frame: Option<u64>,
    /// Whether it only says that the back end ran, or how it failed.
    #[serde(skip)]
    pub is_status: bool,
    /// Those that caused it, the largest first.
    #[serde(default)]
    pub sites: Vec<SiteShare>,
}

/// A site's part of a figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SiteShare {
    pub kind: HolderKind,
    pub name: String,
    pub old: f64,
    pub new: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Values {
    Numbers { old: f64, new: f64, unit: Unit, threshold: f64 },
    Words { old: String, new: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Judgement {
    Regression,
    Improvement,
    /// Beyond the threshold, but not beyond the noise that was measured.
    Noise,
    Same,
}

/// Allocations and bytes are for a frame if both traces have frames, and otherwise in all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SiteChange {
    pub kind: HolderKind,
    pub name: String,
    pub old_allocations: f64,
    pub new_allocations: f64,
    pub old_bytes: f64,
    pub new_bytes: f64,
    pub old_peak_bytes: Option<f64>,
    pub new_peak_bytes: Option<f64>,
}

impl SiteChange {
    pub(crate) fn added_allocations(&self) -> f64 {
        self.new_allocations - self.old_allocations
    }
}

/// The sites that each added less than 1% to the allocations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SmallRises {
    pub sites: u64,
    /// What they added together, as a share of the old allocations.
    pub share: f64,
}
