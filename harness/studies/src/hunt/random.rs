//! The search's random choices. The workloads have their own, which must never change.

use std::ops::RangeInclusive;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub(super) struct SearchRandom(Xoshiro256PlusPlus);

impl SearchRandom {
    pub(super) fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub(super) fn uniform(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.random_range(range)
    }

    /// Each doubling is as likely as the next. The range must start above 0.
    pub(super) fn skewed(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (low, high) = range.into_inner();
        let drawn = low as f64 * ((high as f64 + 1.0) / low as f64).powf(self.0.random());
        (drawn as u64).clamp(low, high)
    }

    /// Another number in the range: mostly near this one, and sometimes anywhere.
    pub(super) fn nudge(&mut self, number: u64, range: RangeInclusive<u64>) -> u64 {
        if self.one_in(5) {
            return self.skewed(range);
        }
        let reach: f64 = self.pick(&[1.1, 2.0, 4.0]);
        let step = (number as f64 * (reach.powf(self.0.random()) - 1.0)).ceil() as u64;
        let nudged = if self.one_in(2) { number + step } else { number * number / (number + step) };
        nudged.clamp(*range.start(), *range.end())
    }

    pub(super) fn one_in(&mut self, odds: u64) -> bool {
        self.uniform(1..=odds) == 1
    }

    /// An index below `length`, which must not be 0.
    pub(super) fn index(&mut self, length: usize) -> usize {
        self.0.random_range(0..length)
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    pub(super) fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }
}
