//! Judges one figure's change.

use unheap_report::Unit;
use unheap_report::diff::{Change, Diff, Outcome, Values};

/// A figure, and how far it may move.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub(super) figure: &'static str,
    pub(super) unit: Unit,
    /// As a share of the lower value.
    pub(super) threshold: f64,
    /// A smaller step matters to no one, whatever its share.
    pub(super) least_step: f64,
}

/// A figure, and the runs that it was taken from.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub(super) value: f64,
    pub(super) runs: Vec<f64>,
    /// The share that the machine itself seems to have added to each run.
    pub(super) drift: f64,
}

impl From<f64> for Reading {
    fn from(value: f64) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Reading {
    /// Noise only ever adds, so the least run is the steadiest. A value that is not among its runs
    /// was edited in the JSON, and stands alone.
    fn least(&self) -> f64 {
        let least = self.runs.iter().copied().fold(f64::INFINITY, f64::min);
        let is_among_them = least <= self.value && self.runs.iter().any(|&run| run >= self.value);
        if is_among_them { least / (1.0 + self.drift) } else { self.value }
    }
}

impl Gauge {
    fn outcome(self, old: &Reading, new: &Reading) -> Outcome {
        let exceeds =
            |high: f64, low: f64| high - low > (low * self.threshold).max(self.least_step);
        let judge = |high: &Reading, low: &Reading, outcome| {
            let is_sure = exceeds(high.least(), low.least());
            exceeds(high.value, low.value).then_some(if is_sure { outcome } else { Outcome::Noise })
        };
        let moved = judge(new, old, Outcome::Regression).or(judge(old, new, Outcome::Improvement));
        moved.unwrap_or(Outcome::Same)
    }
}

/// Adds the changes of one trace and back end.
pub(super) struct Changes<'a> {
    pub(super) diff: &'a mut Diff,
    pub(super) trace: Option<&'a str>,
    pub(super) backend: Option<&'a str>,
}

impl Changes<'_> {
    /// Does nothing unless both were measured.
    pub(super) fn number(&mut self, gauge: Gauge, readings: [Option<impl Into<Reading>>; 2]) {
        let [Some(old), Some(new)] = readings.map(|reading| reading.map(Into::into)) else {
            return;
        };
        let Gauge { figure, unit, threshold, .. } = gauge;
        let values = Values::Numbers { old: old.value, new: new.value, unit, threshold };
        self.add(figure, values, gauge.outcome(&old, &new));
    }

    /// Each state comes with its rank, from 0 for the best.
    pub(super) fn state(&mut self, figure: &str, [old, new]: [(&str, u8); 2]) {
        let outcome = match new.1.cmp(&old.1) {
            std::cmp::Ordering::Less => Outcome::Improvement,
            std::cmp::Ordering::Equal => Outcome::Same,
            std::cmp::Ordering::Greater => Outcome::Regression,
        };
        self.add(figure, Values::Words { old: old.0.into(), new: new.0.into() }, outcome);
    }

    fn add(&mut self, figure: &str, values: Values, outcome: Outcome) {
        let [trace, backend] = [self.trace, self.backend].map(|name| name.map(String::from));
        self.diff.changes.push(Change { trace, backend, figure: figure.into(), values, outcome });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_must_pass_the_threshold_in_the_best_runs_too() {
        let gauge = Gauge { figure: "", unit: Unit::Count, threshold: 0.5, least_step: 2.0 };
        let runs = |runs: [f64; 3]| Reading { value: runs[1], runs: runs.to_vec(), drift: 0.0 };
        let old = runs([10.0, 11.0, 30.0]);
        assert_eq!(gauge.outcome(&old, &runs([12.0, 16.0, 99.0])), Outcome::Same);
        assert_eq!(gauge.outcome(&old, &runs([11.0, 25.0, 26.0])), Outcome::Noise);
        assert_eq!(gauge.outcome(&old, &runs([20.0, 22.0, 23.0])), Outcome::Regression);
        assert_eq!(gauge.outcome(&runs([20.0, 22.0, 23.0]), &old), Outcome::Improvement);
        let on_a_slow_day = Reading { drift: 0.2, ..runs([17.0, 19.0, 20.0]) };
        assert_eq!(gauge.outcome(&old, &on_a_slow_day), Outcome::Noise);
        assert_eq!(gauge.outcome(&1.0.into(), &2.9.into()), Outcome::Same);
        assert_eq!(gauge.outcome(&0.0.into(), &3.0.into()), Outcome::Regression);
    }
}
