//! A histogram that is small when it has few values, since every site has some.

use std::collections::BTreeMap;

/// Values that agree in this many leading bits share a bucket.
const BITS: u32 = 6;

/// A bucket never spans a power of two.
#[derive(Clone, Default)]
pub(super) struct SparseHistogram(BTreeMap<u64, Bucket>);

#[derive(Clone, Default)]
struct Bucket {
    count: u64,
    most: u64,
}

impl SparseHistogram {
    pub(super) fn add(&mut self, value: u64) {
        let width = 1 << value.max(1).ilog2().saturating_sub(BITS - 1);
        let Bucket { count, most } =
            self.0.entry(value.div_ceil(width).saturating_mul(width)).or_default();
        (*count, *most) = (*count + 1, value.max(*most));
    }

    pub(super) fn count(&self) -> u64 {
        self.0.values().map(|it| it.count).sum()
    }

    /// A value that occurred, and that is no less than this share of them. It is at most 3% above
    /// the least such value.
    pub(super) fn quantile(&self, share: f64) -> u64 {
        let mut wanted = ((self.count() as f64 * share).ceil() as u64).max(1);
        let reaches = |bucket: &&Bucket| {
            wanted = wanted.saturating_sub(bucket.count);
            wanted == 0
        };
        self.0.values().find(reaches).map_or(0, |it| it.most)
    }

    /// It is exact for a power of two, and for a quantile.
    pub(super) fn count_above(&self, limit: u64) -> u64 {
        self.0.values().filter(|it| it.most > limit).map(|it| it.count).sum()
    }

    pub(super) fn share_above(&self, limit: u64) -> f64 {
        self.count_above(limit) as f64 / self.count().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::shared::statistics::quantile;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_a_sorted_list(
            mut values in prop::collection::vec(0..5000_u64, 1..300),
            share in 0.0..=1.0,
            log in 0..13,
        ) {
            let mut histogram = SparseHistogram::default();
            values.iter().for_each(|&value| histogram.add(value));
            values.sort_unstable();
            let (exact, given) = (quantile(&values, share), histogram.quantile(share));
            prop_assert!(values.contains(&given) && (exact..=exact + exact / 32).contains(&given));
            for limit in [1_u64 << log, given] {
                let above = values.iter().filter(|&&value| value > limit).count();
                prop_assert_eq!(histogram.share_above(limit), above as f64 / values.len() as f64);
            }
        }
    }
}
