//! Medians and their intervals. Run times are skewed and have outliers, so nothing here assumes a
//! distribution.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Noise only adds time, and seldom to the same call in this many runs.
pub(crate) const RUNS_WITHOUT_NOISE: usize = 3;
const WANTED_CONFIDENCE: f64 = 0.95;

/// An interval for a median, and the runs behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub low: f64,
    pub high: f64,
    /// The chance that the interval holds the true median.
    pub confidence: f64,
    pub runs: Vec<f64>,
    /// The figure with each few hundred calls taken from the run in which they were quickest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet: Option<f64>,
}

/// Sorts the values, of which there must be some.
pub(crate) fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The median of some runs, and the narrowest interval between two of them that holds the true
/// median with 95% confidence. With under six runs, the interval is their whole range.
pub(crate) fn median_with_spread(runs: &[f64]) -> Option<(f64, Spread)> {
    let last = runs.len().checked_sub(1)?;
    let mut sorted = runs.to_vec();
    let median = median(&mut sorted);
    let confidences = confidences(sorted.len());
    let dropped = confidences.iter().rposition(|&chance| chance >= WANTED_CONFIDENCE).unwrap_or(0);
    let (low, high) = (sorted[dropped], sorted[last - dropped]);
    let confidence = confidences[dropped];
    Some((median, Spread { low, high, confidence, runs: runs.to_vec(), quiet: None }))
}

/// For each count of runs dropped from both ends, the chance that the rest span the median.
fn confidences(runs: usize) -> Vec<f64> {
    // Each run falls below the median with chance 1/2. Logarithms keep 2^-runs from underflowing.
    let mut log_chance = -(runs as f64) * std::f64::consts::LN_2;
    let mut tail = 0.0;
    let confidence = |below: usize| {
        tail += log_chance.exp();
        log_chance += ((runs - below) as f64 / (below + 1) as f64).ln();
        (1.0 - 2.0 * tail).max(0.0)
    };
    (0..runs.div_ceil(2)).map(confidence).collect()
}

/// The least value that is no less than this share of the sorted values, which must not be empty.
pub(crate) fn quantile<T: Copy>(sorted: &[T], share: f64) -> T {
    sorted[((sorted.len() as f64 * share).ceil() as usize).clamp(1, sorted.len()) - 1]
}

/// Each key's least time in several runs, of which `run` makes one from its index.
pub(crate) fn least_of_runs<K: Eq + Hash, E>(
    mut run: impl FnMut(usize) -> Result<FxHashMap<K, f64>, E>,
) -> Result<FxHashMap<K, f64>, E> {
    let mut least = run(0)?;
    for index in 1..RUNS_WITHOUT_NOISE {
        for (key, ns) in run(index)? {
            least.entry(key).and_modify(|least| *least = least.min(ns)).or_insert(ns);
        }
    }
    Ok(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nine_runs_drop_one_from_each_end() {
        let (median, spread) = median_with_spread(&[9., 1., 8., 2., 7., 3., 6., 4., 500.]).unwrap();
        assert_eq!((median, spread.low, spread.high), (6.0, 2.0, 9.0));
        assert!((spread.confidence - (1.0 - 20.0 / 512.0)).abs() < 1e-9);
    }

    #[test]
    fn few_runs_give_their_range_and_say_how_little_it_means() {
        let (median, spread) = median_with_spread(&[4.0, 2.0]).unwrap();
        assert_eq!((median, spread.low, spread.high), (3.0, 2.0, 4.0));
        assert!((spread.confidence - 0.5).abs() < 1e-9);
        assert!(median_with_spread(&[]).is_none());
    }

    #[test]
    fn many_runs_narrow_the_interval() {
        let runs: Vec<_> = (1..=100).map(f64::from).collect();
        let (_, spread) = median_with_spread(&runs).unwrap();
        assert_eq!((spread.low, spread.high), (40.0, 61.0));
    }

    #[test]
    fn quantiles_are_values_that_occurred() {
        assert_eq!([0.0, 0.5, 0.99].map(|share| quantile(&[10, 20, 30, 40], share)), [10, 20, 40]);
    }
}
