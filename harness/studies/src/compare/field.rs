//! All the back ends on one trace. Their runs are interleaved, so that a slow spell of the machine
//! falls on all alike, and one that fails drops out while the rest go on.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use unheap_replay::{
    Failure, Interrupted, Latency, LatencyRuns, MemoryRun, Replay, Replayer, Script,
    available_memory,
};
use unheap_report::Stat;
use unheap_report::compare::{BEYOND_NOISE, Row, Status, is_speed_undecided};
use unheap_report::fit::Overrun;

use super::{Options, Pass, figures};
use crate::fit::overrun;
use crate::saved::failure_of;
use crate::{Error, Progress};

/// By default the time pass fills this long, within these counts of runs.
const TIME_BUDGET: Duration = Duration::from_secs(5);
/// It goes on for this long while a large gap is not yet certain.
const UNDECIDED_BUDGET: Duration = Duration::from_secs(12);
const LEAST_TIME_RUNS: usize = 9;
const MOST_TIME_RUNS: usize = 25;
/// By default a run that takes longer is repeated only where that could change the verdict.
const COSTLY_RUN: Duration = Duration::from_secs(1);
/// Noise seldom strikes the same event three times.
const LATENCY_RUNS: usize = 3;
const MEMORY_RUNS: usize = 3;
/// How many times its live bytes each back end is given, when they run side by side.
const ROOM_FOR_WASTE: u64 = 4;

pub(crate) struct Field<'a> {
    entrants: Vec<Entrant<'a>>,
    script: &'a Script,
    stat: &'a Stat,
    options: &'a Options,
    progress: &'a dyn Progress,
}

struct Entrant<'a> {
    /// `None` if it failed as it started.
    replay: Option<Replay<'a>>,
    /// What is known whether or not it gets through.
    facts: Row,
    failure: Option<(Option<Pass>, Failure)>,
    runs: Runs,
}

#[derive(Default)]
struct Runs {
    /// Without first touches, and with them.
    times: [Vec<f64>; 2],
    latency_so_far: Option<LatencyRuns>,
    latency: Option<Latency>,
    memory: Vec<MemoryRun>,
    census: Option<unheap_replay::Census>,
    overrun: Option<Overrun>,
}

