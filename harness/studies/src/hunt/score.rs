//! Judges candidates with the passes of `compare`, in fresh workers.

use std::time::{Duration, Instant};

use unheap_replay::{Failure, FailureKind, Interrupted, LatencyRuns, Replay, Replayer, StoredTrace};
use unheap_replay as replay;
use unheap_backends::{Spec};

use super::{steps};
use super::steps::{Step};
use super::schedule::{Schedule};
use crate::shared::error::{Error};
use super::result::{Goal, Refusals};
use crate::shared::progress::{Progress};
use super::judge::{Judge, Outcome, Trial};

/// As many as `compare` takes.
const LATENCY_RUNS: u32 = 3;

pub(super) struct Scorer<'a> {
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

/// What a trial has learnt by the time that it ends, however it does.
#[derive(Default)]
struct Notes {
    runs: u32,
    event: Option<u64>,
    fixed_heap_bytes: Option<u64>,
}

impl Judge for Scorer<'_> {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn noise(&self) -> f64 {
        match self.goal {
            Goal::Fragmentation => 0.0,
            Goal::Latency => 0.1,
        }
    }

    fn trial(&mut self, steps: &[Step], bar: f64, deadline: Duration) -> Result<Trial, Error> {
        self.progress.within_step(self.now().div_duration_f64(self.schedule.time).min(1.0));
        self.trials += 1;
        let (began, mut notes) = (Instant::now(), Notes::default());
        let script = StoredTrace::new(&mut steps::to_trace(steps, "a candidate")?)?;
        let outcome = match self.measure(&script, bar, self.began + deadline, &mut notes) {
            Ok(outcome) => outcome,
            Err(Interrupted::Error(replay::Error::Overdue)) => Outcome::TooSlow,
            Err(Interrupted::Error(error)) => return Err(error.into()),
            Err(Interrupted::Failed(failure)) => {
                notes.event = failure.event;
                if failure.kind == FailureKind::OutOfMemory {
                    self.note_refusal(&failure, steps, notes.fixed_heap_bytes);
                    Outcome::TooLarge
                } else {
                    Outcome::Failed(failure)
                }
            }
        };
        Ok(Trial { outcome, event: notes.event, run_time: began.elapsed() / notes.runs.max(1) })
    }
}

impl Scorer<'_> {
    fn measure(
        &self,
        script: &StoredTrace,
        bar: f64,
        deadline: Instant,
        notes: &mut Notes,
    ) -> Result<Outcome, Interrupted> {
        let mut replay = self.replayer.prepare(script, self.backend)?;
        notes.fixed_heap_bytes = replay.traits().fixed_heap.map(|bytes| bytes as u64);
        match self.goal {
            Goal::Fragmentation => {
                self.begin_run(&mut replay, deadline, notes);
                self.ratio(&replay, script, notes)
            }
            Goal::Latency => self.stall(&mut replay, bar, deadline, notes),
        }
    }

    fn begin_run(&self, replay: &mut Replay<'_>, deadline: Instant, notes: &mut Notes) {
        notes.runs += 1;
        replay.set_deadline(deadline.min(Instant::now() + self.schedule.longest_run()));
    }

    /// A call's time is its least in all runs, so a trace that falls below the bar needs no more.
    fn stall(
        &self,
        replay: &mut Replay<'_>,
        bar: f64,
        deadline: Instant,
        notes: &mut Notes,
    ) -> Result<Outcome, Interrupted> {
        let (mut runs, mut slowest_ns) = (LatencyRuns::default(), f64::INFINITY);
        while notes.runs < LATENCY_RUNS && slowest_ns >= bar {
            self.begin_run(replay, deadline, notes);
            replay.latency(&mut runs)?;
            // The first call starts the allocator up. Every trace has one, so it would guide nowhere.
            let slowest = runs.so_far().slowest.iter().find(|call| call.event > 1);
            notes.event = slowest.map(|call| call.event);
            slowest_ns = slowest.map_or(0.0, |call| call.ns as f64);
        }
        Ok(Outcome::Figure(slowest_ns))
    }

    fn ratio(
        &self,
        replay: &Replay<'_>,
        script: &StoredTrace,
        notes: &mut Notes,
    ) -> Result<Outcome, Interrupted> {
        let run = replay.memory()?;
        if run.peak_bytes > self.most_footprint {
            let over = run.timeline.iter().find(|at| at.footprint_bytes > self.most_footprint);
            notes.event = over.map(|moment| moment.event);
            return Ok(Outcome::TooLarge);
        }
        notes.event = Some(run.peak_event);
        Ok(Outcome::Figure(run.peak_bytes as f64 / script.measured().peak_touched_bytes as f64))
    }

    fn note_refusal(&mut self, failure: &Failure, steps: &[Step], fixed_heap_bytes: Option<u64>) {
        // A worker that was stopped at the cap has refused nothing.
        let event = failure.event.filter(|_| failure.detail.starts_with("returned null"));
        let upto = event.and_then(|event| steps.get(..event as usize)?.split_last());
        let Some((refused, before)) = upto else { return };
        let new = Refusals {
            candidates: self.refusals.map_or(0, |refusals| refusals.candidates) + 1,
            request_bytes: refused.op.change().map_or(0, |(_, size)| size),
            live_bytes: steps::live_bytes(before),
            fixed_heap_bytes,
        };
        let wanted = |refusals: &Refusals| refusals.live_bytes + refusals.request_bytes;
        let worst = self.refusals.filter(|old| wanted(old) <= wanted(&new)).unwrap_or(new);
        self.refusals = Some(Refusals { candidates: new.candidates, ..worst });
    }
}
