//! All the back ends on one trace. Their runs are interleaved, so that a slow spell of the machine
//! falls on all alike, and one that fails drops out while the rest go on.

mod figures;
mod rounds;
mod screening;
mod timing;

use std::time::{Duration, Instant};

use figures::Times;
pub(crate) use screening::Estimate;
use unheap_backends::Spec;
use unheap_replay::{
    FailureKind, Interrupted, LatencyRuns, MemoryRun, PlaySample, Replay, Replayer, RunFailure,
    StoredTrace,
};

use super::result::{Oom, Row};
use super::verdict::{ABOVE_NOISE, GameTime, do_stalls_decide, is_memory_settled};
use crate::compare::result::Settings;
use crate::shared::error::Error;
use crate::shared::overrun;
use crate::shared::progress::Progress;
use crate::shared::result::{Overrun, OverrunCause, Pass, Stat, Status, failure_of};
use crate::shared::statistics::RUNS_WITHOUT_NOISE;

const LATENCY_RUNS: usize = RUNS_WITHOUT_NOISE;
/// A virtual machine may be slow to back the same page three times, which must pick nothing.
const MOST_LATENCY_RUNS: usize = 7;
const MEMORY_RUNS: usize = 3;
/// By default a run that takes longer is repeated only where that could change the verdict.
const COSTLY_RUN: Duration = Duration::from_millis(300);
/// A run that takes less is always repeated.
const CHEAP_RUN: Duration = Duration::from_millis(50);
/// If it takes more to fill the default cap, a smaller cap is filled.
const MANY_BLOCKS: u64 = 1_500_000;

pub(crate) struct Benchmark<'a> {
    pub(super) backends: Vec<BackendRuns<'a>>,
    pub(super) stored: &'a StoredTrace,
    pub(super) stat: &'a Stat,
    pub(super) settings: &'a Settings,
    replayer: &'a Replayer,
    progress: &'a dyn Progress,
}

pub(super) struct BackendRuns<'a> {
    /// `None` if it failed as it started.
    replay: Option<Replay<'a>>,
    /// What is known whether or not it gets through.
    base_row: Row,
    failure: Option<RunFailure>,
    /// `None` if it has not failed, or failed as it started.
    failed_in: Option<Pass>,
    /// Whether it needs too much memory to run beside others.
    runs_alone: bool,
    pub(super) runs: PassRuns,
}

#[derive(Default)]
pub(super) struct PassRuns {
    times: Times,
    pub(super) latency: LatencyRuns,
    memory: Vec<MemoryRun>,
    oom: Option<Oom>,
    overrun: Option<Overrun>,
}

