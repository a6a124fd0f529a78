//! The time of each call, with the machine's noise removed.
//!
//! A replay repeats, and noise does not. So a call's time is its least over several runs, and so is
//! a frame's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;

use hdrhistogram::Histogram;

use super::minima::Minima;
use super::noise;
use crate::os::room;
use crate::plan::{Planned, Window};
use crate::protocol::{Call, Reading, Task};
use crate::replayer::Observer;
use crate::selection::Part;
use crate::{Error, Interrupted, Replay, Script};

const SLOWEST_KEPT: usize = 10;
/// How many calls share one estimate of the timer's cost.
pub(super) const STRETCH: usize = 256;
/// A call's minima take about three, and stored plans may take a quarter of the disk.
const DISK_BYTES_PER_CALL: u64 = 4;

/// The runs so far of one back end.
#[derive(Default)]
pub struct LatencyRuns {
    minima: Option<File>,
    latency: Latency,
}

/// The latency pass's figures. A call's time includes the timer's, and a frame's does not.
#[derive(Clone, Debug, Default)]
pub struct Latency {
    /// What the timer reads around nothing.
    pub timer_ns: u64,
    /// All calls. Marks are left out, except from the maximum.
    pub calls: Percentiles,
    /// The same, with each new block's first touch added to its call.
    pub calls_touched: Percentiles,
    /// Each kind of call that the trace has.
    pub by_call: Vec<(Call, Percentiles)>,
    /// The slowest calls, slowest first.
    pub slowest: Vec<SlowCall>,
    /// Each timed frame, in order.
    pub frames: Vec<FrameCost>,
    /// Each run by itself, with its noise left in.
    pub raw: Vec<Percentiles>,
    /// After each run, the slowest of as many empty calls as would take its calls' time.
    pub empty_call_max_ns: Vec<u64>,
}

/// The time that one frame spent in the allocator, summed over threads.
#[derive(Clone, Copy, Debug)]
pub struct FrameCost {
    /// The frame's number in the trace.
    pub frame: u64,
    /// In the calls alone.
    pub calls_ns: u64,
    /// In the calls, and in the first touches of their blocks.
    pub touched_ns: u64,
}

/// Points of a distribution, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Percentiles {
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub p9999: u64,
    pub max: u64,
}

/// One of the slowest calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowCall {
    /// Its time.
    pub ns: u64,
    /// Its number in the trace, from 1.
    pub event: u64,
    /// The count of frame marks before it.
    pub frame: u64,
    /// What it was.
    pub call: Call,
    /// The size of its block, unless it is a mark.
    pub size: Option<u64>,
    /// The time of the first touch after it.
    pub touch_ns: u64,
}

impl LatencyRuns {
    /// Fails unless the temporary folder has room for the runs of this many back ends.
    pub fn check_room(script: &Script, backends: usize) -> Result<(), Error> {
        // A run writes its file while it reads the one before.
        let files = backends as u64 + 1;
        let needed = script.measured.calls.saturating_mul(DISK_BYTES_PER_CALL * files);
        let free = room::available_disk(&tempfile::tempfile().map_err(Error::scratch)?);
        match free.filter(|&free| free < needed) {
            Some(free) => Err(Error::scratch(format!(
                "the latency pass needs {} MiB, and {} MiB is free",
                needed.div_ceil(1 << 20),
                free >> 20
            ))),
            None => Ok(()),
        }
    }

    /// The figures over the runs so far. No call's time can rise with more.
    pub fn so_far(&self) -> &Latency {
        &self.latency
    }

    /// The figures over all the runs.
    pub fn finish(self) -> Latency {
        self.latency
    }
}

impl Replay<'_> {
    /// Adds a run.
    pub fn latency(&self, runs: &mut LatencyRuns) -> Result<(), Interrupted> {
        let mut run = LatencyRun::new(Minima::after(runs.minima.take()).map_err(Error::scratch)?);
        self.run(Task::Latency, &mut run)?;
        // What follows the last mark is a frame too, but a trace with no mark has none.
        if self.script.summary.frames > 0 {
            run.end_frame();
        }
        let threads = self.script.summary.peak_live_threads.clamp(1, self.replayer.cores as u64);
        runs.latency.empty_call_max_ns.push(noise::slowest_empty_call(run.exposure_ns, threads));
        *runs = run.finish(std::mem::take(&mut runs.latency)).map_err(Error::scratch)?;
        Ok(())
    }
}

struct LatencyRun {
    minima: Minima,
    /// The cost of the timer in the current stretch.
    timer_ns: f64,
    timers: Distribution,
    raw: Distribution,
    exposure_ns: u64,
    calls: Distribution,
    calls_touched: Distribution,
    by_call: [Distribution; Call::ALL.len()],
    slowest: BinaryHeap<Reverse<SlowCall>>,
    frames: Vec<FrameCost>,
    /// The count of frame marks so far, timed or not.
    marks: u64,
    /// The frame under way, once it has a call. Noise makes a term negative at times.
    frame: Option<[f64; 2]>,
}

