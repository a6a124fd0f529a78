//! Whether a result rests on a partial trace, and how its verdict says so.

use serde::{Deserialize, Serialize};

const CAVEAT: &str = "This covers only what was recorded, since the trace is partial.";

/// Whether a result's traces miss too much of the game's heap to judge by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// Whether any of them does.
    pub is_partial: bool,
    /// Why, each with a cause and a remedy.
    pub partial_reasons: Vec<String>,
}

impl Coverage {
    /// That of a trace with these reasons to be partial, if any.
    pub fn new(reasons: &[String]) -> Self {
        Self { is_partial: !reasons.is_empty(), partial_reasons: reasons.to_vec() }
    }

    /// Takes in that of one of several inputs, whose name goes before each of its reasons.
    pub(crate) fn include(&mut self, name: &str, other: &Self) {
        let named = other.partial_reasons.iter().map(|reason| format!("{name}: {reason}"));
        self.merge(Self { is_partial: other.is_partial, partial_reasons: named.collect() });
    }

    pub(crate) fn merge(&mut self, mut other: Self) {
        other.partial_reasons.retain(|reason| !self.partial_reasons.contains(reason));
        self.partial_reasons.extend(other.partial_reasons);
        self.is_partial |= other.is_partial;
    }

    /// A sentence for each reason.
    pub fn explanation(&self) -> impl Iterator<Item = String> {
        let reasons = self.partial_reasons.iter().map(|reason| reason.trim_end_matches('.'));
        reasons.map(|reason| format!("Why: {reason}."))
    }

    /// The caveat and then its reasons, or nothing if no trace is partial.
    pub(crate) fn caveat(&self) -> Vec<String> {
        self.qualify(Vec::new())
    }

    /// The caveat joins the first sentence, since that is also shown alone.
    pub(crate) fn qualify(&self, verdict: Vec<String>) -> Vec<String> {
        if !self.is_partial {
            return verdict;
        }
        let mut sentences = verdict.into_iter();
        let headline = sentences.next().map_or(CAVEAT.into(), |first| format!("{first} {CAVEAT}"));
        [headline].into_iter().chain(self.explanation()).chain(sentences).collect()
    }
}
