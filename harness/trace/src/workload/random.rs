//! Random numbers that are the same on every platform and in every release: a named generator,
//! integer arithmetic, and none of `rand`'s distributions, which may change between its versions.

use std::ops::RangeInclusive;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

pub(super) struct Random(Xoshiro256PlusPlus);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub(super) fn uniform(&mut self, range: RangeInclusive<u64>) -> u64 {
        let width = u128::from(range.end() - range.start()) + 1;
        range.start() + ((u128::from(self.0.next_u64()) * width) >> 64) as u64
    }

    /// Each doubling is as likely as the next, as with real sizes and lifetimes. The range must
    /// start above 0.
    pub(super) fn skewed(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (low, high) = range.into_inner();
        let doublings = (high / low).ilog2().max(1);
        let doubling = self.uniform(0..=u64::from(doublings - 1));
        let top = if doubling + 1 == u64::from(doublings) { high } else { (low << doubling) * 2 };
        self.uniform(low << doubling..=top)
    }

    pub(super) fn one_in(&mut self, odds: u64) -> bool {
        self.uniform(1..=odds) == 1
    }

    /// An index below `length`, which must not be 0.
    pub(super) fn index(&mut self, length: usize) -> usize {
        self.uniform(0..=length as u64 - 1) as usize
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }
}