impl Observer for LatencyRun {
    fn window(&mut self, window: &Window, readings: &[Reading]) -> Result<ControlFlow<()>, Error> {
        if window.part != Part::Timed {
            let marks = window.ops().filter(|planned| planned.op.call == Some(Call::Frame));
            self.marks += marks.count() as u64;
            return Ok(ControlFlow::Continue(()));
        }
        let ops: Vec<_> = window.ops().collect();
        for (ops, readings) in ops.chunks(STRETCH).zip(readings.chunks(STRETCH)) {
            let calls = ops.iter().zip(readings);
            let calls =
                calls.filter_map(|(planned, reading)| Some((planned, planned.op.call?, *reading)));
            self.timer_ns = timer_cost(calls.clone().map(|(.., [_, _, empty])| empty));
            for (planned, call, reading) in calls {
                self.record(planned, call, reading).map_err(Error::scratch)?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// The mean of some empty timers, without those that were interrupted. The clock may step too
/// coarsely for a median.
pub(super) fn timer_cost(empties: impl Iterator<Item = u64> + Clone) -> f64 {
    let interrupted = empties.clone().min().unwrap_or(0).saturating_mul(2).saturating_add(100);
    let sound = empties.filter(|&ns| ns < interrupted);
    let (sum, count) = sound.fold((0.0, 0.0), |(sum, count), ns| (sum + ns as f64, count + 1.0));
    sum / f64::max(count, 1.0)
}

impl LatencyRun {
    fn new(minima: Minima) -> Self {
        Self {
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

    fn record(
        &mut self,
        planned: &Planned,
        call: Call,
        [raw_ns, raw_touch, empty]: Reading,
    ) -> io::Result<()> {
        let ns = self.minima.next(raw_ns)?;
        let touch_ns = match call.makes_block() {
            true => self.minima.next((raw_touch as f64 - self.timer_ns) as u64)?,
            false => 0,
        };
        self.timers.record(call, self.minima.next(empty)?);
        self.raw.record(call, raw_ns);
        self.exposure_ns = self.exposure_ns.saturating_add(raw_ns);
        self.calls.record(call, ns);
        self.calls_touched.record(call, ns.saturating_add(touch_ns));
        self.by_call[call as usize].record(Call::Alloc, ns);
        if self.slowest.len() < SLOWEST_KEPT || self.slowest.peek().is_some_and(|s| ns > s.0.ns) {
            let (event, frame) = (planned.event, self.marks);
            let size = (!call.is_mark()).then_some(planned.op.size);
            self.slowest.push(Reverse(SlowCall { ns, event, frame, call, size, touch_ns }));
            if self.slowest.len() > SLOWEST_KEPT {
                self.slowest.pop();
            }
        }
        self.add_to_frame(call, raw_ns, raw_touch);
        Ok(())
    }

    /// Sums raw times, so that a cost counts even if it moves from call to call within its frame.
    fn add_to_frame(&mut self, call: Call, raw_ns: u64, raw_touch: u64) {
        let net = |raw: u64| raw as f64 - self.timer_ns;
        let touch = if call.makes_block() { net(raw_touch) } else { 0.0 };
        let [calls, touched] = self.frame.get_or_insert_default();
        *calls += net(raw_ns);
        *touched += net(raw_ns) + touch;
        if call == Call::Frame {
            self.end_frame();
        }
    }

    fn end_frame(&mut self) {
        if let Some([calls_ns, touched_ns]) = self.frame.take().map(|it| it.map(|ns| ns as u64)) {
            self.frames.push(FrameCost { frame: self.marks, calls_ns, touched_ns });
        }
        self.marks += 1;
    }

    fn finish(mut self, earlier: Latency) -> io::Result<LatencyRuns> {
        for (now, earlier) in self.frames.iter_mut().zip(&earlier.frames) {
            now.calls_ns = now.calls_ns.min(earlier.calls_ns);
            now.touched_ns = now.touched_ns.min(earlier.touched_ns);
        }
        let by_call = Call::ALL.into_iter().zip(&self.by_call);
        let latency = Latency {
            timer_ns: self.timers.percentiles().p50,
            calls: self.calls.percentiles(),
            calls_touched: self.calls_touched.percentiles(),
            by_call: by_call
                .filter(|(_, times)| !times.histogram.is_empty())
                .map(|(call, times)| (call, times.percentiles()))
                .collect(),
            slowest: self.slowest.into_sorted_vec().into_iter().map(|slow| slow.0).collect(),
            frames: self.frames,
            empty_call_max_ns: earlier.empty_call_max_ns,
            raw: [earlier.raw, vec![self.raw.percentiles()]].concat(),
        };
        Ok(LatencyRuns { minima: Some(self.minima.finish()?), latency })
    }
}

struct Distribution {
    histogram: Histogram<u64>,
    max: u64,
}

impl Distribution {
    fn new() -> Self {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let histogram = Histogram::new_with_max(HOUR_NS, 3).expect("the bounds are constants");
        Self { histogram, max: 0 }
    }

    /// Marks are nothing to most back ends, and would thin out their percentiles.
    #[inline]
    fn record(&mut self, call: Call, ns: u64) {
        self.max = self.max.max(ns);
        if !call.is_mark() {
            self.histogram.saturating_record(ns);
        }
    }

    fn percentiles(&self) -> Percentiles {
        let [p50, p99, p999, p9999] = [0.5, 0.99, 0.999, 0.9999]
            .map(|quantile| self.histogram.value_at_quantile(quantile).min(self.max));
        Percentiles { p50, p99, p999, p9999, max: self.max }
    }
}

#[cfg(test)]
mod tests {
    use unheap_trace::Trace;

    use super::{LatencyRuns, Script};

    #[test]
    fn runs_that_would_fill_the_disk_are_refused() {
        let script = Script::new(&mut Trace::workload("churn:frames=2").unwrap()).unwrap();
        assert!(LatencyRuns::check_room(&script, 4).is_ok());
        let refusal = LatencyRuns::check_room(&script, 1 << 50).unwrap_err().to_string();
        assert!(refusal.contains("the latency pass needs") && refusal.contains("TMPDIR"));
    }
}
