//! What the search makes small.

use super::race::Standing;
use crate::compare::{Estimate, Priority};

/// A candidate over its limit is behind any that is within it.
const OVER_LIMIT: f64 = 1000.0;
/// Among those over it, memory counts for much more than the goal.
const WEIGHT_OF_EXCESS: i32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) priority: Priority,
    pub(super) limit_bytes: f64,
}

impl Goal {
    pub(super) fn figure(self, estimate: &Estimate) -> f64 {
        match self.priority {
            Priority::Speed => estimate.time_ns,
            Priority::Stalls => estimate.stall_ns,
            Priority::Memory => estimate.peak_bytes,
        }
    }

    /// Lower is better.
    pub(super) fn cost(self, estimate: &Estimate) -> f64 {
        let excess = estimate.peak_bytes / self.limit_bytes;
        self.figure(estimate)
            * if excess > 1.0 { OVER_LIMIT * excess.powi(WEIGHT_OF_EXCESS) } else { 1.0 }
    }

    /// Whether the first is better by enough to be worth a setting.
    pub(super) fn pays(self, with: &Estimate, without: &Estimate) -> bool {
        let (share, least) = match self.priority {
            Priority::Speed => (0.04, 0.0),
            Priority::Stalls => (0.15, 50e3),
            Priority::Memory => (0.015, f64::from(256 << 10)),
        };
        self.cost(without) - self.cost(with) > (self.cost(without) * share).max(least)
    }

    /// The same, with a small gain in time held to more than its average. The second may have failed.
    pub(super) fn surely_pays(self, with: &Standing, without: &Standing) -> bool {
        with.beside(without).is_none_or(|(own, other)| {
            let is_small = self.priority == Priority::Speed
                && self.cost(other) < self.cost(own) * self.noise();
            self.pays(own, other) && (!is_small || with.is_steadily_faster(without))
        })
    }

    /// The ratio of costs that one run may show by chance.
    pub(super) fn noise(self) -> f64 {
        match self.priority {
            Priority::Speed => 1.2,
            Priority::Stalls => 2.0,
            Priority::Memory => 1.02,
        }
    }
}
