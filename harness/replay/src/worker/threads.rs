//! The worker's threads, which pass the work among themselves.
//!
//! Whoever ends a step begins the next. No step has more runs than there are cores, so no thread is
//! preempted by another of ours.

use std::convert::Infallible;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use unheap_backends::Backend;

use super::channel::ParentChannel;
use super::probes::{Paused, Probe};
use super::replay_loop::{UnpackedRun, make_calls};
use super::thread_slot::ThreadSlot;
use super::{drain, start};
use crate::os::mapping::Mapping;
use crate::os::{clock, futex, game_clock, thread};
use crate::protocol::{ReplayState, Run, Task, Work};
use crate::shared::status;

const STACK_BYTES: usize = 8 << 20;
/// About as long as sleeping and being woken can take.
const WAKING_NS: u64 = 60_000;
/// A run of fewer ops is over sooner than that.
const SHORT_RUN: u32 = 200;
/// How long a thread stays awake for the others of its step.
const STEP_NS: u64 = 2_000_000;

/// How often a sleeping worker shows that it has not hung.
const HEARTBEAT_NS: u64 = 10_000_000;

struct ReplayThreads<'a, B, P, Q> {
    backend: &'a B,
    parent: &'a ParentChannel<ReplayState>,
    probe: &'a P,
    /// For the runs that are marked.
    costly_probe: &'a Q,
    cells: Mapping,
    slots: Mapping,
    stacks: Mapping,
    unstarted_runs: AtomicU32,
    unfinished_runs: AtomicU32,
    /// The lane of a thread that is starting, until it has.
    starting: AtomicU32,
    /// How long the newest thread took to make its state.
    start_ns: AtomicU64,
    /// When the first window arrived, or 0.
    began_ns: AtomicU64,
}

/// Replays windows until the parent kills the process.
pub(super) fn replay(
    backend: &impl Backend,
    parent: &ParentChannel<ReplayState>,
    probe: &impl Probe,
) -> io::Result<Infallible> {
    replay_probing(backend, parent, probe, probe)
}

/// As [`replay`], with another probe for the runs that are marked.
pub(super) fn replay_probing(
    backend: &impl Backend,
    parent: &ParentChannel<ReplayState>,
    probe: &impl Probe,
    costly_probe: &impl Probe,
) -> io::Result<Infallible> {
    let job = parent.job;
    // These cannot know how many they will need, and no fault in them is timed.
    let is_endless = matches!(job.task, Task::Soak | Task::Exhaust);
    let map_cells = if is_endless { Mapping::sparse } else { Mapping::zeros };
    let threads = ReplayThreads {
        backend,
        parent,
        probe,
        costly_probe,
        cells: map_cells(job.cells * size_of::<NonNull<u8>>())?,
        slots: Mapping::zeros(job.lanes * size_of::<ThreadSlot>())?,
        stacks: Mapping::stacks(job.lanes - 1, STACK_BYTES)?,
        unstarted_runs: AtomicU32::new(0),
        unfinished_runs: AtomicU32::new(0),
        starting: AtomicU32::new(0),
        start_ns: AtomicU64::new(0),
        began_ns: AtomicU64::new(0),
    };
    let new_thread = || {
        let lane = threads.starting.load(Acquire) as u16;
        // Most back ends do this in a thread's first call, so it is timed for the others too.
        let (mut local, ns) = clock::time_net(|| backend.local());
        threads.start_ns.store(ns, Relaxed);
        futex::post(&threads.starting, 0);
        threads.stay_awake(lane, WAKING_NS);
        threads.serve(lane, &mut local, |_| Ok(0));
    };
    let usage = parent.statm.usage()?;
    parent.amend_reply(|reply| reply.body.usage = usage);
    let mut local = backend.local();
    if matches!(job.task, Task::Time { .. } | Task::Latency) {
        // SAFETY: `local` is this thread's, and there is no other.
        unsafe { backend.start_up(&mut local) };
    }
    // SAFETY: `local` is this thread's, and there is no other.
    unsafe { start::leave_blocks(backend, &mut local, job.start) };
    game_clock::begin();
    threads.begin_step(0);
    loop {
        threads.serve(0, &mut local, |control_op| threads.do_control_op(control_op, &new_thread));
    }
}