/// One back end's turn in a pass.
trait Run: Fn(&Replay<'_>, &mut Runs) -> Result<(), Interrupted> {}

impl<F: Fn(&Replay<'_>, &mut Runs) -> Result<(), Interrupted>> Run for F {}

impl Entrant<'_> {
    fn take_turn(&mut self, pass: Pass, run: &impl Run) -> Result<(), Error> {
        if let Self { replay: Some(replay), failure: failure @ None, runs, .. } = self {
            *failure = separate(run(replay, runs))?.err().map(|failure| (Some(pass), failure));
        }
        Ok(())
    }
}

impl<'a> Field<'a> {
    pub(crate) fn new(
        replayer: &'a Replayer,
        script: &'a Script,
        stat: &'a Stat,
        options: &'a Options,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        if options.passes.contains(&Pass::Latency) {
            LatencyRuns::check_room(script, options.backends.len())?;
        }
        let mut entrants = Vec::new();
        for spec in &options.backends {
            let prepared = separate(replayer.prepare(script, spec))?.map(|replay| {
                // The budget alone says whether a fixed heap is long enough.
                match (options.budget_bytes, replay.traits().fixed_heap) {
                    (Some(budget), Some(own)) if budget > own as u64 => replay.with_heap(budget),
                    _ => replay,
                }
            });
            let facts = figures::facts(
                stat,
                script.measured(),
                spec,
                prepared.as_ref().ok().map(Replay::traits),
            );
            let failure = prepared.as_ref().err().map(|failure| (None, failure.clone()));
            entrants.push(Entrant { replay: prepared.ok(), facts, failure, runs: Runs::default() });
        }
        Ok(Self { entrants, script, stat, options, progress })
    }

    /// A row for each back end.
    pub(crate) fn measure(mut self) -> Result<Vec<Row>, Error> {
        let wants = |pass| self.options.passes.contains(&pass);
        if wants(Pass::Time) {
            self.time()?;
        }
        if wants(Pass::Latency) {
            self.latency()?;
        }
        if wants(Pass::Memory) || self.options.budget_bytes.is_some() {
            self.memory()?;
        }
        if let Some(budget_bytes) = self.options.budget_bytes {
            self.budget(budget_bytes)?;
        }
        let (mut rows, count) = (Vec::new(), self.entrants.len());
        for (index, entrant) in std::mem::take(&mut self.entrants).into_iter().enumerate() {
            let Entrant { replay, facts: mut row, failure, runs } = entrant;
            match failure {
                // Figures from before a failure would invite a choice that the failure rules out.
                Some((pass, failure)) => {
                    (row.status, row.failure) = failure_of(pass, failure);
                    row.fits = self.options.budget_bytes.map(|_| false);
                }
                None => self.add_figures(&mut row, runs),
            }
            let can_run = matches!(row.status, Status::Ok | Status::Oom) && wants(Pass::Oom);
            if let Some(replay) = replay.filter(|_| can_run) {
                self.step(Pass::Oom, index, count);
                row.oom = replay.exhaust(self.options.oom_cap_bytes)?.map(figures::oom);
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn time(&mut self) -> Result<(), Error> {
        let by_default = self.options.runs.is_none();
        let mut rounds = self.options.runs.unwrap_or(LEAST_TIME_RUNS);
        let (mut round, mut hopeless) = (0, [f64::INFINITY; 2]);
        let started = Instant::now();
        while round < rounds {
            let began = Instant::now();
            self.round(Pass::Time, round, rounds, |replay, runs| {
                for (touch, times) in runs.times.iter_mut().enumerate() {
                    if times.first().is_none_or(|&first| first < hopeless[touch]) {
                        times.push(replay.time(touch == 1)?);
                    }
                }
                Ok(())
            })?;
            match round {
                0 if by_default => hopeless = [0, 1].map(|touch| self.hopeless_time(touch)),
                1 if by_default => {
                    let affordable = TIME_BUDGET.div_duration_f64(began.elapsed()) as usize;
                    rounds = affordable.clamp(LEAST_TIME_RUNS, MOST_TIME_RUNS);
                }
                _ => {}
            }
            round += 1;
            let may_go_on =
                by_default && round < MOST_TIME_RUNS && started.elapsed() < UNDECIDED_BUDGET;
            rounds += usize::from(round == rounds && may_go_on && self.is_speed_undecided());
        }
        Ok(())
    }

    fn is_speed_undecided(&self) -> bool {
        let row = |entrant: &Entrant<'_>| {
            let mut row = entrant.facts.clone();
            figures::add_time(&mut row, &entrant.runs.times);
            row
        };
        let still_in = self.entrants.iter().filter(|entrant| entrant.failure.is_none());
        is_speed_undecided(&still_in.map(row).collect::<Vec<_>>())
    }

    /// The time per call above which a run is costly, and too far behind for more to matter.
    fn hopeless_time(&self, touch: usize) -> f64 {
        let contenders = self.entrants.iter().filter(|entrant| !entrant.facts.is_floor);
        let times = contenders.flat_map(|entrant| &entrant.runs.times[touch]);
        let best = times.copied().fold(f64::INFINITY, f64::min);
        (best * 2.0 * BEYOND_NOISE)
            .max(COSTLY_RUN.as_nanos() as f64 / self.script.measured().calls as f64)
    }

    fn latency(&mut self) -> Result<(), Error> {
        (0..LATENCY_RUNS).try_for_each(|round| {
            self.round(Pass::Latency, round, LATENCY_RUNS, |replay, runs| {
                replay.latency(runs.latency_so_far.get_or_insert_default())
            })
        })?;
        // That gives back their files.
        for Entrant { runs, .. } in &mut self.entrants {
            runs.latency = runs.latency_so_far.take().map(LatencyRuns::finish);
        }
        Ok(())
    }

    fn memory(&mut self) -> Result<(), Error> {
        let by_default = self.options.runs.is_none();
        let rounds = self.options.runs.map_or(MEMORY_RUNS, |runs| runs.min(MEMORY_RUNS));
        let run = |replay: &Replay<'_>, runs: &mut Runs| {
            if !(by_default && runs.memory.last().is_some_and(|run| run.took > COSTLY_RUN)) {
                runs.memory.push(replay.memory()?);
            }
            Ok(())
        };
        let all_fit = available_memory().is_some_and(|available| {
            self.script.measured().needed_bytes
                < available / ROOM_FOR_WASTE / self.entrants.len() as u64
        });
        for round in 0..rounds {
            if self.options.pace && all_fit {
                self.step(Pass::Memory, round, rounds + 1);
                self.side_by_side(Pass::Memory, run)?;
            } else {
                self.round(Pass::Memory, round, rounds + 1, run)?;
            }
        }
        // Only now is it known at which event each footprint peaks.
        self.round(Pass::Memory, rounds, rounds + 1, |replay, runs| {
            if let Some(run) =
                figures::middle_run(&runs.memory).filter(|_| replay.traits().has_memory)
            {
                runs.census = Some(replay.census(run.peak_event)?);
            }
            Ok(())
        })
    }

    fn budget(&mut self, bytes: u64) -> Result<(), Error> {
        let script = self.script;
        self.round(Pass::Memory, 0, 1, |replay, runs| {
            runs.overrun = match replay.traits().fixed_heap {
                Some(_) => overrun::of_heap(replay, script, bytes)?,
                None => overrun::of_footprint(&runs.memory, script, bytes)?,
            };
            Ok(())
        })
    }

    /// Gives a turn to each back end that is still in. Each round starts with another.
    fn round(
        &mut self,
        pass: Pass,
        round: usize,
        rounds: usize,
        run: impl Run,
    ) -> Result<(), Error> {
        let count = self.entrants.len();
        for turn in 0..count {
            self.step(pass, round * count + turn, rounds * count);
            self.entrants[(round + turn) % count].take_turn(pass, &run)?;
        }
        Ok(())
    }

    /// Gives all their turns at once, which suits paced runs with no timers: they mostly sleep.
    fn side_by_side(&mut self, pass: Pass, run: impl Run + Sync) -> Result<(), Error> {
        std::thread::scope(|scope| {
            let turns = self
                .entrants
                .iter_mut()
                .map(|entrant| scope.spawn(|| entrant.take_turn(pass, &run)));
            let turns: Vec<_> = turns.collect();
            turns
                .into_iter()
                .try_for_each(|turn| turn.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    fn add_figures(&self, row: &mut Row, runs: Runs) {
        figures::add_time(row, &runs.times);
        figures::add_memory(row, &runs.memory, runs.census);
        if runs.overrun.is_some() {
            row.status = Status::Oom;
        }
        row.fits = self.options.budget_bytes.map(|_| runs.overrun.is_none());
        row.overrun = runs.overrun;
        if let Some(latency) = runs.latency {
            figures::add_latency(row, latency, self.options);
        }
    }

    fn step(&self, pass: Pass, index: usize, count: usize) {
        self.progress.step(&format!("{} pass on {}", pass.name(), self.stat.trace), index, count);
    }
}

/// Takes the errors that stop the job apart from the failures that are results.
fn separate<T>(result: Result<T, Interrupted>) -> Result<Result<T, Failure>, Error> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Interrupted::Failed(failure)) => Ok(Err(failure)),
        Err(Interrupted::Error(error)) => Err(error.into()),
    }
}
