//! One long-lived worker, which takes calls for as long as they come.

use std::ops::{ControlFlow, RangeInclusive};

use hdrhistogram::Histogram;
use unheap_backends::{HeapSize, Spec, Traits};
use unheap_trace::Action;

use crate::os::procfs;
use crate::plan::{CELLS, Order, Planner, Window, slack_for};
use crate::protocol::{Call, MAX_LANES, ReplayJob, Task, Work};
use crate::replay_worker::ReplayWorker;
use crate::{Error, Interrupted, Replayer};

/// A back end that keeps real time sleeps through the game's in steps of about this length, but
/// through no more of one gap than any allocator waits to purge.
const SLEEPS_MS: RangeInclusive<u32> = 8..=15_000;
/// Its windows end after this much sleep, so that a soak can end on time.
const WINDOW_SLEEP_MS: u64 = 100;

/// What a thread of a soak does.
#[derive(Clone, Copy, Debug)]
pub enum SoakStep {
    /// The next event of a valid trace, whose threads and slots the caller numbers.
    Act(Action),
    /// So many milliseconds of the game's time pass.
    Elapse(u32),
    /// The block in the slot with this index stays allocated for good, and the slot is vacant.
    Forget(usize),
}

/// What was seen since the last reading.
#[derive(Clone, Copy, Debug, Default)]
pub struct SoakReading {
    /// The calls that were made.
    pub calls: u64,
    /// The mean of the footprint's samples, of which there is one for every window of calls.
    pub mean_footprint_bytes: u64,
    /// The mean of the touched bytes that were live at those moments.
    pub mean_touched_bytes: u64,
    /// The time of a call, with the timer's and with any noise.
    pub p99_ns: u64,
    /// As `p99_ns`.
    pub p999_ns: u64,
}

/// A worker that touches its blocks, checks them cheaply, and times every call.
pub struct SoakWorker {
    planner: Planner,
    traits: Traits,
    observer: SoakObserver,
    played_ms: u64,
    /// The time up to which it has slept, and up to which its windows have been replayed.
    slept_ms: u64,
    flushed_ms: u64,
}

struct SoakObserver {
    worker: ReplayWorker,
    /// Whether the back end has a thread of its own, which no recorded clock can hurry.
    keeps_real_time: bool,
    baseline_bytes: u64,
    touched_bytes: u64,
    peak_bytes: u64,
    /// Whether the kernel's mark is free of any forced out-of-memory run.
    is_high_water_valid: bool,
    times: Histogram<u64>,
    sums: SampleSums,
}

#[derive(Default)]
struct SampleSums {
    count: u64,
    footprint_bytes: u64,
    touched_bytes: u64,
}

impl Replayer {
    /// Starts a worker for up to `threads` at once, which overlap as `peak_live_bytes` allows.
    pub fn start_soak(
        &self,
        spec: &Spec,
        heap: HeapSize,
        threads: usize,
        peak_live_bytes: u64,
    ) -> Result<SoakWorker, Interrupted> {
        let lanes = (threads + 1).min(MAX_LANES);
        let job = ReplayJob { cells: CELLS, lanes, ..self.idle_job(Task::Soak) };
        let worker = ReplayWorker::start(spec, heap, job, None, &self.settings)?;
        let traits = worker.traits()?;
        let order = match traits.thread_safe {
            true => Order::Overlapping { slack: slack_for(peak_live_bytes), cores: self.cores },
            false => Order::OneThread,
        };
        let observer = SoakObserver {
            keeps_real_time: worker.has_background_thread(),
            worker,
            baseline_bytes: self.baseline.resident_bytes,
            touched_bytes: 0,
            peak_bytes: 0,
            is_high_water_valid: true,
            times: Histogram::new_with_max(u32::MAX.into(), 2).expect("the bounds are constants"),
            sums: SampleSums::default(),
        };
        let planner = Planner::new(order);
        Ok(SoakWorker { planner, traits, observer, played_ms: 0, slept_ms: 0, flushed_ms: 0 })
    }
}

