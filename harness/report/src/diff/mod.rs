//! The result of `unheap diff`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod illustrated;
mod view;

use serde::{Deserialize, Serialize};

use crate::units::{counted, list, percent, times};
use crate::{Coverage, Play, Unit};

const CAUSES_IN_WORDS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diff {
    pub old: String,
    pub new: String,
    pub verdict: Vec<String>,
    pub compared: Option<String>,
    /// How many of each trace were compared, unless their totals were.
    pub frames: Option<u64>,
    pub old_play: Option<Play>,
    pub new_play: Option<Play>,
    pub changes: Vec<Change>,
    pub sites: Vec<SiteChange>,
    pub smear: Option<Smear>,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub trace: Option<String>,
    pub backend: Option<String>,
    pub figure: String,
    #[serde(flatten)]
    pub values: Values,
    pub outcome: Outcome,
    pub frame: Option<u64>,
    /// Those that caused it, the largest first.
    #[serde(default)]
    pub sites: Vec<Cause>,
}

/// A site's part of a figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub kind: String,
    pub name: String,
    pub old: f64,
    pub new: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Values {
    Numbers { old: f64, new: f64, unit: Unit, threshold: f64 },
    Words { old: String, new: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Regression,
    Improvement,
    /// Beyond the threshold, but not beyond the noise that was measured.
    Noise,
    Same,
}

/// Allocations and bytes are for a frame if both traces have frames, and otherwise in all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteChange {
    pub kind: String,
    pub name: String,
    pub old_allocations: f64,
    pub new_allocations: f64,
    pub old_bytes: f64,
    pub new_bytes: f64,
    pub old_peak_bytes: Option<f64>,
    pub new_peak_bytes: Option<f64>,
}

impl SiteChange {
    pub fn added_allocations(&self) -> f64 {
        self.new_allocations - self.old_allocations
    }
}

/// The sites that each added less than 1% to the allocations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smear {
    pub sites: u64,
    /// What they added together, as a share of the old allocations.
    pub share: f64,
}

impl Diff {
    /// Whether anything has got worse.
    pub fn has_findings(&self) -> bool {
        self.changes.iter().any(|change| change.outcome == Outcome::Regression)
    }

    /// The verdict that the changes call for.
    pub fn judged(mut self) -> Self {
        let of = |outcome| self.changes.iter().filter(move |change| change.outcome == outcome);
        let regressions = of(Outcome::Regression).count() as u64;
        let headline = match regressions {
            0 => format!("No regression in {}.", counted(self.changes.len() as u64, "figure")),
            _ => format!(
                "{} in {}.",
                counted(regressions, "regression"),
                counted(self.changes.len() as u64, "figure")
            ),
        };
        let smear = self.smear.filter(|smear| smear.share >= 0.01).map(|Smear { sites, share }| {
            format!(
                "{} each added under 1% to the allocations, and {} together.",
                counted(sites, "site"),
                percent(share)
            )
        });
        let changes =
            of(Outcome::Regression).chain(of(Outcome::Improvement)).chain(of(Outcome::Noise));
        let verdict = [headline].into_iter().chain(changes.map(Change::words)).chain(smear);
        self.verdict = self.coverage.qualify(verdict.collect());
        self
    }
}

impl Change {
    fn shown(&self) -> [String; 3] {
        match &self.values {
            Values::Words { old, new } => [old.clone(), new.clone(), String::new()],
            &Values::Numbers { old, new, unit, .. } => {
                let change = Some((new / old - 1.0) * 100.0).filter(|change| change.is_finite());
                let change = change.map(|change| format!("{change:+.1}%"));
                [unit.show(old), unit.show(new), change.unwrap_or_default()]
            }
        }
    }

    fn words(&self) -> String {
        let [old, new, _] = self.shown();
        let subject = [("of", &self.backend), ("on", &self.trace)];
        let subject =
            subject.map(|(word, name)| name.as_ref().map(|name| format!(" {word} {name}")));
        let subject: String = subject.into_iter().flatten().collect();
        let amount = match self.values {
            Values::Numbers { old, new, .. } if new > old && old > 0.0 => {
                format!(", which is {}", times(new, old))
            }
            _ => String::new(),
        };
        let judgement = ["Worse", "Better", "Within the noise", "The same"][self.outcome as usize];
        let frame = self.frame.map(|frame| format!(", at frame {frame},")).unwrap_or_default();
        let causes = self.causes().map(|causes| format!(" From {causes}.")).unwrap_or_default();
        format!(
            "{judgement}: {}{subject}{frame} went from {old} to {new}{amount}.{causes}",
            self.figure
        )
    }

    fn causes(&self) -> Option<String> {
        let Values::Numbers { unit, .. } = self.values else { return None };
        let words = |Cause { kind, name, old, new }: &Cause| {
            let blocks = if kind == "size" { "blocks of " } else { "" };
            let sign = if new < old { '-' } else { '+' };
            format!("{blocks}{name} ({sign}{})", unit.show((new - old).abs()))
        };
        let causes = list(self.sites.iter().take(CAUSES_IN_WORDS).map(words), "and");
        (!causes.is_empty()).then_some(causes)
    }
}
