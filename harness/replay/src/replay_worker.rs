//! The parent's end of one worker process: starts it, takes turns with it, and watches it.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use unheap_backends::Spec;

use crate::child::Child;
use crate::os::mapping::{Mapping, memory_file};
use crate::os::process::SpawnOptions;
use crate::os::{available, futex, procfs};
use crate::plan::Window;
use crate::protocol::{
    Board, Job, LaneProgress, OomCounters, Reading, Reply, Task, WINDOW, WORKER_FLAG, Work, status,
};
use crate::{Error, Failure, FailureKind, Interrupted, Settings};

const POLL: Duration = Duration::from_millis(20);

pub(crate) struct ReplayWorker {
    spec: Spec,
    child: Child,
    mapping: Mapping,
    task: Task,
    lanes: usize,
    /// Those that the plan has started and not ended, with the main one.
    threads: u64,
    turn: u32,
    timeout: Duration,
    /// The footprint at which the worker endangers the machine.
    most_resident: u64,
    last_look: Instant,
    /// When a worker that is still getting on is given up.
    pub(crate) deadline: Option<Instant>,
}

impl ReplayWorker {
    /// Starts a worker, whose first reply is to be had from [`wait`](Self::wait).
    pub(crate) fn start(
        spec: &Spec,
        job: Job,
        spawn_options: SpawnOptions,
        settings: &Settings,
    ) -> io::Result<Self> {
        let board = memory_file()?;
        board.set_len(size_of::<Board>() as u64)?;
        let mapping = Mapping::of_file(board.as_fd(), size_of::<Board>())?;
        // SAFETY: the mapping has a board's length, and no worker exists yet.
        unsafe { (&raw mut (*mapping.start::<Board>().as_ptr()).job).cast::<Job>().write(job) };
        let child = Child::start(WORKER_FLAG, spec, board, spawn_options)?;
        let bearable = available::unused_memory().map_or(u64::MAX, |bytes| bytes / 10 * 9);
        Ok(Self {
            spec: spec.clone(),
            child,
            mapping,
            task: job.task,
            lanes: job.lanes,
            threads: 1,
            turn: 0,
            timeout: settings.timeout,
            most_resident: bearable.min(settings.memory_cap.unwrap_or(u64::MAX)),
            last_look: Instant::now(),
            deadline: None,
        })
    }

    /// Has the worker replay a window.
    pub(crate) fn replay(&mut self, window: &Window) -> Result<Reply, Interrupted> {
        let board = self.board();
        // SAFETY: it is the parent's turn.
        let (runs, ops, touched) =
            unsafe { (&mut *board.runs.get(), &mut *board.ops.get(), &mut *board.touched.get()) };
        runs[..window.runs.len()].copy_from_slice(&window.runs);
        window.ops().zip(ops).for_each(|(planned, op)| *op = planned.op);
        if self.task != (Task::Time { touch: false }) {
            window.ops().zip(touched).for_each(|(planned, bytes)| *bytes = planned.touched);
        }
        // SAFETY: it is the parent's turn.
        let pauses = unsafe { &mut *board.pauses.get() };
        for ops in window.runs.iter().filter(|run| run.is_probed).map(|run| run.ops()) {
            match window.pauses.get(ops.clone()) {
                Some(own) => pauses[ops].copy_from_slice(own),
                None => pauses[ops].fill(0),
            }
        }
        board.run_count.store(window.runs.len() as u32, Relaxed);
        for run in &window.runs {
            self.threads += u64::from(matches!(run.work, Work::StartThread { .. }));
            self.threads -= u64::from(matches!(run.work, Work::EndThread { .. }));
        }
        let planned = |index: u64| window.op(index);
        match self.resume() {
            Ok(reply) if reply.status != status::DONE => {
                let failed = planned(reply.failed_op);
                let size = failed.map_or(0, |failed| failed.op.size);
                let (kind, detail) = match reply.status {
                    status::REFUSED => {
                        (FailureKind::OutOfMemory, format!("returned null for {size} bytes"))
                    }
                    _ => (
                        FailureKind::BrokeRule,
                        format!("broke the rule that {}", reply.text.get()),
                    ),
                };
                let event = failed.map(|failed| failed.event);
                Err(Interrupted::Failed(Failure { kind, detail, event }))
            }
            Err(Interrupted::Failed(failure)) => {
                let event = self.sole_op_under_way().and_then(planned).map(|planned| planned.event);
                Err(Interrupted::Failed(Failure { event, ..failure }))
            }
            result => result,
        }
    }

    /// Gives the worker its turn, and waits for its reply.
    pub(crate) fn resume(&mut self) -> Result<Reply, Interrupted> {
        futex::post(&self.board().requests, self.turn);
        self.wait()
    }

