//! The time of each call, with the machine's noise removed.
//!
//! A replay repeats, and noise does not. So a call's time is its least over several runs, and so is
//! a frame's. In a long trace only some runs of calls are timed one by one.

mod observer;
mod sampling;

use std::fs::File;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::distribution::Percentiles;
use super::minima::Minima;
use super::noise;
use super::run_times::{FrameCost, FrameTime, RunTimer, RunTimes, TotalTimes};
use super::time::TimeRun;
use crate::os::available;
use crate::protocol::{Call, Task};
use crate::{Error, Interrupted, Replay, StoredTrace};
use observer::LatencyObserver;
use sampling::RunSample;

/// A call's minima take about 3 bytes, and stored plans may take a quarter of the disk.
const DISK_BYTES_PER_CALL: u64 = 4;
/// Replays with touches that a long trace needs, before noise no longer picks its slow runs.
const LEAST_TOUCHED_REPLAYS: usize = 2;
/// A stall that moves is worth more runs if every replay has had one of this length.
const NOTABLE_STALL_NS: u64 = 1_000_000;

/// The runs so far of one back end.
#[derive(Default)]
pub struct LatencyRuns {
    minima: Option<File>,
    latency: Latency,
    took: Duration,
    /// Of the time pass.
    bare: RunTimes,
    touched: RunTimes,
    /// As the first run found them. All runs must time the same calls.
    slow_runs: Option<Vec<u64>>,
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
    /// After a run, the slowest of as many empty calls as would take its calls' time.
    pub empty_call_max_ns: Vec<u64>,
}

/// One of the slowest calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlowCall {
    /// Its time.
    pub ns: u64,
    /// Its number in the trace, from 1.
    pub event: u64,
    /// The count of frame marks before it, if the trace has any.
    pub frame: Option<u64>,
    /// What it was.
    pub call: Call,
    /// The size of its block, unless it is a mark.
    pub size: Option<u64>,
    /// The time of the first touch after it.
    pub touch_ns: u64,
}

impl LatencyRuns {
    /// Fails unless the temporary folder has room for the runs of this many back ends.
    pub fn check_room(stored: &StoredTrace, backends: usize) -> Result<(), Error> {
        // A run writes its file while it reads the one before.
        let files = backends as u64 + 1;
        let needed = stored.measured.calls.saturating_mul(DISK_BYTES_PER_CALL * files);
        let free = available::available_disk(&tempfile::tempfile().map_err(Error::scratch)?);
        let Some(free) = free.filter(|&free| free < needed) else { return Ok(()) };
        let (needed, free) = (needed.div_ceil(1 << 20), free >> 20);
        Err(Error::scratch(format!("the latency pass needs {needed} MiB, and {free} MiB is free")))
    }

    /// The figures over the runs so far. No call's time can rise with more.
    pub fn so_far(&self) -> &Latency {
        &self.latency
    }

    /// What the runs of the time pass have shown, with touches or without.
    pub fn totals(&self, touch: bool) -> &TotalTimes {
        if touch { &self.touched.totals } else { &self.bare.totals }
    }

    /// Whether each replay of a long trace has had a long stall, each at another place.
    pub fn may_have_moving_stall(&self) -> bool {
        let raw = self.latency.raw.iter().map(|run| run.max);
        let least_ns = raw.chain(self.touched.least_stall_ns).min().unwrap_or(0);
        least_ns >= NOTABLE_STALL_NS.max(2 * self.latency.calls.max)
    }

    /// What the last run took.
    pub fn took(&self) -> Duration {
        self.took
    }

    /// The figures over all the runs.
    pub fn finish(self) -> Latency {
        self.latency
    }
}

impl Replay<'_> {
    /// One run of the time pass. It spares the latency pass of a long trace a run of its own.
    pub fn time_run_for(
        &self,
        touch: bool,
        runs: &mut LatencyRuns,
    ) -> Result<TimeRun, Interrupted> {
        let times = if touch { &mut runs.touched } else { &mut runs.bare };
        let mut timer = RunTimer::after(std::mem::take(times), self.stored.measured.calls)
            .map_err(Error::scratch)?;
        let run = self.time_run(touch, Some(&mut timer))?;
        *times = timer.finish().map_err(Error::scratch)?;
        if self.samples_latency() && self.stored.has_frames() {
            runs.latency.frames = frames_of(&runs.bare.frames, &runs.touched.frames);
        }
        Ok(run)
    }

    /// Adds a run.
    pub fn latency(&self, runs: &mut LatencyRuns) -> Result<(), Interrupted> {
        let is_sampled = self.samples_latency();
        let sample = is_sampled.then(|| self.sample(runs)).transpose()?;
        let minima = Minima::after(runs.minima.take()).map_err(Error::scratch)?;
        let mut observer = LatencyObserver::new(self, sample, minima);
        let is_paced = self.replayer.settings.pace;
        runs.took = self.run(Task::Latency, self.batched(), is_paced, &mut observer)?.took;
        let exposure_ns = observer.exposure_ns;
        runs.minima = Some(observer.finish(&mut runs.latency).map_err(Error::scratch)?);
        if !is_sampled || runs.may_have_moving_stall() {
            let threads =
                self.stored.summary.peak_live_threads.clamp(1, self.replayer.cores as u64);
            runs.latency.empty_call_max_ns.push(noise::slowest_empty_call(exposure_ns, threads));
        }
        Ok(())
    }

    /// Whether only some calls are timed one by one.
    pub fn samples_latency(&self) -> bool {
        self.stored.is_long() && !self.replayer.settings.pace
    }

    fn sample(&self, runs: &mut LatencyRuns) -> Result<RunSample, Interrupted> {
        while runs.touched.totals.each_ns.len() < LEAST_TOUCHED_REPLAYS {
            self.time_run_for(true, runs)?;
        }
        if runs.bare.totals.each_ns.is_empty() {
            self.time_run_for(false, runs)?;
        }
        let slow_runs = runs.slow_runs.get_or_insert_with(|| runs.touched.slow_runs.clone());
        let sample = RunSample::new(slow_runs.clone(), &runs.touched, self.stored.measured.calls);
        Ok(sample.map_err(Error::scratch)?)
    }
}

fn frames_of(bare: &[FrameTime], touched: &[FrameTime]) -> Vec<FrameCost> {
    let cost = |(bare, touched): (&FrameTime, &FrameTime)| FrameCost {
        frame: touched.frame,
        calls_ns: bare.ns.min(touched.ns),
        touched_ns: touched.ns,
        uncontended_calls: touched.mixed_calls,
    };
    bare.iter().zip(touched).map(cost).collect()
}

#[cfg(test)]
mod tests {
    use unheap_trace::Trace;

    use super::{LatencyRuns, StoredTrace};

    #[test]
    fn runs_that_would_fill_the_disk_are_refused() {
        let stored = StoredTrace::new(&mut Trace::workload("churn:frames=2").unwrap()).unwrap();
        assert!(LatencyRuns::check_room(&stored, 4).is_ok());
        let refusal = LatencyRuns::check_room(&stored, 1 << 50).unwrap_err().to_string();
        assert!(refusal.contains("the latency pass needs") && refusal.contains("TMPDIR"));
    }
}
