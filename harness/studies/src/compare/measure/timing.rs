//! How many runs the time pass makes. By default, few of a long trace, and more only where they could
//! change the verdict. A round has a run of every back end, so that all meet the same machine.

use std::time::{Duration, Instant};

use unheap_replay::TimeRun;

use super::figures::Times;
use super::{BackendRuns, Benchmark, PassRuns};
use crate::compare::verdict::{
    BEYOND_NOISE, ENOUGH_TIME_RUNS, FEW_TIME_RUNS, eligible_rows, is_time_settled,
};
use crate::shared::error::Error;
use crate::shared::result::Pass;

/// The pass fills this long, with up to this many rounds.
const TIME_BUDGET: Duration = Duration::from_secs(3);
pub(super) const USUAL_ROUNDS: usize = 15;
/// The latency pass of a long trace would need so many anyway.
const LEAST_ROUNDS_IF_LONG: usize = 2;
/// While noise could change the choice, it goes on for this much longer, or until runs are enough.
const UNSETTLED_BUDGET: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 51;
/// A run that takes longer, and is far behind the best, is not repeated.
const COSTLY_RUN_NS: u64 = 1_000_000_000;
/// Contention varies more than other time. From this share of the rest, it gets this many runs.
const NOTABLE_CONTENTION: f64 = 0.25;
const CONTENTION_RUNS: usize = 5;
/// Calls alone, contention, and calls with touches.
const STEPS_IN_A_ROUND: usize = 3;

/// Which runs a round makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runs {
    All,
    /// Only those that the verdict rests on.
    WithTouches,
}

impl Times {
    fn lacks_contention_runs(&self) -> bool {
        let lost_ns = self.contention_ns.iter().copied().min().unwrap_or(0) as f64;
        let is_notable = |run: &TimeRun| lost_ns > NOTABLE_CONTENTION * run.timed_ns as f64;
        self.contention_ns.len() < CONTENTION_RUNS && self.bare.first().is_some_and(is_notable)
    }
}

impl<'a> Benchmark<'a> {
    pub(super) fn time(&mut self) -> Result<(), Error> {
        if let Some(rounds) = self.settings.runs.map(|runs| runs as usize) {
            return (0..rounds).try_for_each(|round| self.time_round(round, rounds, Runs::All));
        }
        let began = Instant::now();
        self.time_round(0, LEAST_ROUNDS_IF_LONG, Runs::All)?;
        let affordable = TIME_BUDGET.div_duration_f64(began.elapsed()).round() as usize;
        let least = if self.stored.is_long() { LEAST_ROUNDS_IF_LONG } else { 1 };
        let rounds = affordable.clamp(least, USUAL_ROUNDS);
        let runs = if rounds >= ENOUGH_TIME_RUNS { Runs::All } else { Runs::WithTouches };
        (1..rounds).try_for_each(|round| self.time_round(round, rounds, runs))?;
        // A lone run that the machine may have interrupted would be mostly noise.
        for touch in [false, true] {
            let is_in_doubt = |runs: &PassRuns| runs.latency.totals(touch).is_in_doubt;
            if self.eligible().any(|it| is_in_doubt(&it.runs)) {
                let do_figures_decide = touch || !self.stat.knows_touches;
                self.progress.step(&self.stage(Pass::Time), 0, 1);
                self.time_runs(1, touch, |runs| do_figures_decide || is_in_doubt(runs))?;
            }
        }
        for round in 1..CONTENTION_RUNS {
            if self.eligible().any(|it| it.runs.times.lacks_contention_runs()) {
                self.progress.step(&self.stage(Pass::Time), round, CONTENTION_RUNS);
                self.time_runs(round, false, |runs| runs.times.lacks_contention_runs())?;
                self.contention_round(round, Times::lacks_contention_runs)?;
            }
        }
        Ok(())
    }

    /// Only once the other passes are done is it known who is in, and whether time decides.
    pub(super) fn time_until_settled(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        let done = self.backends.iter().map(|it| it.runs.latency.totals(true).each_ns.len());
        for round in done.max().unwrap_or(0)..MOST_ROUNDS {
            let has_time = began.elapsed() <= UNSETTLED_BUDGET || round < ENOUGH_TIME_RUNS;
            if !has_time || is_time_settled(self.stat, &self.rows(), self.settings) {
                break;
            }
            // Contention is measured again unless that would cost a long trace its usual few rounds.
            let needs_contention = |times: &Times| {
                times.contention_ns.iter().any(|&ns| ns > 0)
                    && (times.contention_ns.len() >= round || round >= FEW_TIME_RUNS)
            };
            // Where touches are only assumed, the calls alone may decide.
            let is_full = !self.stat.knows_touches
                || self.eligible().any(|it| needs_contention(&it.runs.times));
            let runs = if is_full { Runs::All } else { Runs::WithTouches };
            self.time_round(round, round + 1, runs)?;
        }
        Ok(())
    }

    pub(super) fn time_round(
        &mut self,
        round: usize,
        rounds: usize,
        runs: Runs,
    ) -> Result<(), Error> {
        let (progress, stage) = (self.progress, self.stage(Pass::Time));
        let step = |step| {
            progress.step(&stage, round * STEPS_IN_A_ROUND + step, rounds * STEPS_IN_A_ROUND)
        };
        if runs == Runs::All {
            step(0);
            self.time_runs(round, false, |_| true)?;
            step(1);
            self.contention_round(round, |times| times.contention_ns.len() < times.bare.len())?;
        }
        step(2);
        self.time_runs(round, true, |_| true)
    }

    pub(super) fn time_runs(
        &mut self,
        round: usize,
        touch: bool,
        is_wanted: impl Fn(&PassRuns) -> bool + Sync,
    ) -> Result<(), Error> {
        let out_of_reach_ns = self.out_of_reach_ns();
        self.interleaved(Pass::Time, round, |replay, runs| {
            let (is_wanted, PassRuns { times, latency, .. }) = (is_wanted(runs), runs);
            let runs = if touch { &mut times.touched } else { &mut times.bare };
            if is_wanted && runs.first().is_none_or(|first| first.timed_ns < out_of_reach_ns) {
                runs.push(replay.time_run_for(touch, latency)?);
            }
            Ok(())
        })
    }

    pub(super) fn contention_round(
        &mut self,
        round: usize,
        is_wanted: fn(&Times) -> bool,
    ) -> Result<(), Error> {
        self.interleaved(Pass::Time, round, |replay, PassRuns { times, .. }| {
            if let Some(bare) = times.bare.last()
                && replay.traits().thread_safe
                && is_wanted(times)
            {
                times.contention_ns.extend(replay.contention(bare)?);
            }
            Ok(())
        })
    }

    fn out_of_reach_ns(&self) -> u64 {
        let runs = self.eligible().flat_map(|it| &it.runs.times.touched);
        let best = runs.map(|run| run.timed_ns).min().filter(|_| self.settings.runs.is_none());
        best.map_or(u64::MAX, |ns| (ns as f64 * 2.0 * BEYOND_NOISE) as u64).max(COSTLY_RUN_NS)
    }

    /// Those that may be shipped, as far as is known yet.
    fn eligible(&self) -> impl Iterator<Item = &BackendRuns<'a>> {
        let rows = eligible_rows(self.stat, &self.rows(), self.settings);
        rows.into_iter().map(|row| &self.backends[row])
    }
}
