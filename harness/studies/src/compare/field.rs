//! All the back ends on one trace. Their runs are interleaved, so that a slow spell of the machine
//! falls on all alike, and one that fails drops out while the rest go on.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use unheap_replay::{
    Failure, Interrupted, LatencyRuns, MemoryRun, Replay, Replayer, Script, TimeRun,
    available_memory,
};
use unheap_report::Stat;
use unheap_report::compare::{
    BEYOND_NOISE, Row, Scale, Status, do_stalls_decide, eligible_rows, is_settled,
};
use unheap_report::fit::Overrun;

use super::figures::{self, Times};
use super::{Options, Pass, saved_options};
use crate::fit::overrun;
use crate::saved::{failure_of, nanoseconds};
use crate::{Error, Progress};

/// By default the time pass fills this long, within these counts of runs.
const TIME_BUDGET: Duration = Duration::from_secs(5);
const LEAST_TIME_RUNS: usize = 9;
const USUAL_TIME_RUNS: usize = 15;
/// While noise could change the choice, it goes on for this much longer, up to this many runs.
const UNSETTLED_BUDGET: Duration = Duration::from_secs(15);
const MOST_TIME_RUNS: usize = 51;
/// By default a run that takes longer is repeated only where that could change the verdict.
const COSTLY_RUN: Duration = Duration::from_secs(1);
/// Noise seldom strikes the same event three times.
const LATENCY_RUNS: usize = 3;
/// But a virtual machine may be slow to back the same page three times, which must pick nothing.
const MOST_LATENCY_RUNS: usize = 7;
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
    times: Times,
    latency: Option<LatencyRuns>,
    memory: Vec<MemoryRun>,
    census: Option<unheap_replay::Census>,
    overrun: Option<Overrun>,
}

