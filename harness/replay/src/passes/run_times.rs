//! The least time of each of a plan's runs, which have a few hundred calls at most. These give a long
//! trace's frames, and show which of its calls are worth timing one by one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;

use super::minima::Minima;
use crate::plan::Window;
use crate::protocol::{Call, Work};
use crate::replay_worker::ReplayWorker;
use crate::selection::Part;

/// So many of the slowest runs are picked, or else one for each so many calls.
const LEAST_SLOW_RUNS: u64 = 512;
const CALLS_PER_SLOW_RUN: u64 = 32_768;

/// The time that one frame spent in the allocator, summed over threads.
#[derive(Clone, Copy, Debug)]
pub struct FrameCost {
    /// The frame's number in the trace.
    pub frame: u64,
    /// In the calls alone.
    pub calls_ns: u64,
    /// In the calls, and in the first touches of their blocks.
    pub touched_ns: u64,
    /// Its calls that threads made at once, and that were timed with the threads taking turns.
    pub uncontended_calls: f64,
}

#[derive(Clone, Copy)]
pub(super) struct FrameTime {
    pub(super) frame: u64,
    pub(super) ns: u64,
    pub(super) mixed_calls: f64,
}

/// What the replays so far have shown.
#[derive(Default)]
pub(super) struct RunTimes {
    pub(super) replays: usize,
    pub(super) minima: Option<File>,
    pub(super) frames: Vec<FrameTime>,
    /// The places of the slowest among the timed runs, in order.
    pub(super) slow_runs: Vec<u64>,
    /// For each replay, at least this much noise or stall has been seen in one run of it.
    pub(super) least_stall_ns: Option<u64>,
}

/// Takes one more replay.
pub(super) struct RunTimer {
    earlier: RunTimes,
    minima: Minima,
    slowest: BinaryHeap<Reverse<(u64, u64)>>,
    most_slow_runs: usize,
    runs: u64,
    /// How far a run was above its earlier minimum, and below it.
    most_above_ns: u64,
    most_below_ns: u64,
    marks: u64,
    frames: Vec<FrameTime>,
}

impl RunTimer {
    pub(super) fn after(mut earlier: RunTimes, calls: u64) -> io::Result<Self> {
        Ok(Self {
            minima: Minima::after(earlier.minima.take())?,
            earlier,
            slowest: BinaryHeap::new(),
            most_slow_runs: LEAST_SLOW_RUNS.max(calls / CALLS_PER_SLOW_RUN) as usize,
            runs: 0,
            most_above_ns: 0,
            most_below_ns: 0,
            marks: 0,
            frames: Vec::new(),
        })
    }

    pub(super) fn add(&mut self, window: &Window, worker: &ReplayWorker) -> io::Result<()> {
        let mixed_share =
            f64::from(window.header.concurrency.calls) / window.ops().len().max(1) as f64;
        for (run, ns) in window.runs.iter().zip(worker.run_ns()) {
            let Work::Ops { end, .. } = run.work else { continue };
            if window.header.part == Part::Timed {
                self.add_run(ns, mixed_share * run.ops().len() as f64)?;
            }
            let last = window.op(u64::from(end) - 1).and_then(|planned| planned.op.call);
            self.marks += u64::from(last == Some(Call::Frame));
        }
        Ok(())
    }

    fn add_run(&mut self, ns: u64, mixed_calls: f64) -> io::Result<()> {
        let earlier_ns = self.minima.next_after(ns)?;
        let least_ns = earlier_ns.min(ns);
        self.most_above_ns = self.most_above_ns.max(ns - least_ns);
        self.most_below_ns = self.most_below_ns.max(earlier_ns - least_ns);
        if self.slowest.len() < self.most_slow_runs {
            self.slowest.push(Reverse((least_ns, self.runs)));
        } else if let Some(mut quickest) = self.slowest.peek_mut().filter(|it| it.0.0 < least_ns) {
            *quickest = Reverse((least_ns, self.runs));
        }
        self.runs += 1;
        match self.frames.last_mut().filter(|frame| frame.frame == self.marks) {
            Some(frame) => {
                frame.ns = frame.ns.saturating_add(ns);
                frame.mixed_calls += mixed_calls;
            }
            None => self.frames.push(FrameTime { frame: self.marks, ns, mixed_calls }),
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<RunTimes> {
        for (now, earlier) in self.frames.iter_mut().zip(&self.earlier.frames) {
            now.ns = now.ns.min(earlier.ns);
        }
        let mut slow_runs = Vec::from_iter(self.slowest.into_iter().map(|Reverse((_, run))| run));
        slow_runs.sort_unstable();
        let earlier_stall_ns = self.earlier.least_stall_ns.unwrap_or(self.most_below_ns);
        Ok(RunTimes {
            replays: self.earlier.replays + 1,
            minima: Some(self.minima.finish()?),
            frames: self.frames,
            slow_runs,
            least_stall_ns: (self.earlier.replays > 0)
                .then(|| earlier_stall_ns.min(self.most_above_ns)),
        })
    }
}
