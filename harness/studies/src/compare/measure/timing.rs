//! How many runs the time pass makes. By default, few of a long trace, and more only where they could
//! change the verdict.

use std::time::{Duration, Instant};

use unheap_replay::TimeRun;

use super::figures::Times;
use super::{BackendRuns, Benchmark, PassRuns};
use crate::compare::verdict::{BEYOND_NOISE, eligible_rows, unsettled_rows};
use crate::shared::error::Error;
use crate::shared::result::Pass;

/// The pass fills this long, with up to this many rounds.
const TIME_BUDGET: Duration = Duration::from_secs(3);
const USUAL_ROUNDS: usize = 15;
/// The latency pass of a long trace would need so many anyway.
const LEAST_ROUNDS_IF_LONG: usize = 2;
/// If there is no time for so many, later rounds make only the runs that the verdict rests on.
const FULL_ROUNDS: usize = 5;
/// While noise could change the choice, it goes on for this much longer, or to `FULL_ROUNDS`.
const UNSETTLED_BUDGET: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 51;
/// A run that takes longer, and is far behind the best, is not repeated.
const COSTLY_RUN_NS: u64 = 1_000_000_000;
/// Contention varies more than other time. From this share of the rest, it gets this many runs.
const NOTABLE_CONTENTION: f64 = 0.25;
const CONTENTION_RUNS: usize = 5;

impl Times {
    fn lacks_contention_runs(&self) -> bool {
        let lost_ns = self.contention_ns.iter().copied().min().unwrap_or(0) as f64;
        let is_notable = |run: &TimeRun| lost_ns > NOTABLE_CONTENTION * run.timed_ns as f64;
        self.contention_ns.len() < CONTENTION_RUNS && self.bare.first().is_some_and(is_notable)
    }
}

impl PassRuns {
    /// Whether its figures would be mostly noise, whatever the verdict.
    fn lacks_time_runs(&self) -> bool {
        [false, true].into_iter().any(|touch| self.latency.totals(touch).is_in_doubt)
            || self.times.lacks_contention_runs()
    }
}

impl<'a> Benchmark<'a> {
    pub(super) fn time(&mut self) -> Result<(), Error> {
        let (began, given_runs) = (Instant::now(), self.settings.runs.map(|runs| runs as usize));
        self.time_round(0, given_runs.unwrap_or(LEAST_ROUNDS_IF_LONG), true, u64::MAX)?;
        if let Some(rounds) = given_runs {
            return (1..rounds)
                .try_for_each(|round| self.time_round(round, rounds, true, u64::MAX));
        }
        let affordable = TIME_BUDGET.div_duration_f64(began.elapsed()).round() as usize;
        let least = if self.stored.is_long() { LEAST_ROUNDS_IF_LONG } else { 1 };
        let (rounds, out_of_reach_ns) =
            (affordable.clamp(least, USUAL_ROUNDS), self.out_of_reach_ns());
        for round in 1..rounds {
            self.time_round(round, rounds, rounds >= FULL_ROUNDS, out_of_reach_ns)?;
        }
        for round in rounds..CONTENTION_RUNS {
            if !self.eligible().any(|it| it.runs.lacks_time_runs()) {
                break;
            }
            for backend in &mut self.backends {
                backend.runs.is_timed_enough = !backend.runs.lacks_time_runs();
            }
            self.time_round(round, round + 1, false, out_of_reach_ns)?;
        }
        Ok(())
    }

    /// Only once the other passes are done is it known who is in, and whether time decides.
    pub(super) fn time_until_settled(&mut self) -> Result<(), Error> {
        let (began, settings) = (Instant::now(), self.settings);
        let out_of_reach_ns = self.out_of_reach_ns();
        let done = self.backends.iter().map(|it| it.runs.times.touched.len()).max().unwrap_or(0);
        for round in done..MOST_ROUNDS {
            let unsettled = unsettled_rows(self.stat, &self.rows(), settings);
            let has_time = began.elapsed() <= UNSETTLED_BUDGET;
            for (row, BackendRuns { runs, .. }) in self.backends.iter_mut().enumerate() {
                let lacks_runs = runs.latency.totals(true).each_ns.len() < FULL_ROUNDS
                    && is_in_reach(&runs.times.touched, out_of_reach_ns);
                runs.is_timed_enough = !(unsettled.contains(&row) && (has_time || lacks_runs));
            }
            if self.backends.iter().all(|it| it.runs.is_timed_enough) {
                break;
            }
            // Where touches are only assumed, the calls alone may decide.
            self.time_round(round, round + 1, !self.stat.knows_touches, out_of_reach_ns)?;
        }
        Ok(())
    }

    fn time_round(
        &mut self,
        round: usize,
        rounds: usize,
        is_full: bool,
        out_of_reach_ns: u64,
    ) -> Result<(), Error> {
        self.round(
            Pass::Time,
            round,
            rounds,
            |replay, PassRuns { times, latency, is_timed_enough, .. }| {
                if *is_timed_enough {
                    return Ok(());
                }
                if (is_full || times.lacks_contention_runs() || latency.totals(false).is_in_doubt)
                    && is_in_reach(&times.bare, out_of_reach_ns)
                {
                    let bare = replay.time_run_for(false, latency)?;
                    if replay.traits().thread_safe {
                        times.contention_ns.extend(replay.contention(&bare)?);
                    }
                    times.bare.push(bare);
                }
                if is_in_reach(&times.touched, out_of_reach_ns) {
                    times.touched.push(replay.time_run_for(true, latency)?);
                }
                Ok(())
            },
        )
    }

    fn out_of_reach_ns(&self) -> u64 {
        let best =
            self.eligible().flat_map(|it| &it.runs.times.touched).map(|run| run.timed_ns).min();
        best.map_or(u64::MAX, |ns| (ns as f64 * 2.0 * BEYOND_NOISE) as u64).max(COSTLY_RUN_NS)
    }

    /// Those that may be shipped, as far as is known yet.
    fn eligible(&self) -> impl Iterator<Item = &BackendRuns<'a>> {
        let rows = eligible_rows(self.stat, &self.rows(), self.settings);
        rows.into_iter().map(|row| &self.backends[row])
    }
}

fn is_in_reach(runs: &[TimeRun], out_of_reach_ns: u64) -> bool {
    runs.first().is_none_or(|first| first.timed_ns < out_of_reach_ns)
}