    /// Waits for the worker's reply, for as long as it makes progress.
    pub(crate) fn wait(&mut self) -> Result<Reply, Interrupted> {
        let (mut last_sign, mut stalled) = (None, Duration::ZERO);
        loop {
            let replied = futex::wait_while_for(&self.board().replies, self.turn, POLL);
            if self.last_look.elapsed() >= POLL {
                let sign = Some(self.look()?);
                // Counted in polls, so that time spent suspended is no stall.
                stalled = if sign == last_sign { stalled + POLL } else { Duration::ZERO };
                last_sign = sign;
                if stalled.is_zero() && self.deadline.is_some_and(|end| self.last_look > end) {
                    return Err(Error::Overdue.into());
                }
            }
            if replied {
                return self.read_reply();
            }
            if let Some(ending) = self.child.ending().map_err(Error::Worker)? {
                return Err(self.failure(FailureKind::Crashed, &ending));
            }
            if stalled >= self.timeout && self.child.has_panicked() {
                return Err(self.failure(FailureKind::Crashed, "stopped"));
            }
            if stalled >= self.timeout {
                let detail = format!("made no progress for {:?}", self.timeout);
                return Err(self.failure(FailureKind::Hung, &detail));
            }
        }
    }

    /// The readings of the window just replayed.
    pub(crate) fn readings(&self) -> &[Reading; WINDOW] {
        // SAFETY: it is the parent's turn, and any bits are a reading.
        unsafe { &*self.board().readings.get() }
    }

    /// The time in each run of the window just replayed, and then junk.
    pub(crate) fn run_ns(&self) -> impl Iterator<Item = u64> + Clone {
        self.board().run_ns.iter().map(|ns| ns.load(Relaxed))
    }

    pub(crate) fn remains(&self) -> [u64; 2] {
        self.board().remains.each_ref().map(|bytes| bytes.load(Relaxed))
    }

    pub(crate) fn oom_counters(&self) -> &OomCounters {
        &self.board().oom_counters
    }

    /// Whether the back end has started a thread, which sleeps by the kernel's clock.
    pub(crate) fn has_background_thread(&self) -> bool {
        // The kernel still counts a thread for a moment after it has been joined.
        [0, 1, 10, 50].into_iter().all(|wait_ms| {
            std::thread::sleep(Duration::from_millis(wait_ms));
            procfs::threads_of(self.pid()).is_some_and(|count| count > self.threads)
        })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The worker's anonymous resident memory.
    pub(crate) fn resident_bytes(&self) -> Result<u64, Error> {
        Ok(self.child.statm().and_then(|statm| statm.read()).map_err(Error::Worker)?[0])
    }

    /// The end of what the worker has printed.
    pub(crate) fn output(&self) -> String {
        self.child.output()
    }

    fn read_reply(&mut self) -> Result<Reply, Interrupted> {
        self.turn = self.turn.wrapping_add(1);
        // SAFETY: the worker has written its reply, and any bits are one.
        let reply = unsafe { self.board().reply.get().read_volatile() };
        match reply.status {
            status::DONE | status::REFUSED | status::VIOLATED => Ok(reply),
            status::REJECTED => {
                Err(Error::Rejected { backend: self.spec.to_string(), reason: reply.text.get() }
                    .into())
            }
            status::BROKEN => Err(Error::Worker(io::Error::other(reply.text.get())).into()),
            _ => Err(self.failure(FailureKind::Crashed, "overwrote the harness's memory")),
        }
    }

    /// Keeps the worker within bounds, and returns something that changes while it gets on. One
    /// call can take long for a huge block, but then the footprint moves.
    fn look(&mut self) -> Result<(u64, u64), Interrupted> {
        self.last_look = Instant::now();
        self.child.trim_output().map_err(Error::Worker)?;
        let resident = self.resident_bytes().unwrap_or_default();
        if resident > self.most_resident {
            let detail = "was stopped before it filled this machine's memory";
            return Err(self.failure(FailureKind::OutOfMemory, detail));
        }
        let place = |lane: &LaneProgress| {
            u64::from(lane.runs_done.load(Relaxed)) << 32 | u64::from(lane.at.load(Relaxed))
        };
        let progress = self
            .lanes()
            .iter()
            .map(place)
            .fold(self.board().heartbeats.load(Relaxed), u64::wrapping_add);
        // Coarse, so that a stuck allocator's background thread does not pass for progress.
        Ok((progress, resident >> 24))
    }

    fn failure(&self, kind: FailureKind, what: &str) -> Interrupted {
        Interrupted::Failed(Failure {
            kind,
            detail: self.child.with_error_output(what),
            event: None,
        })
    }

    fn sole_op_under_way(&self) -> Option<u64> {
        let mut busy = self.lanes().iter().filter_map(|lane| lane.at.load(Relaxed).checked_sub(1));
        busy.next().filter(|_| busy.next().is_none()).map(u64::from)
    }

    fn lanes(&self) -> &[LaneProgress] {
        &self.board().lanes[..self.lanes]
    }

    fn board(&self) -> &Board {
        // SAFETY: the mapping holds a board, and lives as long as `self`.
        unsafe { self.mapping.start().as_ref() }
    }
}