impl<'a> Benchmark<'a> {
    pub(crate) fn new(
        replayer: &'a Replayer,
        stored: &'a StoredTrace,
        stat: &'a Stat,
        specs: &[Spec],
        settings: &'a Settings,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        if settings.passes.contains(&Pass::Latency) {
            LatencyRuns::check_room(stored, specs.len())?;
        }
        let mut backends = Vec::new();
        for spec in specs {
            let prepared = separate(replayer.prepare(stored, spec))?.map(|replay| {
                // The budget alone says whether a fixed heap is long enough.
                match (settings.budget_bytes, replay.traits().fixed_heap) {
                    (Some(budget), Some(own))
                        if budget > own as u64 && !settings.keeps_heap_lengths =>
                    {
                        replay.with_heap(budget)
                    }
                    _ => replay,
                }
            });
            let base_row = figures::base_row(
                stat,
                stored.measured(),
                spec,
                prepared.as_ref().ok().map(Replay::traits),
            );
            let failure = prepared.as_ref().err().cloned();
            backends.push(BackendRuns {
                replay: prepared.ok(),
                base_row,
                failure,
                failed_in: None,
                runs_alone: false,
                runs: PassRuns::default(),
            });
        }
        Ok(Self { backends, stored, stat, settings, replayer, progress })
    }

    /// Does what can be done while other untimed work goes on.
    pub(crate) fn plan_ahead(&mut self) -> Result<(), Error> {
        let is_timed =
            self.settings.passes.iter().any(|it| matches!(it, Pass::Time | Pass::Latency));
        let plan = |replay: &Replay<'_>, _: &mut PassRuns| replay.plan_ahead();
        self.backends
            .iter_mut()
            .filter(|_| is_timed)
            .try_for_each(|it| it.take_turn(Pass::Time, &plan))
    }

    /// A row for each back end.
    pub(crate) fn measure(mut self) -> Result<Vec<Row>, Error> {
        let wants = |pass| self.settings.passes.contains(&pass);
        let by_default = self.settings.runs.is_none();
        if wants(Pass::Time) {
            self.time()?;
        }
        if wants(Pass::Latency) {
            (0..LATENCY_RUNS)
                .try_for_each(|round| self.latency_round(round, LATENCY_RUNS, !by_default))?;
        }
        // A back end that hands out overlapping blocks would win on every figure.
        if wants(Pass::Memory) || self.settings.budget_bytes.is_some() {
            self.memory()?;
        } else {
            self.side_by_side(Pass::Check, 0, 1, |replay, _| replay.verify())?;
        }
        if let Some(budget_bytes) = self.settings.budget_bytes {
            self.budget(budget_bytes)?;
        }
        if by_default && !self.settings.pace {
            self.confirm_stalls(None)?;
        }
        if by_default && wants(Pass::Time) {
            self.time_until_settled()?;
        }
        if wants(Pass::Oom) {
            self.run_out_of_memory()?;
        }
        Ok(self.rows())
    }

    /// One run is enough for a long trace, since the times of its runs of calls remove the noise.
    fn latency_round(&mut self, round: usize, rounds: usize, insists: bool) -> Result<(), Error> {
        let has_budget = self.settings.frame_budget_ns.is_some();
        if insists && self.backends.iter().any(|it| !it.runs.latency.so_far().raw.is_empty()) {
            self.progress.step(&self.stage(Pass::Latency), round, rounds);
            self.remove_noise_from_frames(round)?;
        }
        self.round(Pass::Latency, round, rounds, |replay, PassRuns { latency, .. }| {
            let enough = match replay.samples_latency() {
                true => 1,
                false if latency.took() > COSTLY_RUN && !has_budget => 2,
                false => LATENCY_RUNS,
            };
            let is_wanted = insists || round < enough || needs_stall_confirmed(latency);
            if is_wanted { replay.latency(latency) } else { Ok(()) }
        })
    }

    /// A long trace's frames are timed by runs of the time pass, so each further round has one.
    fn remove_noise_from_frames(&mut self, round: usize) -> Result<(), Error> {
        self.interleaved(Pass::Latency, round, |replay, PassRuns { latency, .. }| {
            match replay.samples_latency() {
                true => replay.time_run_for(true, latency).map(drop),
                false => Ok(()),
            }
        })
    }

    fn confirm_stalls(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let rounds =
            if self.stored.is_long() { LATENCY_RUNS - 1 } else { MOST_LATENCY_RUNS - LATENCY_RUNS };
        for round in 0..rounds {
            if deadline.is_some_and(|it| Instant::now() > it)
                || !do_stalls_decide(self.stat, &self.rows(), self.settings)
            {
                break;
            }
            self.latency_round(round, rounds, true)?;
        }
        Ok(())
    }

    fn memory(&mut self) -> Result<(), Error> {
        let rounds = self.settings.runs.map_or(MEMORY_RUNS, |runs| MEMORY_RUNS.min(runs as usize));
        // Three runs and their start should be over sooner than the game was.
        let game = Duration::from_nanos(self.stat.duration_ns.unwrap_or(u64::MAX));
        let costly_run = (game / 6).clamp(CHEAP_RUN, COSTLY_RUN);
        for round in 0..rounds {
            let insists = round == 0
                || self.settings.runs.is_some()
                || !is_memory_settled(self.stat, &self.rows(), self.settings);
            self.side_by_side(Pass::Memory, round, rounds, |replay, PassRuns { memory, .. }| {
                if insists || memory.iter().all(|run| run.took < costly_run) {
                    memory.push(replay.checked_memory()?);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn run_out_of_memory(&mut self) -> Result<(), Error> {
        let mut cap_bytes = self.settings.oom_cap_bytes;
        let mut sample = PlaySample::of(self.stored, cap_bytes)?;
        if self.settings.may_lower_oom_cap && sample.blocks_to_fill(cap_bytes) > MANY_BLOCKS {
            cap_bytes /= 4;
            sample = PlaySample::of(self.stored, cap_bytes)?;
        }
        // One that ran out of memory in a replay has still to show how it behaves then.
        let is_out_of_memory = |failure: &mut RunFailure| failure.kind == FailureKind::OutOfMemory;
        let failures =
            Vec::from_iter(self.backends.iter_mut().map(|it| it.failure.take_if(is_out_of_memory)));
        self.side_by_side(Pass::Oom, 0, 1, |replay, runs| {
            runs.oom = replay.run_out_of_memory(&sample, cap_bytes)?.map(figures::oom);
            Ok(())
        })?;
        for (backend, failure) in self.backends.iter_mut().zip(failures) {
            backend.failure = failure.or(backend.failure.take());
        }
        Ok(())
    }

    fn budget(&mut self, bytes: u64) -> Result<(), Error> {
        let (stored, keeps_lengths) = (self.stored, self.settings.keeps_heap_lengths);
        self.round(Pass::Memory, 0, 1, |replay, runs| {
            runs.overrun = match replay.traits().fixed_heap {
                Some(own) if keeps_lengths => (own as u64 > bytes)
                    .then(|| Overrun { cause: OverrunCause::Longer, ..Overrun::default() }),
                Some(_) => overrun::of_heap(replay, stored, bytes)?,
                None => overrun::of_footprint(&runs.memory, stored, bytes)?,
            };
            Ok(())
        })
    }

    /// The figures so far.
    pub(super) fn rows(&self) -> Vec<Row> {
        self.backends.iter().map(|backend| self.row(backend)).collect()
    }

    fn row(&self, BackendRuns { base_row, failure, failed_in, runs, .. }: &BackendRuns<'_>) -> Row {
        let (mut row, game_time) = (base_row.clone(), GameTime::of(self.stat));
        row.fits = self.settings.budget_bytes.map(|_| failure.is_none() && runs.overrun.is_none());
        row.oom = runs.oom.clone();
        // Figures from before a failure would invite a choice that the failure rules out.
        if let Some(failure) = failure.clone() {
            (row.status, row.failure) = failure_of(*failed_in, failure);
            return row;
        }
        figures::add_time(&mut row, &runs.times, &runs.latency, game_time, self.settings);
        figures::add_memory(&mut row, &runs.memory);
        if !runs.latency.so_far().raw.is_empty() {
            figures::add_latency(&mut row, runs.latency.so_far(), &runs.times, self.settings);
        }
        if runs.overrun.is_some() {
            row.status = Status::Oom;
        }
        Row { overrun: runs.overrun.clone(), ..row }
    }

    fn stage(&self, pass: Pass) -> String {
        format!("{} pass on {}", pass.name(), self.stat.trace)
    }
}

/// More runs only lower the raw maximum and raise the noise, so one that is within noise stays so.
fn needs_stall_confirmed(runs: &LatencyRuns) -> bool {
    let latency = runs.so_far();
    let noise_ns =
        latency.empty_call_max_ns.iter().max().map_or(0, |ns| ns.saturating_mul(ABOVE_NOISE));
    runs.may_have_moving_stall() && latency.raw.iter().all(|run| run.max > noise_ns)
}

/// Takes the errors that stop the job apart from the failures that are results.
fn separate<T>(result: Result<T, Interrupted>) -> Result<Result<T, RunFailure>, Error> {
    result.map(Ok).or_else(|interrupted| Ok(Err(interrupted.into_failure()?)))
}
