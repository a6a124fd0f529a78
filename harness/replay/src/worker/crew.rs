//! The worker's threads, which pass the work among themselves.
//!
//! Whoever ends a run hands its core to the step's next run, and whoever ends a step begins the
//! next. So no more threads run than there are cores, and none is preempted by another of ours.

use std::convert::Infallible;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use unheap_backends::Backend;

use super::calls::make_calls;
use super::link::Link;
use super::probes::Probe;
use super::scarcity;
use crate::os::mapping::Mapping;
use crate::os::procfs::Statm;
use crate::os::{clock, futex, thread};
use crate::protocol::{Run, Task, Work, status};

const STACK_BYTES: usize = 8 << 20;

/// A mailbox holds one more than the index of a run, or one of these.
const NO_MAIL: u32 = 0;
const END_THREAD: u32 = u32::MAX;

#[repr(align(64))]
struct Seat {
    mailbox: AtomicU32,
    thread: AtomicUsize,
}

/// What a replay needs, whatever its probe.
pub(super) struct Stage<'a, B> {
    pub(super) backend: &'a B,
    pub(super) link: &'a Link,
    pub(super) statm: &'a Statm,
}

struct Crew<'a, B, P> {
    stage: Stage<'a, B>,
    probe: P,
    cells: Mapping,
    seats: Mapping,
    stacks: Mapping,
    next_run: AtomicU32,
    unfinished_runs: AtomicU32,
    /// The lane of a thread that is starting, until it has.
    starting: AtomicU32,
    /// When the first window arrived, or 0.
    began_ns: AtomicU64,
}

impl<B: Backend> Stage<'_, B> {
    /// Replays windows until the parent kills the process.
    pub(super) fn replay<P: Probe>(self, probe: P) -> io::Result<Infallible> {
        let job = self.link.job;
        // A soak cannot know how many it will need, and no fault in them is timed.
        let map_cells = if job.task == Task::Soak { Mapping::sparse } else { Mapping::zeros };
        let crew = Crew {
            stage: self,
            probe,
            cells: map_cells(job.cells * size_of::<NonNull<u8>>())?,
            seats: Mapping::zeros(job.lanes * size_of::<Seat>())?,
            stacks: Mapping::stacks(job.lanes - 1, STACK_BYTES)?,
            next_run: AtomicU32::new(0),
            unfinished_runs: AtomicU32::new(0),
            starting: AtomicU32::new(0),
            began_ns: AtomicU64::new(0),
        };
        let new_thread = || {
            let lane = crew.starting.load(Acquire) as u16;
            let mut local = crew.stage.backend.local();
            futex::post(&crew.starting, 0);
            crew.serve(lane, &mut local, |_| Ok(()));
        };
        let mut local = crew.stage.backend.local();
        let usage = crew.stage.statm.usage()?;
        crew.stage.link.amend_reply(|reply| reply.usage = usage);
        crew.begin_step(0, 0);
        loop {
            crew.serve(0, &mut local, |chore| crew.do_chore(chore, &new_thread));
        }
    }
}

