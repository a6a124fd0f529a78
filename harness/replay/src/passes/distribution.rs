//! The times of many calls.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::plan::{PlannedOp, Window};
use crate::protocol::{Call, Reading, Run, TimeReading};

/// Points of a distribution, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Percentiles {
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub p9999: u64,
    pub max: u64,
}

impl Percentiles {
    /// From the lowest.
    pub fn points(self) -> [u64; 5] {
        [self.p50, self.p99, self.p999, self.p9999, self.max]
    }
}

pub(super) struct Distribution {
    histogram: Histogram<u64>,
    pub(super) max: u64,
}

impl Distribution {
    pub(super) fn new() -> Self {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let histogram = Histogram::new_with_max(HOUR_NS, 3).expect("the bounds are constants");
        Self { histogram, max: 0 }
    }

    /// Adds a time that stands for `weight` calls. With a weight of 0, it counts only as a maximum.
    #[inline]
    pub(super) fn record(&mut self, ns: u64, weight: u64) {
        self.max = self.max.max(ns);
        if weight > 0 {
            self.histogram.saturating_record_n(ns, weight);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.histogram.is_empty()
    }

    pub(super) fn percentiles(&self) -> Percentiles {
        let [p50, p99, p999, p9999] = [0.5, 0.99, 0.999, 0.9999]
            .map(|quantile| self.histogram.value_at_quantile(quantile).min(self.max));
        Percentiles { p50, p99, p999, p9999, max: self.max }
    }
}

/// The events of a probed run, each with its call and its times.
pub(super) fn timed_calls<'w, 'r>(
    window: &'w Window,
    run: &Run,
    readings: &'r [Reading],
) -> impl Iterator<Item = (PlannedOp, Call, TimeReading)> + Clone + use<'w, 'r> {
    run.ops().filter_map(move |index| {
        let planned = window.op(index as u64)?;
        Some((planned, planned.op.event_call()?, readings[index].time()))
    })
}

/// Gives the timer's cost in each probed run of a window. A short run takes that of them all.
pub(super) fn timer_costs(window: &Window, readings: &[Reading]) -> impl Fn(&Run) -> f64 {
    const ENOUGH_OPS: usize = 64;
    let empties = move |run: &Run| timed_calls(window, run, readings).map(|(.., it)| it.empty_ns);
    let probed = window.runs.iter().filter(|run| run.is_probed);
    let of_all = timer_cost(probed.flat_map(empties).take(4096));
    move |run| if run.ops().len() < ENOUGH_OPS { of_all } else { timer_cost(empties(run)) }
}

/// The mean of some empty timers, without those that were interrupted. The clock may step too
/// coarsely for a median.
fn timer_cost(empties: impl Iterator<Item = u64> + Clone) -> f64 {
    let interrupted = empties.clone().min().unwrap_or(0).saturating_mul(2).saturating_add(100);
    let sound = empties.filter(|&ns| ns < interrupted);
    let (sum, count) = sound.fold((0.0, 0.0), |(sum, count), ns| (sum + ns as f64, count + 1.0));
    sum / f64::max(count, 1.0)
}
