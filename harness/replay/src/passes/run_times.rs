//! The least time of each of a plan's runs, which have a few hundred calls at most. These tell the
//! machine's noise from the allocator's time. They also give a long trace's frames, and show which of its calls are worth timing one by one.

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
/// A run that takes this much longer than in another replay was interrupted by the machine.
const INTERRUPTION_NS: u64 = 500_000;

/// The time of all the timed calls, in the replays so far.
#[derive(Clone, Debug, Default)]
pub struct TotalTimes {
    /// Each replay's, less the interruptions that another replay has shown up.
    pub each_ns: Vec<u64>,
    /// With every run at its quickest. A slow spell of the machine hardly moves this.
    pub quiet_ns: u64,
    /// Whether there is only one replay, and a tenth of its time may be interruptions.
    pub is_in_doubt: bool,
    /// The slowest frame at its quickest, or the slowest run if there is only one frame.
    pub stall_ns: u64,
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
    pub(super) totals: TotalTimes,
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
    total_ns: u64,
    quiet_ns: u64,
    /// In runs that are long enough to hold an interruption.
    long_runs_ns: u64,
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
            total_ns: 0,
            quiet_ns: 0,
            long_runs_ns: 0,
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
        self.add_to_totals(ns, earlier_ns);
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

    fn add_to_totals(&mut self, ns: u64, earlier_ns: u64) {
        let least_ns = earlier_ns.min(ns);
        let interruption =
            |ns: u64| Some(ns - least_ns).filter(|&it| it > INTERRUPTION_NS).unwrap_or(0);
        self.total_ns = self.total_ns.saturating_add(ns - interruption(ns));
        self.quiet_ns = self.quiet_ns.saturating_add(least_ns);
        self.long_runs_ns =
            self.long_runs_ns.saturating_add(if ns > INTERRUPTION_NS { ns } else { 0 });
        // The first replay had none before it to show up its own.
        if let [first_ns] = &mut self.earlier.totals.each_ns[..] {
            *first_ns = first_ns.saturating_sub(interruption(earlier_ns));
        }
    }

    pub(super) fn finish(mut self) -> io::Result<RunTimes> {
        for (now, earlier) in self.frames.iter_mut().zip(&self.earlier.frames) {
            now.ns = now.ns.min(earlier.ns);
        }
        let stall_ns = match &self.frames[..] {
            [] | [_] => self.slowest.iter().map(|Reverse((ns, _))| *ns).max(),
            frames => frames.iter().map(|frame| frame.ns).max(),
        };
        let mut slow_runs = Vec::from_iter(self.slowest.into_iter().map(|Reverse((_, run))| run));
        slow_runs.sort_unstable();
        let earlier_stall_ns = self.earlier.least_stall_ns.unwrap_or(self.most_below_ns);
        let mut each_ns = self.earlier.totals.each_ns;
        let is_first = each_ns.is_empty();
        each_ns.push(self.total_ns);
        let is_in_doubt = is_first && self.long_runs_ns > self.total_ns / 10;
        Ok(RunTimes {
            totals: TotalTimes {
                each_ns,
                quiet_ns: self.quiet_ns,
                is_in_doubt,
                stall_ns: stall_ns.unwrap_or(0),
            },
            minima: Some(self.minima.finish()?),
            frames: self.frames,
            slow_runs,
            least_stall_ns: (!is_first).then(|| earlier_stall_ns.min(self.most_above_ns)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn totals(replays: &[[u64; 3]]) -> TotalTimes {
        let replay = |earlier, runs: &[u64; 3]| {
            let mut timer = RunTimer::after(earlier, 3).unwrap();
            runs.iter().for_each(|&ns| timer.add_run(ns, 0.0).unwrap());
            timer.finish().unwrap()
        };
        replays.iter().fold(RunTimes::default(), replay).totals
    }

    #[test]
    fn an_interruption_is_taken_out_and_a_stall_that_repeats_is_not() {
        let replays = [[4_000_000, 10, 9_000_000], [10, 7_000_000, 9_000_000], [20, 20, 9_000_100]];
        let TotalTimes { each_ns, quiet_ns, is_in_doubt, stall_ns } = totals(&replays);
        assert_eq!(each_ns, [9_000_020, 9_000_020, 9_000_140]);
        assert_eq!((quiet_ns, is_in_doubt, stall_ns), (9_000_020, false, 9_000_000));
        assert!(totals(&replays[..1]).is_in_doubt && !totals(&[[10; 3]]).is_in_doubt);
    }
}