/// The times above which a run is costly, and too far behind for more runs to matter.
#[derive(Clone, Copy)]
struct Hopeless {
    bare_ns: u64,
    touched_ns: u64,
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
            (0..LATENCY_RUNS).try_for_each(|round| self.latency_round(round, LATENCY_RUNS))?;
        }
        if wants(Pass::Memory) || self.options.budget_bytes.is_some() {
            self.memory()?;
        }
        if let Some(budget_bytes) = self.options.budget_bytes {
            self.budget(budget_bytes)?;
        }
        self.verify()?;
        if self.options.runs.is_none() && !self.options.pace {
            self.confirm_stalls()?;
        }
        if wants(Pass::Time) && self.options.runs.is_none() {
            self.time_until_settled()?;
        }
        let (mut rows, count) = (self.rows(), self.entrants.len());
        for (index, (entrant, row)) in self.entrants.iter().zip(&mut rows).enumerate() {
            let can_run = matches!(row.status, Status::Ok | Status::Oom) && wants(Pass::Oom);
            if let Some(replay) = entrant.replay.as_ref().filter(|_| can_run) {
                self.step(Pass::Oom, index, count);
                row.oom = replay.exhaust(self.options.oom_cap_bytes)?.map(figures::oom);
            }
        }
        Ok(rows)
    }

    fn time(&mut self) -> Result<(), Error> {
        let by_default = self.options.runs.is_none();
        let mut rounds = self.options.runs.unwrap_or(LEAST_TIME_RUNS);
        let (mut round, mut hopeless) = (0, Hopeless { bare_ns: u64::MAX, touched_ns: u64::MAX });
        while round < rounds {
            let began = Instant::now();
            self.time_round(round, rounds, hopeless)?;
            match round {
                0 if by_default => hopeless = self.hopeless(),
                1 if by_default => {
                    let affordable = TIME_BUDGET.div_duration_f64(began.elapsed()) as usize;
                    rounds = affordable.clamp(LEAST_TIME_RUNS, USUAL_TIME_RUNS);
                }
                _ => {}
            }
            round += 1;
        }
        Ok(())
    }

    /// Only once the other passes are done is it known who is in, and whether time decides.
    fn time_until_settled(&mut self) -> Result<(), Error> {
        let (started, options) = (Instant::now(), saved_options(self.options));
        let hopeless = self.hopeless();
        let lacks_runs = |entrant: &Entrant<'_>| {
            let runs = &entrant.runs.times.touched;
            runs.len() < LEAST_TIME_RUNS
                && runs.first().is_some_and(|it| it.timed_ns < hopeless.touched_ns)
        };
        let done = self.entrants.iter().map(|it| it.runs.times.touched.len()).max().unwrap_or(0);
        for round in done..MOST_TIME_RUNS {
            let is_enough = started.elapsed() > UNSETTLED_BUDGET
                || is_settled(self.stat, &self.rows(), &options);
            if is_enough && !self.eligible().any(lacks_runs) {
                break;
            }
            self.time_round(round, MOST_TIME_RUNS, hopeless)?;
        }
        Ok(())
    }

    fn time_round(&mut self, round: usize, rounds: usize, hopeless: Hopeless) -> Result<(), Error> {
        self.round(Pass::Time, round, rounds, |replay, Runs { times, .. }| {
            let kinds = [
                (false, &mut times.bare, hopeless.bare_ns),
                (true, &mut times.touched, hopeless.touched_ns),
            ];
            for (touch, runs, hopeless_ns) in kinds {
                if runs.first().is_none_or(|first| first.timed_ns < hopeless_ns) {
                    runs.push(replay.time_run(touch)?);
                }
            }
            Ok(())
        })
    }

    fn hopeless(&self) -> Hopeless {
        let ns = |runs: fn(&Times) -> &Vec<TimeRun>| {
            let best =
                self.eligible().flat_map(|it| runs(&it.runs.times)).map(|run| run.timed_ns).min();
            let far_behind = best.map_or(u64::MAX, |ns| (ns as f64 * 2.0 * BEYOND_NOISE) as u64);
            far_behind.max(nanoseconds(COSTLY_RUN))
        };
        Hopeless { bare_ns: ns(|times| &times.bare), touched_ns: ns(|times| &times.touched) }
    }

    /// Those that may be shipped, as far as is known yet.
    fn eligible(&self) -> impl Iterator<Item = &Entrant<'a>> {
        let rows = eligible_rows(self.stat, &self.rows(), &saved_options(self.options));
        rows.into_iter().map(|row| &self.entrants[row])
    }

    /// A back end that hands out overlapping blocks would win on every figure.
    fn verify(&mut self) -> Result<(), Error> {
        self.round(Pass::Check, 0, 1, |replay, _| {
            if replay.traits().has_memory { replay.verify() } else { Ok(()) }
        })
    }

    fn latency_round(&mut self, round: usize, rounds: usize) -> Result<(), Error> {
        self.round(Pass::Latency, round, rounds, |replay, runs| {
            replay.latency(runs.latency.get_or_insert_default())
        })
    }

    fn confirm_stalls(&mut self) -> Result<(), Error> {
        let options = saved_options(self.options);
        for round in LATENCY_RUNS..MOST_LATENCY_RUNS {
            if !do_stalls_decide(self.stat, &self.rows(), &options) {
                break;
            }
            self.latency_round(round, MOST_LATENCY_RUNS)?;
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

    /// The figures so far.
    fn rows(&self) -> Vec<Row> {
        self.entrants.iter().map(|entrant| self.row(entrant)).collect()
    }

    fn row(&self, Entrant { facts, failure, runs, .. }: &Entrant<'_>) -> Row {
        let (mut row, scale) = (facts.clone(), Scale::of(self.stat));
        row.fits = self.options.budget_bytes.map(|_| failure.is_none() && runs.overrun.is_none());
        // Figures from before a failure would invite a choice that the failure rules out.
        if let Some((pass, failure)) = failure.clone() {
            (row.status, row.failure) = failure_of(pass, failure);
            return row;
        }
        figures::add_time(&mut row, &runs.times, scale);
        figures::add_memory(&mut row, &runs.memory, runs.census.clone());
        if let Some(latency) = &runs.latency {
            figures::add_latency(&mut row, latency.so_far(), self.options);
        }
        if runs.overrun.is_some() {
            row.status = Status::Oom;
        }
        Row { overrun: runs.overrun.clone(), ..row }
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