impl SoakWorker {
    /// What the back end said of itself.
    pub fn traits(&self) -> &Traits {
        &self.traits
    }

    /// The highest footprint so far, outside forced out-of-memory runs.
    pub fn peak_bytes(&self) -> u64 {
        self.observer.peak_bytes
    }

    /// Runs the back end out of memory, and gives it all back. It must follow a reading.
    pub fn force_oom(&mut self) -> Result<(), Interrupted> {
        self.planner.control_op(Work::ForcedOom);
        let worker = &mut self.observer.worker;
        worker.replay_planned(&mut self.planner)?;
        self.observer.is_high_water_valid = procfs::reset_high_water(worker.pid()).is_ok();
        Ok(())
    }

    /// Adds a step, which is taken once enough have come.
    pub fn push(&mut self, thread: usize, step: SoakStep) -> Result<(), Interrupted> {
        match step {
            SoakStep::Forget(slot) => self.planner.forget(slot),
            SoakStep::Elapse(ms) => self.elapse(ms),
            SoakStep::Act(action) => self.planner.add(thread, action),
        }
        let has_slept =
            self.observer.keeps_real_time && self.slept_ms >= self.flushed_ms + WINDOW_SLEEP_MS;
        if self.planner.is_full() || has_slept { self.flush() } else { Ok(()) }
    }

    /// Whether it keeps to the recorded speed.
    pub fn is_paced(&self) -> bool {
        self.observer.keeps_real_time
    }

    fn elapse(&mut self, ms: u32) {
        self.played_ms += u64::from(ms);
        let owed_ms = self.played_ms - self.slept_ms;
        if !self.observer.keeps_real_time {
            self.planner.set_time(self.played_ms);
        } else if owed_ms >= u64::from(*SLEEPS_MS.start()) {
            let ms = owed_ms.min(u64::from(*SLEEPS_MS.end())) as u32;
            self.planner.control_op(Work::Sleep { ms });
        } else {
            return;
        }
        self.slept_ms = self.played_ms;
    }

    /// Has every step taken, and starts a new reading.
    pub fn take_reading(&mut self) -> Result<SoakReading, Interrupted> {
        self.planner.control_op(Work::Finish);
        self.flush()?;
        let sums = std::mem::take(&mut self.observer.sums);
        let times = &mut self.observer.times;
        let reading = SoakReading {
            calls: times.len(),
            mean_footprint_bytes: sums.footprint_bytes / sums.count,
            mean_touched_bytes: sums.touched_bytes / sums.count,
            p99_ns: times.value_at_quantile(0.99),
            p999_ns: times.value_at_quantile(0.999),
        };
        times.reset();
        Ok(reading)
    }

    fn flush(&mut self) -> Result<(), Interrupted> {
        self.flushed_ms = self.slept_ms;
        let mut replay = |window: &Window| self.observer.replay(window).map(ControlFlow::Continue);
        self.planner.hand_over(&mut replay).map(drop)
    }
}

impl SoakObserver {
    fn replay(&mut self, window: &Window) -> Result<(), Interrupted> {
        self.worker.replay(window)?;
        self.keeps_real_time = self.keeps_real_time || self.worker.has_background_thread();
        for (planned, reading) in window.ops().zip(self.worker.readings()) {
            planned.count_touched(&mut self.touched_bytes);
            if planned.op.call.is_some_and(Call::is_counted) {
                self.times.saturating_record(reading.time().call_ns);
            }
        }
        let memory = self.worker.supervisor.child.memory().map_err(Error::Worker)?;
        let footprint = memory.anonymous.saturating_sub(self.baseline_bytes);
        // A spike can come and go within a window.
        let high_water =
            procfs::high_water_of(self.worker.pid()).filter(|_| self.is_high_water_valid);
        let high_water = high_water.unwrap_or(0).saturating_sub(self.baseline_bytes);
        self.peak_bytes = self.peak_bytes.max(footprint).max(high_water);
        let sums = &mut self.sums;
        sums.count += 1;
        sums.footprint_bytes += footprint;
        sums.touched_bytes += self.touched_bytes;
        Ok(())
    }
}
