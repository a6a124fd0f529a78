//! Ways to give each back end one run: one after another, side by side, or interleaved.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};

use unheap_replay::{FailureKind, Interrupted, Replay, RunFailure, available_memory, cores};

use super::{BackendRuns, Benchmark, PassRuns, separate};
use crate::shared::error::Error;
use crate::shared::result::Pass;

/// How many times its live bytes each back end is given, when several are in memory at once.
const ROOM_FOR_WASTE: u64 = 3;
/// Each worker holds some files and some shared memory, whatever the trace.
const MOST_WORKERS: u64 = 32;

/// One back end's turn in a pass.
pub(super) trait PassRun: Fn(&Replay<'_>, &mut PassRuns) -> Result<(), Interrupted> {}

impl<F: Fn(&Replay<'_>, &mut PassRuns) -> Result<(), Interrupted>> PassRun for F {}

impl BackendRuns<'_> {
    pub(super) fn take_turn(&mut self, pass: Pass, run: &impl PassRun) -> Result<(), Error> {
        self.take_turn_among(1, pass, run)
    }

    /// A back end that outgrows its share of the memory has not failed. It takes its turns alone.
    fn take_turn_among(
        &mut self,
        workers: usize,
        pass: Pass,
        run: &impl PassRun,
    ) -> Result<(), Error> {
        let (Some(replay), None) = (&self.replay, &self.failure) else { return Ok(()) };
        match separate(run(&replay.among(workers), &mut self.runs))?.err() {
            Some(RunFailure { kind: FailureKind::OutOfMemory, refused_bytes: None, .. })
                if workers > 1 =>
            {
                self.runs_alone = true;
            }
            Some(failure) => {
                let is_check = failure.kind == FailureKind::BrokeRule;
                self.failed_in.get_or_insert(if is_check { Pass::Check } else { pass });
                self.failure = Some(failure);
            }
            None => {}
        }
        Ok(())
    }
}

impl Benchmark<'_> {
    /// Gives a turn to each back end that is still in. Each round starts with another.
    pub(super) fn round(
        &mut self,
        pass: Pass,
        round: usize,
        rounds: usize,
        run: impl PassRun,
    ) -> Result<(), Error> {
        let count = self.backends.len();
        for turn in 0..count {
            self.progress.step(&self.stage(pass), round * count + turn, rounds * count);
            self.backends[(round + turn) % count].take_turn(pass, &run)?;
        }
        Ok(())
    }

    /// The same for a pass with no timers, on every core, if there is memory for that.
    pub(super) fn side_by_side(
        &mut self,
        pass: Pass,
        round: usize,
        rounds: usize,
        run: impl PassRun + Sync,
    ) -> Result<(), Error> {
        let (count, progress, stage) = (self.backends.len(), self.progress, self.stage(pass));
        // Paced runs mostly sleep.
        let most = if self.settings.pace && pass == Pass::Memory { usize::MAX } else { cores() };
        let workers = most.min(count).min(self.room(pass));
        let waiting = Mutex::new(self.backends.iter_mut().filter(|it| !it.runs_alone).enumerate());
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        let take_turns = || {
            std::iter::from_fn(next).try_for_each(|(turn, backend)| {
                progress.step(&stage, round * count + turn, rounds * count);
                backend.take_turn_among(workers, pass, &run)
            })
        };
        std::thread::scope(|scope| {
            let helpers = Vec::from_iter((1..workers).map(|_| scope.spawn(take_turns)));
            take_turns()?;
            helpers
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })?;
        self.run_those_alone(pass, &run)
    }

    /// The same for one timed run each. They advance together, if there is memory for that.
    pub(super) fn interleaved(
        &mut self,
        pass: Pass,
        round: usize,
        run: impl PassRun + Sync,
    ) -> Result<(), Error> {
        let (room, run) = (self.room(pass), &run);
        let mut backends = Vec::from_iter(self.backends.iter_mut().filter(|it| !it.runs_alone));
        let first = round.checked_rem(backends.len()).unwrap_or(0);
        backends.rotate_left(first);
        for group in backends.chunks_mut(room) {
            let workers = group.len();
            let jobs =
                group.iter_mut().map(|backend| move || backend.take_turn_among(workers, pass, run));
            self.replayer.interleave(jobs.collect()).into_iter().collect::<Result<(), _>>()?;
        }
        self.run_those_alone(pass, run)
    }

    fn run_those_alone(&mut self, pass: Pass, run: &impl PassRun) -> Result<(), Error> {
        self.backends
            .iter_mut()
            .filter(|it| it.runs_alone)
            .try_for_each(|it| it.take_turn(pass, run))
    }

    /// How many workers of a pass may be alive at once.
    fn room(&self, pass: Pass) -> usize {
        let needed_bytes = match pass {
            Pass::Oom => self.settings.oom_cap_bytes,
            _ => self.stored.measured().needed_bytes,
        };
        let each_bytes = needed_bytes.saturating_mul(ROOM_FOR_WASTE).max(1);
        (available_memory().unwrap_or(0) / each_bytes).clamp(1, MOST_WORKERS) as usize
    }
}