impl<B: Backend, P: Probe, Q: Probe> ReplayThreads<'_, B, P, Q> {
    /// Does a lane's runs until its thread is to end. A control op returns the back end's time in it.
    fn serve(
        &self,
        lane: u16,
        local: &mut B::Local<'_>,
        do_control_op: impl Fn(Work) -> io::Result<u64>,
    ) {
        let (slot, Self { backend, parent, .. }) = (self.slot(lane), self);
        // Whether it has not slept since it was last on its own core.
        let mut is_warm = false;
        while let Some(index) = slot.take() {
            let run = self.run(index);
            let is_concurrent = self.unfinished_runs.load(Acquire) > 1;
            let keeps_core = self.keeps_core(run, is_concurrent);
            if keeps_core && (is_concurrent || !is_warm) {
                self.move_to_own_core(index);
            }
            // SAFETY: the step lasts until this run is counted as finished.
            let ops = unsafe { UnpackedRun::new(parent.state(), run, !is_concurrent) };
            parent.state().ops_left_alone[index as usize].store(0, Relaxed);
            self.wait_for_step();
            let ns = match run.work {
                Work::Ops { .. } => Ok(self.make_calls(run, local, ops)),
                Work::ForcedOom => drain::force_oom(*backend, local, parent).map(|()| 0),
                control_op => do_control_op(control_op),
            };
            let ns = ns.unwrap_or_else(|error| parent.give_up(&error));
            parent.state().run_ns[index as usize].store(ns, Relaxed);
            let runs_done = &parent.state().lanes[usize::from(lane)].runs_done;
            runs_done.store(runs_done.load(Relaxed).wrapping_add(1), Relaxed);
            if keeps_core {
                slot.set_own_core(thread::core());
            }
            if self.unfinished_runs.load(Acquire) == 2 {
                self.note_ops_left_alone(run);
            }
            let window_end = parent.state().run_count.load(Relaxed);
            let awake_ns = self.time_to_stay_awake(run, is_concurrent);
            if self.unfinished_runs.fetch_sub(1, AcqRel) == 1 {
                self.begin_step(run.step_end);
            }
            is_warm = (is_warm || keeps_core) && slot.has_mail() && run.step_end != window_end;
            self.stay_awake(lane, awake_ns);
        }
    }

    fn note_ops_left_alone(&self, done: Run) {
        let state = self.parent.state();
        let runs = (0..done.step_end).rev().map(|index| (index, self.run(index)));
        for (index, run) in runs.take_while(|(_, run)| run.step_end == done.step_end) {
            let at = state.lanes[usize::from(run.lane)].at.load(Relaxed);
            if at > 0 {
                state.ops_left_alone[index as usize].store(run.ops().end as u32 - at, Relaxed);
            }
        }
    }

    /// Waking takes longer than many a run, so the runs of a step would not meet without this.
    fn wait_for_step(&self) {
        self.unstarted_runs.fetch_sub(1, AcqRel);
        while self.unstarted_runs.load(Acquire) > 0 {
            std::thread::yield_now();
        }
    }

    /// A game's busy thread stays on its core. One that is woken at each turn would not, and would
    /// find its caches cold.
    fn keeps_core(&self, run: Run, is_concurrent: bool) -> bool {
        matches!(self.parent.job.task, Task::Time { .. } | Task::Latency)
            && (is_concurrent || run.ops().len() >= SHORT_RUN as usize)
    }

    /// Moves to the core of its last long run, unless an earlier run of this step has that.
    fn move_to_own_core(&self, index: u32) {
        let run = self.run(index);
        let earlier =
            || (0..index).rev().map(|it| self.run(it)).take_while(|it| it.step_end == run.step_end);
        while self.unstarted_runs.load(Acquire) > run.step_end - index {
            std::thread::yield_now();
        }
        let is_free = |core: u32| earlier().all(|it| self.slot(it.lane).own_core() != Some(core));
        let (slot, now) = (self.slot(run.lane), thread::core());
        match slot.own_core().into_iter().chain([now]).find(|&it| is_free(it)) {
            Some(core) if core == now => {}
            Some(core) => thread::move_to(|it| it == core),
            None => thread::move_to(is_free),
        }
        slot.set_own_core(thread::core());
    }

    /// Threads often take turns at every few calls, and waking an idle core costs far more than those.
    fn time_to_stay_awake(&self, done: Run, was_concurrent: bool) -> u64 {
        let count = self.parent.state().run_count.load(Relaxed);
        let Some(next) = (done.step_end < count).then(|| self.run(done.step_end)) else { return 0 };
        let has_own = |runs: Range<u32>| runs.into_iter().any(|it| self.run(it).lane == done.lane);
        let is_short = match next.work {
            Work::Ops { start, end } => end - start < SHORT_RUN,
            work => matches!(work, Work::StartThread { .. } | Work::EndThread { .. }),
        };
        match next.work {
            _ if was_concurrent && has_own(done.step_end..next.step_end) => STEP_NS,
            // A core that falls idle between turns comes back cold.
            _ if self.keeps_core(done, false) && self.is_next_lane_but_one(done, count) => STEP_NS,
            Work::EndThread { lane } if lane == done.lane => WAKING_NS,
            _ if is_short && has_own(next.step_end..count.min(next.step_end + 1)) => WAKING_NS,
            _ => 0,
        }
    }

    fn is_next_lane_but_one(&self, done: Run, count: u32) -> bool {
        let mut lanes = (done.step_end..count).map(|it| self.run(it).lane);
        let other = lanes.next().filter(|&lane| lane != done.lane);
        other.is_some()
            && lanes.find(|&lane| Some(lane) != other).is_none_or(|lane| lane == done.lane)
    }

    fn stay_awake(&self, lane: u16, ns: u64) {
        if ns > 0 && self.parent.job.cores > 1 {
            self.slot(lane).stay_awake(ns);
        }
    }

    /// Returns the time in the calls.
    fn make_calls(&self, run: Run, local: &mut B::Local<'_>, ops: UnpackedRun<'_>) -> u64 {
        let Self { backend, parent, .. } = *self;
        let at = &parent.state().lanes[usize::from(run.lane)].at;
        let (state, cells) = (parent.state(), self.cells.start());
        let timer_ns = clock::timer_ns();
        // SAFETY: this is a planned run, on its lane, in its step.
        let (result, ns) = clock::time(|| unsafe {
            match run.is_probed {
                true => make_calls(backend, local, self.costly_probe, state, cells, at, ops),
                false => make_calls(backend, local, self.probe, state, cells, at, ops),
            }
        });
        at.store(0, Relaxed);
        let Paused { count, ns: paused_ns } = result.unwrap_or_else(|index| {
            if parent.job.task == (Task::Fit { measures_remains: true }) {
                drain::measure_remains(backend, local, parent);
            }
            parent.stop(status::REFUSED, |reply| reply.body.failed_op = index as u64)
        });
        let unseen_ns =
            if count > 0 { count as f64 * clock::unseen_pause_ns(timer_ns) } else { 0.0 };
        ns.saturating_sub(timer_ns + paused_ns + unseen_ns as u64)
    }

    fn begin_step(&self, mut first: u32) {
        let parent = self.parent;
        if first == parent.state().run_count.load(Relaxed) {
            let ((), away_ns) = clock::time(|| parent.exchange(status::DONE));
            if matches!(parent.job.task, Task::Time { .. }) {
                // Other back ends have had their turns meanwhile.
                game_clock::leave_out(away_ns);
            }
            game_clock::resume();
            first = 0;
            let _ = self.began_ns.compare_exchange(0, clock::now(), Relaxed, Relaxed);
        }
        let end = self.run(first).step_end;
        self.unstarted_runs.store(end - first, Relaxed);
        self.unfinished_runs.store(end - first, Relaxed);
        (first..end).for_each(|index| self.slot(self.run(index).lane).post(Some(index)));
    }

    fn do_control_op(&self, control_op: Work, new_thread: &(impl Fn() + Sync)) -> io::Result<u64> {
        match control_op {
            Work::StartThread { lane } => {
                self.starting.store(lane.into(), Relaxed);
                // SAFETY: the main thread, which owns the closure and the stacks, never returns.
                // The lane's last thread, if any, has been joined.
                let handle = unsafe {
                    let stack = self.stacks.start::<u8>().add(usize::from(lane - 1) * STACK_BYTES);
                    thread::spawn(new_thread, NonNull::slice_from_raw_parts(stack, STACK_BYTES))?
                };
                self.slot(lane).thread.store(handle, Relaxed);
                futex::spin_while(&self.starting, lane.into(), WAKING_NS);
                futex::wait_while(&self.starting, lane.into());
                return Ok(self.start_ns.load(Relaxed));
            }
            Work::EndThread { lane } => {
                self.slot(lane).post(None);
                // SAFETY: the plan ends each thread once, after starting it.
                unsafe { thread::join(self.slot(lane).thread.load(Relaxed)) };
            }
            Work::WaitUntil { ms } => self.sleep(self.began_ns.load(Relaxed), ms),
            Work::Sleep { ms } => self.sleep(clock::now(), ms),
            Work::Begin => self.take_readings(false)?,
            Work::Finish => self.take_readings(true)?,
            Work::Ops { .. } | Work::ForcedOom => {}
        }
        Ok(0)
    }

    /// Sleeps until `ms` after the clock read `since_ns`.
    fn sleep(&self, since_ns: u64, ms: u32) {
        let due = since_ns + u64::from(ms) * 1_000_000;
        while let Some(left) = due.checked_sub(clock::now()) {
            std::thread::sleep(Duration::from_nanos(left.min(HEARTBEAT_NS)));
            self.parent.heartbeat();
        }
    }

    fn take_readings(&self, purge: bool) -> io::Result<()> {
        let Self { backend, parent, .. } = self;
        if let Task::Memory { .. } = parent.job.task {
            let usage = parent.statm.usage()?;
            let purged = if purge && backend.purge() { parent.memory().anonymous } else { 0 };
            parent.amend_reply(|reply| {
                (reply.body.usage, reply.body.purged_resident_bytes) = (usage, purged)
            });
        }
        Ok(())
    }

    fn run(&self, index: u32) -> Run {
        // SAFETY: the parent does not write during the worker's turn.
        unsafe { (*self.parent.state().runs.get())[index as usize] }
    }

    fn slot(&self, lane: u16) -> &ThreadSlot {
        assert!(usize::from(lane) < self.parent.job.lanes);
        // SAFETY: the mapping holds a slot for each lane, and zeros are a valid one.
        unsafe { self.slots.start::<ThreadSlot>().add(lane.into()).as_ref() }
    }
}
