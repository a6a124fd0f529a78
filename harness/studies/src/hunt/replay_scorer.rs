//! Scores candidates with the passes of `compare`, in fresh workers.

use std::time::{Duration, Instant};

use unheap_backends::Spec;
use unheap_check::editable::Step;
use unheap_replay as replay;
use unheap_replay::{
    FailureKind, Interrupted, LatencyRuns, Replay, Replayer, RunFailure, StoredTrace,
};

use super::result::{Goal, Refusals};
use super::schedule::Schedule;
use super::scorer::{Score, ScoredRun, Scorer};
use super::steps;
use crate::shared::error::Error;
use crate::shared::progress::Progress;

/// As many as `compare` takes.
const LATENCY_RUNS: u32 = 3;

pub(super) struct ReplayScorer<'a> {
    pub(super) replayer: &'a Replayer,
    pub(super) backend: &'a Spec,
    pub(super) goal: Goal,
    /// The greatest footprint that a saved trace may have.
    pub(super) most_footprint: u64,
    pub(super) began: Instant,
    pub(super) schedule: Schedule,
    pub(super) progress: &'a dyn Progress,
    pub(super) trials: u64,
    pub(super) refusals: Option<Refusals>,
}

/// A trial under way, with what it has learnt by the time that it ends, however it does.
struct Scoring {
    threshold: f64,
    deadline: Instant,
    runs: u32,
    event: Option<u64>,
    /// The length of a fixed heap.
    heap_bytes: Option<u64>,
}

impl Scorer for ReplayScorer<'_> {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn noise(&self) -> f64 {
        match self.goal {
            Goal::Fragmentation => 0.0,
            Goal::Latency => 0.1,
        }
    }

    fn trial(
        &mut self,
        steps: &[Step],
        threshold: f64,
        deadline: Duration,
    ) -> Result<ScoredRun, Error> {
        self.progress.within_step(self.now().div_duration_f64(self.schedule.time).min(1.0));
        self.trials += 1;
        let (began, deadline) = (Instant::now(), self.began + deadline);
        let mut trial = Scoring { threshold, deadline, runs: 0, event: None, heap_bytes: None };
        let stored = StoredTrace::new(&mut steps::to_trace(steps, "a candidate")?)?;
        let score = match self.measure(&stored, &mut trial) {
            Ok(score) => score,
            Err(Interrupted::Error(replay::Error::Overdue)) => Score::TooSlow,
            Err(Interrupted::Error(error)) => return Err(error.into()),
            Err(Interrupted::Failed(failure)) => {
                trial.event = failure.event;
                if failure.kind == FailureKind::OutOfMemory {
                    self.note_refusal(&failure, steps, trial.heap_bytes);
                    Score::TooLarge
                } else {
                    Score::Failed(failure)
                }
            }
        };
        Ok(ScoredRun { score, event: trial.event, run_time: began.elapsed() / trial.runs.max(1) })
    }
}

impl ReplayScorer<'_> {
    fn measure(&self, stored: &StoredTrace, trial: &mut Scoring) -> Result<Score, Interrupted> {
        let mut replay = self.replayer.prepare(stored, self.backend)?;
        trial.heap_bytes = replay.traits().fixed_heap.map(|bytes| bytes as u64);
        if self.goal == Goal::Latency {
            return self.stall(&mut replay, trial);
        }
        self.begin_run(&mut replay, trial);
        let run = replay.memory()?;
        if run.peak_bytes > self.most_footprint {
            let over = run.timeline.iter().find(|at| at.footprint_bytes > self.most_footprint);
            trial.event = over.map(|moment| moment.event);
            return Ok(Score::TooLarge);
        }
        trial.event = Some(run.peak_event);
        Ok(Score::Figure(run.peak_bytes as f64 / stored.measured().peak_touched_bytes as f64))
    }

    fn begin_run(&self, replay: &mut Replay<'_>, trial: &mut Scoring) {
        trial.runs += 1;
        replay.set_deadline(trial.deadline.min(Instant::now() + self.schedule.longest_run()));
    }

    /// A call's time is its least in all runs, so a trace below the threshold needs no more.
    fn stall(&self, replay: &mut Replay<'_>, trial: &mut Scoring) -> Result<Score, Interrupted> {
        let (mut runs, mut slowest_ns) = (LatencyRuns::default(), f64::INFINITY);
        while trial.runs < LATENCY_RUNS && slowest_ns >= trial.threshold {
            self.begin_run(replay, trial);
            replay.latency(&mut runs)?;
            // The first call starts the allocator up. Every trace has one, so it would guide nowhere.
            let slowest = runs.so_far().slowest.iter().find(|call| call.event > 1);
            trial.event = slowest.map(|call| call.event);
            slowest_ns = slowest.map_or(0.0, |call| call.ns as f64);
        }
        Ok(Score::Figure(slowest_ns))
    }

    fn note_refusal(&mut self, failure: &RunFailure, steps: &[Step], heap_bytes: Option<u64>) {
        // A worker that was stopped at the cap has refused nothing.
        let before = failure.event.and_then(|event| steps.get(..event as usize - 1));
        let (Some(request_bytes), Some(before)) = (failure.refused_bytes, before) else { return };
        let new = Refusals {
            candidates: self.refusals.map_or(0, |refusals| refusals.candidates) + 1,
            request_bytes,
            live_bytes: steps::live_bytes(before),
            fixed_heap_bytes: heap_bytes,
        };
        let wanted = |refusals: &Refusals| refusals.live_bytes + refusals.request_bytes;
        let worst = self.refusals.filter(|old| wanted(old) <= wanted(&new)).unwrap_or(new);
        self.refusals = Some(Refusals { candidates: new.candidates, ..worst });
    }
}