impl<B: Backend, P: Probe> Crew<'_, B, P> {
    /// Does a lane's runs until its thread is to end.
    fn serve(
        &self,
        lane: u16,
        local: &mut B::Local<'_>,
        do_chore: impl Fn(Work) -> io::Result<()>,
    ) {
        let mailbox = &self.seat(lane).mailbox;
        loop {
            let mail = futex::wait_while(mailbox, NO_MAIL);
            // A thread may be told to end only once it has no run, so no mail is lost here.
            mailbox.store(NO_MAIL, Relaxed);
            if mail == END_THREAD {
                return;
            }
            let run = self.run(mail - 1);
            let Stage { backend, link, statm } = self.stage;
            let done = match run.work {
                Work::Ops { start, end } => {
                    self.make_calls(lane, local, start, end);
                    Ok(())
                }
                Work::Famine => scarcity::famine(backend, local, link, statm),
                chore => do_chore(chore),
            };
            done.unwrap_or_else(|error| link.give_up(&error));
            let is_due_soon = self.is_next_but_one(run.step_end, lane);
            let next = self.next_run.fetch_add(1, AcqRel);
            if next < run.step_end {
                self.hand_over(next, lane);
            }
            if self.unfinished_runs.fetch_sub(1, AcqRel) == 1 {
                self.begin_step(run.step_end, lane);
            }
            if is_due_soon {
                futex::spin_while(mailbox, NO_MAIL);
            }
        }
    }

    /// In exact order, two threads often take turns at every few calls. Waking an idle core costs far
    /// more than those, so where nothing is timed, the one that is next stays awake.
    fn is_next_but_one(&self, next_run: u32, lane: u16) -> bool {
        let link = self.stage.link;
        matches!(link.job.task, Task::Memory { .. } | Task::Census | Task::Fit { .. })
            && link.job.cores > 1
            && next_run + 1 < link.board().run_count.load(Relaxed)
            && self.run(next_run + 1).lane == lane
    }

    fn make_calls(&self, lane: u16, local: &mut B::Local<'_>, start: u32, end: u32) {
        let Stage { backend, link, .. } = self.stage;
        let report = &link.board().lanes[usize::from(lane)];
        let tables = (link.board(), self.cells.start(), &report.at);
        // After a sleep the clock's code and data are cold, which is no cost of the allocator's.
        clock::now();
        let empty = clock::time(|| {}).1.min(clock::time(|| {}).1);
        let range = start as usize..end as usize;
        // SAFETY: this is a planned run, on its lane, in its step.
        let (result, elapsed) =
            clock::time(|| unsafe { make_calls(backend, local, &self.probe, tables, range) });
        report.busy_ns.fetch_add(elapsed.saturating_sub(empty), Relaxed);
        report.at.store(0, Relaxed);
        if let Err(index) = result {
            if link.job.task == (Task::Fit { measures_remains: true }) {
                scarcity::measure_remains(backend, local, link);
            }
            link.stop(status::REFUSED, |reply| reply.failed_op = index as u64);
        }
    }

    fn begin_step(&self, mut first: u32, own_lane: u16) {
        let link = self.stage.link;
        if first == link.board().run_count.load(Relaxed) {
            link.exchange();
            first = 0;
            let _ = self.began_ns.compare_exchange(0, clock::now(), Relaxed, Relaxed);
        }
        let end = self.run(first).step_end;
        let at_once = (end - first).min(link.job.cores as u32);
        self.unfinished_runs.store(end - first, Relaxed);
        self.next_run.store(first + at_once, Relaxed);
        (first..first + at_once).for_each(|index| self.hand_over(index, own_lane));
    }

    fn hand_over(&self, run: u32, own_lane: u16) {
        match self.run(run).lane {
            lane if lane == own_lane => self.seat(lane).mailbox.store(run + 1, Relaxed),
            lane => futex::post(&self.seat(lane).mailbox, run + 1),
        }
    }

    fn do_chore(&self, chore: Work, new_thread: &(impl Fn() + Sync)) -> io::Result<()> {
        match chore {
            Work::StartThread { lane } => {
                self.starting.store(lane.into(), Relaxed);
                // SAFETY: the main thread, which owns the closure and the stacks, never returns.
                // The lane's last thread, if any, has been joined.
                let handle = unsafe {
                    let stack = self.stacks.start::<u8>().add(usize::from(lane - 1) * STACK_BYTES);
                    thread::spawn(new_thread, NonNull::slice_from_raw_parts(stack, STACK_BYTES))?
                };
                self.seat(lane).thread.store(handle, Relaxed);
                futex::wait_while(&self.starting, lane.into());
            }
            Work::EndThread { lane } => {
                futex::post(&self.seat(lane).mailbox, END_THREAD);
                // SAFETY: the plan ends each thread once, after starting it.
                unsafe { thread::join(self.seat(lane).thread.load(Relaxed)) };
            }
            Work::WaitUntil { ms } => self.wait_until(ms),
            Work::Begin => self.take_readings(false)?,
            Work::Finish => self.take_readings(true)?,
            Work::Ops { .. } | Work::Famine => {}
        }
        Ok(())
    }

    fn wait_until(&self, ms: u32) {
        const BEAT_NS: u64 = 10_000_000;
        let due = self.began_ns.load(Relaxed) + u64::from(ms) * 1_000_000;
        while let Some(left) = due.checked_sub(clock::now()) {
            std::thread::sleep(std::time::Duration::from_nanos(left.min(BEAT_NS)));
            self.stage.link.board().beats.fetch_add(1, Relaxed);
        }
    }

    fn take_readings(&self, purge: bool) -> io::Result<()> {
        let Stage { backend, link, statm, .. } = self.stage;
        if let Task::Memory { .. } = link.job.task {
            let usage = statm.usage()?;
            let purged = if purge && backend.purge() { statm.read()?[0] } else { 0 };
            link.amend_reply(|reply| (reply.usage, reply.purged_resident_bytes) = (usage, purged));
        }
        Ok(())
    }

    fn run(&self, index: u32) -> Run {
        // SAFETY: the parent does not write during the worker's turn.
        unsafe { (*self.stage.link.board().runs.get())[index as usize] }
    }

    fn seat(&self, lane: u16) -> &Seat {
        assert!(usize::from(lane) < self.stage.link.job.lanes);
        // SAFETY: the mapping holds a seat for each lane, and zeros are a valid one.
        unsafe { self.seats.start::<Seat>().add(lane.into()).as_ref() }
    }
}
