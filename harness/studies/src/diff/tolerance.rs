//! Judges one figure's change.

use unheap_report::Unit;

use super::Thresholds;
use super::result::{Change, Diff, Judgement, SiteShare, Values};
use crate::shared::result::Status;

/// A few pages come and go with the layout of the address space.
const LEAST_BYTES: f64 = (64 << 10) as f64;

const CAUSES_NAMED: usize = 5;
/// Beside the main cause of a change, a site that did less than this is none.
const LEAST_SHARE_OF_CAUSE: f64 = 0.02;

/// A figure, and how far it may move.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    figure: &'static str,
    unit: Unit,
    /// As a share of the lower value.
    threshold: f64,
    /// A smaller step matters to no one, whatever its share.
    least_step: f64,
    /// The step that chance may cause, as it was measured.
    noise: f64,
}

impl Tolerance {
    pub(super) fn new(figure: &'static str, unit: Unit, threshold: f64, least_step: f64) -> Self {
        Self { figure, unit, threshold, least_step, noise: 0.0 }
    }

    pub(super) fn memory(figure: &'static str, given: Thresholds) -> Self {
        Self::new(figure, Unit::Bytes, given.memory, LEAST_BYTES)
    }

    pub(super) fn time(figure: &'static str, given: Thresholds) -> Self {
        Self::new(figure, Unit::Nanoseconds, given.time, 2.0)
    }

    pub(super) fn with_noise(self, noise: f64) -> Self {
        Self { noise, ..self }
    }

    pub(super) fn with_least_step(self, least_step: f64) -> Self {
        Self { least_step, ..self }
    }

    fn outcome(self, old: f64, new: f64) -> Judgement {
        let step = (new - old).abs();
        match step > (old.min(new) * self.threshold).max(self.least_step) {
            false => Judgement::Same,
            true if step <= self.noise => Judgement::Noise,
            true if new > old => Judgement::Regression,
            true => Judgement::Improvement,
        }
    }
}

/// A figure that is a word.
pub(super) struct RankedState {
    pub(super) name: &'static str,
    /// 0 for the best.
    pub(super) rank: u8,
}

impl RankedState {
    pub(super) fn either(is_good: bool, good: &'static str, bad: &'static str) -> Self {
        Self { name: if is_good { good } else { bad }, rank: u8::from(!is_good) }
    }
}

/// Adds the changes of one trace and back end.
pub(super) struct ChangeList<'a> {
    pub(super) diff: &'a mut Diff,
    pub(super) trace: Option<&'a str>,
    pub(super) backend: Option<&'a str>,
}

impl ChangeList<'_> {
    /// Does nothing unless both were measured.
    pub(super) fn number(&mut self, tolerance: Tolerance, values: [Option<f64>; 2]) {
        let [Some(old), Some(new)] = values else { return };
        let noise = Some(tolerance.noise / old.min(new)).filter(|share| share.is_finite());
        let threshold = tolerance.threshold.max(noise.unwrap_or(0.0));
        let values = Values::Numbers { old, new, unit: tolerance.unit, threshold };
        self.add(tolerance.figure, values, tolerance.outcome(old, new));
    }

    pub(super) fn state(&mut self, figure: &str, [old, new]: [RankedState; 2]) -> &mut Change {
        let outcome = match new.rank.cmp(&old.rank) {
            std::cmp::Ordering::Less => Judgement::Improvement,
            std::cmp::Ordering::Equal => Judgement::Same,
            std::cmp::Ordering::Greater => Judgement::Regression,
        };
        self.add(figure, Values::Words { old: old.name.into(), new: new.name.into() }, outcome)
    }

    /// Does nothing unless both were held to a budget.
    pub(super) fn budget(&mut self, figure: &str, fits: [Option<bool>; 2]) {
        if let [Some(old), Some(new)] = fits {
            self.state(figure, [old, new].map(|fits| RankedState::either(fits, "met", "over")));
        }
    }

    pub(super) fn status(&mut self, statuses: [Status; 2]) {
        let rank = |it: Status| RankedState { name: it.name(), rank: u8::from(it != Status::Ok) };
        self.state("status", statuses.map(rank)).is_status = true;
    }

    /// A regression that a rule of its own has found.
    pub(super) fn finding(&mut self, figure: &str, unit: Unit, old: f64, new: f64) -> &mut Change {
        self.add(figure, Values::Numbers { old, new, unit, threshold: 2.0 }, Judgement::Regression)
    }

    /// If the last change counts, names the sites that moved most the same way.
    pub(super) fn name_causes(&mut self, sites: impl FnOnce() -> Vec<SiteShare>) {
        let counts =
            |it: &&mut Change| matches!(it.outcome, Judgement::Regression | Judgement::Improvement);
        if let Some(change) = self.diff.changes.last_mut().filter(counts) {
            let sign = if change.outcome == Judgement::Regression { 1.0 } else { -1.0 };
            let moved = |site: &SiteShare| sign * (site.new - site.old);
            change.sites = sites();
            change.sites.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
            let least = change.sites.first().map_or(0.0, moved).max(0.0) * LEAST_SHARE_OF_CAUSE;
            change.sites.retain(|site| moved(site) > least);
            change.sites.truncate(CAUSES_NAMED);
        }
    }

    fn add(&mut self, figure: &str, values: Values, outcome: Judgement) -> &mut Change {
        self.diff.changes.push(Change {
            trace: self.trace.map(String::from),
            backend: self.backend.map(String::from),
            figure: figure.into(),
            values,
            outcome,
            frame: None,
            is_status: false,
            sites: Vec::new(),
        });
        self.diff.changes.last_mut().expect("one was just added")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_must_pass_the_floor_the_least_step_and_the_noise() {
        let tolerance = Tolerance::new("", Unit::Count, 0.5, 2.0);
        assert_eq!(tolerance.outcome(11.0, 16.0), Judgement::Same);
        assert_eq!(tolerance.outcome(11.0, 22.0), Judgement::Regression);
        assert_eq!(tolerance.outcome(22.0, 11.0), Judgement::Improvement);
        assert_eq!(tolerance.with_noise(12.0).outcome(11.0, 22.0), Judgement::Noise);
        assert_eq!(tolerance.outcome(1.0, 2.9), Judgement::Same);
        assert_eq!(tolerance.outcome(0.0, 3.0), Judgement::Regression);
    }
}
