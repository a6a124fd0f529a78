//! The result of `unheap diff`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod illustrated;

use serde::{Deserialize, Serialize};

use crate::units::{count, counted, percent, times};
use crate::{Coverage, Document, Report, Table, Unit};

const SITES_SHOWN: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diff {
    pub old: String,
    pub new: String,
    pub verdict: Vec<String>,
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
    /// Beyond the threshold, but not beyond the spread of the runs.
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
            Values::Numbers { old, new, .. } if new > old => {
                format!(", which is {}", times(new, old))
            }
            _ => String::new(),
        };
        let judgement = ["Worse", "Better", "Within the noise", "The same"][self.outcome as usize];
        format!("{judgement}: {}{subject} went from {old} to {new}{amount}.", self.figure)
    }
}

impl Report for Diff {
    const KIND: &str = "diff";

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("From {} to {}", self.old, self.new));
        for changes in self.changes.chunk_by(|a, b| a.trace == b.trace) {
            changes[0].trace.iter().for_each(|trace| document.heading(trace, ""));
            let header = ["", "figure", "old", "new", "change", ""];
            let mut table = Table { is_grouped: true, ..Table::new(&header, 2) };
            for change in changes {
                let backend = change.backend.clone().unwrap_or_default();
                let mark = ["WORSE", "better", "noise", ""][change.outcome as usize].to_owned();
                table.row(
                    [backend, change.figure.clone()]
                        .into_iter()
                        .chain(change.shown())
                        .chain([mark]),
                );
            }
            document.table(table);
        }
        if !self.sites.is_empty() {
            let changed = count(self.sites.len() as u64);
            document.heading(
                "Sites",
                format!("of the {changed} that changed, those that added the most allocations"),
            );
            let mut table = Table::new(&["", "", "old", "new", "old bytes", "new bytes"], 2);
            for site in self.sites.iter().take(SITES_SHOWN) {
                let counts =
                    [site.old_allocations, site.new_allocations].map(|n| Unit::Count.show(n));
                let sizes = [site.old_bytes, site.new_bytes].map(|n| Unit::Bytes.show(n));
                table.row(
                    [site.kind.clone(), site.name.clone()].into_iter().chain(counts).chain(sizes),
                );
            }
            document.table(table);
        }
        document.list("Warnings", self.warnings.clone());
        document.list("Verdict", self.verdict.clone());
        document
    }

    fn illustrated(&self) -> Document {
        illustrated::document(self)
    }
}
