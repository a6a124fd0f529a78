//! The runs that a search needs: single ones, with back ends that drop out, and a deadline.

use std::time::Instant;

use unheap_replay::{Replay, TimeRun};

use super::figures::Times;
use super::timing::{Runs, USUAL_ROUNDS};
use super::{Benchmark, LATENCY_RUNS, PassRuns};
use crate::compare::labels::label;
use crate::compare::result::Row;
use crate::compare::verdict::{FEW_TIME_RUNS, Ranking};
use crate::shared::error::Error;
use crate::shared::result::Pass;

/// Less contention than this share of a back end's time is mostly noise.
const NOTABLE_CONTENTION: f64 = 0.2;

/// A back end's figures over its runs so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    /// All the allocator's time in the timed frames.
    pub(crate) time_ns: f64,
    /// The worst frame, or the worst few hundred calls if there are no frames.
    pub(crate) stall_ns: f64,
    /// The highest of any run, or the length of a fixed heap.
    pub(crate) peak_bytes: f64,
}

impl Times {
    fn notable_contention_ns(&self) -> Option<u64> {
        let lost_ns = self.contention_ns.iter().copied().min()?;
        let least_ns = |runs: &[TimeRun]| runs.iter().map(|run| run.timed_ns).min();
        let own_ns = least_ns(&self.touched).or(least_ns(&self.bare))?;
        (lost_ns as f64 > NOTABLE_CONTENTION * own_ns as f64).then_some(lost_ns)
    }

    fn may_contend(&self) -> bool {
        self.contention_ns.is_empty() || self.notable_contention_ns().is_some()
    }
}

impl Benchmark<'_> {
    /// Changes the replay of each back end that is still in.
    pub(crate) fn adjust(&mut self, change: impl Fn(&mut Replay<'_>)) {
        self.backends.iter_mut().filter_map(|it| it.replay.as_mut()).for_each(change);
    }

    /// It gets no more runs.
    pub(crate) fn withdraw(&mut self, backend: usize) {
        self.backends[backend].replay = None;
    }

    pub(crate) fn screen_time(&mut self, round: usize, touch: bool) -> Result<(), Error> {
        self.time_runs(round, touch, |_| true)
    }

    /// Leaves out those that have shown none.
    pub(crate) fn screen_contention(&mut self, round: usize) -> Result<(), Error> {
        self.time_runs(round, false, |runs| runs.times.may_contend())?;
        self.contention_round(round, Times::may_contend)
    }

    pub(crate) fn screen_memory(&mut self) -> Result<(), Error> {
        self.side_by_side(Pass::Memory, 0, 1, |replay, PassRuns { memory, .. }| {
            replay.memory().map(|run| memory.push(run))
        })
    }

    /// `None` if it has failed or been withdrawn.
    pub(crate) fn estimate(&self, backend: usize, touch: bool) -> Option<Estimate> {
        let runs = self.backends.get(backend).filter(|it| it.failure.is_none())?;
        let (replay, PassRuns { latency, memory, .. }) = (runs.replay.as_ref()?, &runs.runs);
        // Back ends share each round's speed, so a geometric mean keeps their ratios.
        let times_ns = self.times_ns(backend, touch);
        let logs: f64 = times_ns.iter().map(|ns| ns.ln()).sum();
        let heap_bytes = replay.traits().fixed_heap.map(|bytes| bytes as u64);
        Some(Estimate {
            time_ns: (logs / times_ns.len().max(1) as f64).exp(),
            stall_ns: latency.totals(touch).stall_ns.max(1) as f64,
            peak_bytes: heap_bytes.or(memory.iter().map(|run| run.peak_bytes).max())?.max(1) as f64,
        })
    }

    /// Each run's time, with any notable contention.
    pub(crate) fn times_ns(&self, backend: usize, touch: bool) -> Vec<f64> {
        let PassRuns { times, latency, .. } = &self.backends[backend].runs;
        let lost_ns = times.notable_contention_ns().unwrap_or(0);
        latency.totals(touch).each_ns.iter().map(|ns| (ns + lost_ns).max(1) as f64).collect()
    }

    /// Whether the verdict would count the time of first writes, by the runs so far.
    pub(crate) fn counts_touches(&self) -> bool {
        Ranking::new(self.stat, &label(&self.rows()), self.settings).rule.counts_touches
    }

    /// Whether any run has measured contention, which needs threads that met.
    pub(crate) fn has_contention(&self) -> bool {
        self.backends.iter().any(|it| !it.runs.times.contention_ns.is_empty())
    }

    /// A row for each back end, with a run of the memory pass from each start. The time pass makes
    /// the fewest runs that a verdict needs, and then more until the deadline.
    pub(crate) fn measure_until(
        mut self,
        deadline: Instant,
        starts: &[u64],
    ) -> Result<Vec<Row>, Error> {
        for (round, &start) in starts.iter().enumerate() {
            self.adjust(|replay| replay.set_start(start));
            self.side_by_side(
                Pass::Memory,
                round,
                starts.len(),
                |replay, PassRuns { memory, .. }| {
                    replay.checked_memory().map(|run| memory.push(run))
                },
            )?;
        }
        self.adjust(|replay| replay.set_start(0));
        self.settings.budget_bytes.map(|bytes| self.budget(bytes)).transpose()?;
        let began = Instant::now();
        (0..FEW_TIME_RUNS).try_for_each(|round| self.time_round(round, USUAL_ROUNDS, Runs::All))?;
        let round_took = began.elapsed() / FEW_TIME_RUNS as u32;
        (0..LATENCY_RUNS).try_for_each(|round| self.latency_round(round, LATENCY_RUNS, false))?;
        self.confirm_stalls(Some(deadline))?;
        for round in
            (FEW_TIME_RUNS..USUAL_ROUNDS).take_while(|_| Instant::now() + round_took < deadline)
        {
            self.time_round(round, USUAL_ROUNDS, Runs::All)?;
        }
        Ok(self.rows())
    }
}
