//! One long-lived worker, which takes calls for as long as they come.

use std::ops::ControlFlow;

use hdrhistogram::Histogram;
use unheap_backends::{HeapSize, Spec, Traits};
use unheap_trace::Block;

use crate::os::procfs;
use crate::plan::{Order, Planner, Window};
use crate::protocol::{Call, Job, MAX_LANES, Task, Work};
use crate::replayer::traits_in;
use crate::session::Session;
use crate::{Interrupted, Replayer};

/// More live blocks than a machine has memory to plan for. Only the used cells cost anything.
const CELLS: usize = 1 << 30;

/// What a thread does. Threads and blocks have numbers that are the caller's to reuse, of which a
/// new one is the least that has not been used. The steps must be those of a valid trace.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "most are as a trace's actions")]
pub enum Step {
    Alloc(usize, Block),
    Realloc(usize, Block),
    Free(usize),
    /// The block stays allocated for good, and its number is free.
    Forget(usize),
    ThreadStart,
    ThreadEnd,
    Frame,
    ScopeBegin,
    ScopeEnd,
}

/// What was seen since the last look.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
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
pub struct Endurance {
    planner: Planner,
    traits: Traits,
    watch: Watch,
}

struct Watch {
    session: Session,
    baseline_bytes: u64,
    touched_bytes: u64,
    peak_bytes: u64,
    /// Whether the kernel's mark is free of any famine.
    trusts_high_water: bool,
    times: Histogram<u64>,
    /// The count of samples, and their sums.
    samples: (u64, Vitals),
}

impl Replayer {
    /// Starts a worker for up to `threads` at once, which overlap as `peak_live_bytes` allows.
    pub fn endure(
        &self,
        spec: &Spec,
        heap: HeapSize,
        threads: usize,
        peak_live_bytes: u64,
    ) -> Result<Endurance, Interrupted> {
        let lanes = (threads + 1).min(MAX_LANES);
        let job = Job { cells: CELLS, lanes, ..self.idle_job(Task::Soak, heap) };
        let (session, ready) = self.start(spec, job, None)?;
        let traits = traits_in(spec, &session, &ready)?;
        let order = match traits.thread_safe {
            true => Order::overlapping(peak_live_bytes),
            false => Order::OneThread,
        };
        let watch = Watch {
            session,
            baseline_bytes: self.baseline.resident_bytes,
            touched_bytes: 0,
            peak_bytes: 0,
            trusts_high_water: true,
            times: Histogram::new_with_max(u32::MAX.into(), 2).expect("the bounds are constants"),
            samples: Default::default(),
        };
        Ok(Endurance { planner: Planner::new(order), traits, watch })
    }
}

impl Endurance {
    /// What the back end said of itself.
    pub fn traits(&self) -> &Traits {
        &self.traits
    }

    /// The highest footprint so far, outside famines.
    pub fn peak_bytes(&self) -> u64 {
        self.watch.peak_bytes
    }

    /// Runs the back end out of memory, and gives it all back. It must follow a look.
    pub fn starve(&mut self) -> Result<(), Interrupted> {
        self.planner.chore(Work::Famine);
        let session = &mut self.watch.session;
        let mut replay =
            |window: &Window| session.replay(window).map(|_| ControlFlow::Continue(()));
        self.planner.hand_over(&mut replay).map(drop)?;
        self.watch.trusts_high_water = procfs::reset_high_water(session.pid()).is_ok();
        Ok(())
    }

    /// Adds a step, which is taken once enough have come.
    pub fn push(&mut self, thread: usize, step: Step) -> Result<(), Interrupted> {
        match step {
            Step::ThreadStart => self.planner.start_thread(thread),
            Step::Forget(block) => self.planner.forget(block),
            _ => self.planner.call(thread, step),
        }
        if self.planner.is_full() { self.flush() } else { Ok(()) }
    }

    /// Has every step taken, and starts a new look.
    pub fn vitals(&mut self) -> Result<Vitals, Interrupted> {
        self.planner.chore(Work::Finish);
        self.flush()?;
        let (count, sums) = std::mem::take(&mut self.watch.samples);
        let times = &mut self.watch.times;
        let vitals = Vitals {
            calls: times.len(),
            mean_footprint_bytes: sums.mean_footprint_bytes / count,
            mean_touched_bytes: sums.mean_touched_bytes / count,
            p99_ns: times.value_at_quantile(0.99),
            p999_ns: times.value_at_quantile(0.999),
        };
        times.reset();
        Ok(vitals)
    }

    fn flush(&mut self) -> Result<(), Interrupted> {
        let mut replay = |window: &Window| self.watch.replay(window).map(ControlFlow::Continue);
        self.planner.hand_over(&mut replay).map(drop)
    }
}

impl Watch {
    fn replay(&mut self, window: &Window) -> Result<(), Interrupted> {
        self.session.replay(window)?;
        for (planned, &[ns, ..]) in window.ops().zip(self.session.readings()) {
            match planned.op.call.is_some_and(Call::makes_block) {
                true => self.touched_bytes += planned.touched,
                false => self.touched_bytes -= planned.touched,
            }
            if planned.op.call.is_some_and(|call| !call.is_mark()) {
                self.times.saturating_record(ns);
            }
        }
        let footprint = self.session.resident_bytes()?.saturating_sub(self.baseline_bytes);
        // A spike can come and go within a window.
        let high_water =
            procfs::high_water_of(self.session.pid()).filter(|_| self.trusts_high_water);
        let high_water = high_water.unwrap_or(0).saturating_sub(self.baseline_bytes);
        self.peak_bytes = self.peak_bytes.max(footprint).max(high_water);
        let (count, sums) = &mut self.samples;
        *count += 1;
        sums.mean_footprint_bytes += footprint;
        sums.mean_touched_bytes += self.touched_bytes;
        Ok(())
    }
}
