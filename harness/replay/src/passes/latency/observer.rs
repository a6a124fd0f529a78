//! Folds the readings of one replay into the latency pass's figures.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;

use super::sampling::{RunSample, RunWeight};
use super::{Latency, SlowCall};
use crate::passes::distribution::{Distribution, timed_calls, timer_costs};
use crate::passes::minima::Minima;
use crate::passes::run_times::FrameCost;
use crate::plan::{PlannedOp, Window};
use crate::protocol::{Call, TimeReading};
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::selection::Part;
use crate::{Error, Replay};

const SLOWEST_KEPT: usize = 10;

pub(super) struct LatencyObserver<'a> {
    replay: &'a Replay<'a>,
    /// `None` if every call is timed.
    sample: Option<RunSample>,
    /// For each run of calls in the window under way.
    weights: Vec<RunWeight>,
    minima: Minima,
    /// The cost of the timer in the current run.
    timer_ns: f64,
    timers: Distribution,
    raw: Distribution,
    /// The time in which noise could have struck.
    pub(super) exposure_ns: u64,
    calls: Distribution,
    calls_touched: Distribution,
    by_call: [Distribution; Call::ALL.len()],
    slowest: BinaryHeap<Reverse<SlowCall>>,
    frames: Vec<FrameCost>,
    /// The count of frame marks so far, timed or not.
    marks: u64,
    /// The frame under way, once it has a call. Noise makes a term negative at times.
    frame: Option<FrameSums>,
}

#[derive(Default)]
struct FrameSums {
    calls_ns: f64,
    touched_ns: f64,
}

impl Observer for LatencyObserver<'_> {
    fn replan(&mut self, window: &Window) -> Result<Option<Window>, Error> {
        if window.header.part != Part::Timed {
            return Ok(None);
        }
        let at_once = if self.sample.is_none() { self.replay.concurrently(window) } else { None };
        let mut window = at_once.unwrap_or_else(|| window.clone());
        self.weights.clear();
        for run in window.runs.iter_mut().filter(|run| !run.ops().is_empty()) {
            let weight = self.sample.as_mut().map_or(Ok(RunWeight::UNSAMPLED), RunSample::next)?;
            run.is_probed = weight.weight > 0;
            self.weights.push(weight);
        }
        Ok(Some(window))
    }

    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        if window.header.part == Part::Shutdown {
            return Ok(ControlFlow::Break(()));
        }
        let timer_cost = timer_costs(window, worker.readings());
        let runs = window.runs.iter().zip(worker.run_ns());
        for (index, (run, ns)) in runs.filter(|(run, _)| !run.ops().is_empty()).enumerate() {
            if run.is_probed {
                self.timer_ns = timer_cost(run);
                let weight = self.weights[index];
                for (planned, call, raw) in timed_calls(window, run, worker.readings()) {
                    self.add_call(&planned, call, raw, weight).map_err(Error::scratch)?;
                }
                continue;
            }
            if window.header.part == Part::Timed {
                self.raw.record(ns.saturating_sub(self.weights[index].least_ns), 0);
                self.exposure_ns = self.exposure_ns.saturating_add(ns);
            }
            let last = window.op(run.ops().end as u64 - 1).and_then(|planned| planned.op.call);
            self.marks += u64::from(last == Some(Call::Frame));
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl<'a> LatencyObserver<'a> {
    pub(super) fn new(replay: &'a Replay<'a>, sample: Option<RunSample>, minima: Minima) -> Self {
        Self {
            replay,
            sample,
            weights: Vec::new(),
            minima,
            timer_ns: 0.0,
            timers: Distribution::new(),
            raw: Distribution::new(),
            exposure_ns: 0,
            calls: Distribution::new(),
            calls_touched: Distribution::new(),
            by_call: Call::ALL.map(|_| Distribution::new()),
            slowest: BinaryHeap::new(),
            frames: Vec::new(),
            marks: 0,
            frame: None,
        }
    }

    fn add_call(
        &mut self,
        planned: &PlannedOp,
        call: Call,
        raw: TimeReading,
        RunWeight { weight, least_ns }: RunWeight,
    ) -> io::Result<()> {
        let ns =
            self.minima.next(raw.call_ns.min(least_ns.saturating_add(self.timer_ns as u64)))?;
        let touch_ns = match call.writes() {
            true => self.minima.next(least_ns.min((raw.touch_ns as f64 - self.timer_ns) as u64))?,
            false => 0,
        };
        // Marks are nothing to most back ends, and would thin out their percentiles.
        let counted = if call.is_counted() { weight } else { 0 };
        self.timers.record(self.minima.next(raw.empty_ns)?, counted);
        self.raw.record(raw.call_ns, counted);
        self.exposure_ns = self.exposure_ns.saturating_add(raw.call_ns);
        self.calls.record(ns, counted);
        self.calls_touched.record(ns.saturating_add(touch_ns), counted);
        if let Some(times) = self.by_call.get_mut(call as usize) {
            times.record(ns, weight);
            let is_full = self.slowest.len() == SLOWEST_KEPT;
            if !is_full || self.slowest.peek().is_some_and(|quickest| ns > quickest.0.ns) {
                let event = planned.event;
                let frame = self.replay.stored.has_frames().then_some(self.marks);
                let size = call.is_counted().then_some(planned.op.size);
                self.slowest.push(Reverse(SlowCall { ns, event, frame, call, size, touch_ns }));
            }
            if self.slowest.len() > SLOWEST_KEPT {
                self.slowest.pop();
            }
        }
        self.add_to_frame(call, raw);
        Ok(())
    }

    /// Sums raw times, so that a cost counts even if it moves from call to call within its frame.
    fn add_to_frame(&mut self, call: Call, raw: TimeReading) {
        let net = |raw: u64| raw as f64 - self.timer_ns;
        let touch = if call.writes() { net(raw.touch_ns) } else { 0.0 };
        let sums = self.frame.get_or_insert_default();
        sums.calls_ns += net(raw.call_ns);
        sums.touched_ns += net(raw.call_ns) + touch;
        if call == Call::Frame {
            self.end_frame();
        }
    }

    fn end_frame(&mut self) {
        if let Some(sums) = self.frame.take() {
            self.frames.push(FrameCost {
                frame: self.marks,
                calls_ns: sums.calls_ns as u64,
                touched_ns: sums.touched_ns as u64,
                uncontended_calls: 0.0,
            });
        }
        self.marks += 1;
    }

    /// Brings the figures up to date, and returns the minima.
    pub(super) fn finish(mut self, latency: &mut Latency) -> io::Result<File> {
        // What follows the last mark is a frame too, but a trace with no mark has none.
        if self.replay.stored.has_frames() && self.sample.is_none() {
            self.end_frame();
            for (now, earlier) in self.frames.iter_mut().zip(&latency.frames) {
                now.calls_ns = now.calls_ns.min(earlier.calls_ns);
                now.touched_ns = now.touched_ns.min(earlier.touched_ns);
            }
            latency.frames = self.frames;
        }
        let by_call =
            Call::ALL.into_iter().zip(&self.by_call).filter(|(_, times)| !times.is_empty());
        latency.timer_ns = self.timers.percentiles().p50;
        latency.calls = self.calls.percentiles();
        latency.calls_touched = self.calls_touched.percentiles();
        latency.by_call = by_call.map(|(call, times)| (call, times.percentiles())).collect();
        latency.slowest = self.slowest.into_sorted_vec().into_iter().map(|slow| slow.0).collect();
        latency.raw.push(self.raw.percentiles());
        self.minima.finish()
    }
}
