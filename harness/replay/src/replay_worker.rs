//! The parent's end of a worker that replays windows of calls.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use unheap_backends::{HeapSize, Spec, Traits};

use crate::os::process::{SpawnOptions, Stopped};
use crate::os::{available, procfs};
use crate::plan::{Planner, Window};
use crate::protocol::{
    LaneProgress, OomCounters, Reading, ReplayJob, ReplayReply, ReplayState, WINDOW, Work,
};
use crate::shared::status;
use crate::supervisor::{Supervisor, WatchLimits, WorkerFailure};
use crate::{Error, FailureKind, Interrupted, RunFailure, Settings};

const POLL: Duration = Duration::from_millis(20);

pub(crate) struct ReplayWorker {
    pub(crate) supervisor: Supervisor<ReplayState>,
    job: ReplayJob,
    /// The threads that the plan has started and not ended, with the main one.
    threads: u64,
}

impl ReplayWorker {
    /// Starts a worker, and waits until it is ready.
    pub(crate) fn start(
        spec: &Spec,
        heap: HeapSize,
        job: ReplayJob,
        data_limit: Option<u64>,
        settings: &Settings,
    ) -> Result<Self, Interrupted> {
        let machine_cap = available::unused_memory().map_or(u64::MAX, |bytes| bytes / 10 * 9);
        let limits = WatchLimits {
            poll: POLL,
            check_interval: POLL,
            timeout: settings.timeout,
            startup_timeout: settings.timeout,
            ends_on_abort_message: false,
            rss: |bytes| bytes.anonymous,
            memory_cap: machine_cap.min(settings.memory_cap.unwrap_or(u64::MAX)),
            rss_step_bytes: 16 << 20,
            deadline: None,
        };
        let options = SpawnOptions { huge_pages: settings.huge_pages, data_limit };
        let supervisor = Supervisor::start(spec, heap, job, options, limits, |_| Ok(()))?;
        let mut worker = Self { supervisor, job, threads: 1 };
        worker.wait(&Window::default())?;
        Ok(worker)
    }

    /// What the back end said of itself. Fails if it complained of an option.
    pub(crate) fn traits(&self) -> Result<Traits, Error> {
        self.supervisor.check_complaints().map(|()| self.supervisor.reply().traits.get())
    }

    /// The worker's latest reply.
    pub(crate) fn reply(&self) -> ReplayReply {
        self.supervisor.reply().body
    }

    /// Has the worker replay a window.
    pub(crate) fn replay(&mut self, window: &Window) -> Result<(), Interrupted> {
        let state = self.state();
        // SAFETY: it is the parent's turn.
        let (runs, packed, shapes) =
            unsafe { (&mut *state.runs.get(), &mut *state.packed.get(), &mut *state.shapes.get()) };
        runs[..window.runs.len()].copy_from_slice(&window.runs);
        packed[..window.packed.len()].copy_from_slice(&window.packed);
        shapes[..window.shapes.len()].copy_from_slice(&window.shapes);
        // SAFETY: it is the parent's turn.
        let pauses = unsafe { &mut *state.pauses.get() };
        for ops in window.runs.iter().filter(|run| run.is_probed).map(|run| run.ops()) {
            match window.pauses.get(ops.clone()) {
                Some(own) => pauses[ops].copy_from_slice(own),
                None => pauses[ops].fill(0),
            }
        }
        state.run_count.store(window.runs.len() as u32, Relaxed);
        for run in &window.runs {
            self.threads += u64::from(matches!(run.work, Work::StartThread { .. }));
            self.threads -= u64::from(matches!(run.work, Work::EndThread { .. }));
        }
        self.supervisor.resume();
        self.wait(window)
    }

    /// Has the worker replay all that a planner holds.
    pub(crate) fn replay_planned(&mut self, planner: &mut Planner) -> Result<(), Interrupted> {
        planner.hand_over(&mut |window| self.replay(window).map(ControlFlow::Continue)).map(drop)
    }

    fn wait(&mut self, window: &Window) -> Result<(), Interrupted> {
        let position = |lane: &LaneProgress| {
            u64::from(lane.runs_done.load(Relaxed)) << 32 | u64::from(lane.at.load(Relaxed))
        };
        let lanes = self.job.lanes;
        let progress = |state: &ReplayState| {
            state.lanes[..lanes].iter().map(position).fold(0, u64::wrapping_add)
        };
        let reply =
            self.supervisor.wait(progress).map_err(|failure| self.describe(failure, window))?;
        let failed = window.op(reply.body.failed_op);
        let refused_bytes =
            (reply.status == status::REFUSED).then(|| failed.map_or(0, |it| it.op.size));
        let (kind, detail) = match refused_bytes {
            _ if reply.status == status::DONE => return Ok(()),
            Some(size) => (FailureKind::OutOfMemory, format!("returned null for {size} bytes")),
            None => (FailureKind::BrokeRule, format!("broke the rule that {}", reply.text.get())),
        };
        let event = failed.map(|failed| failed.event);
        Err(Interrupted::Failed(RunFailure { kind, detail, event, refused_bytes }))
    }

    fn describe(&self, failure: WorkerFailure, window: &Window) -> Interrupted {
        const STOPPED: &str = "was stopped before it filled this machine's memory";
        let (kind, what) = match failure {
            WorkerFailure::Crashed(what) => (FailureKind::Crashed, what),
            WorkerFailure::Hung(what) => (FailureKind::Hung, what),
            WorkerFailure::OverMemoryCap => (FailureKind::OutOfMemory, STOPPED.into()),
            WorkerFailure::PastDeadline => return Error::Overdue.into(),
            WorkerFailure::Error(error) => return error.into(),
        };
        let lanes = &self.state().lanes[..self.job.lanes];
        let mut under_way = lanes.iter().filter_map(|lane| lane.at.load(Relaxed).checked_sub(1));
        let sole_op = under_way.next().filter(|_| under_way.next().is_none());
        let event = sole_op.and_then(|index| window.op(index.into())).map(|op| op.event);
        let detail = self.supervisor.child.with_error_output(&what);
        Interrupted::Failed(RunFailure { kind, detail, event, refused_bytes: None })
    }

    /// The readings of the window just replayed.
    pub(crate) fn readings(&self) -> &[Reading; WINDOW] {
        // SAFETY: it is the parent's turn, and any bits are a reading.
        unsafe { &*self.state().readings.get() }
    }

    /// The time in each run of the window just replayed, and then junk.
    pub(crate) fn run_ns(&self) -> impl Iterator<Item = u64> + Clone {
        self.state().run_ns.iter().map(|ns| ns.load(Relaxed))
    }

    /// The ops that a run of the window just replayed made after the others of its step were done.
    pub(crate) fn ops_left_alone(&self, run: usize) -> usize {
        self.state().ops_left_alone[run].load(Relaxed) as usize
    }

    pub(crate) fn oom_counters(&self) -> &OomCounters {
        &self.state().oom_counters
    }

    /// Whether the back end has started a thread, which sleeps by the kernel's clock.
    pub(crate) fn has_background_thread(&self) -> bool {
        // The kernel still counts a thread for a moment after it has been joined.
        [0, 1, 10, 50].into_iter().all(|wait_ms| {
            std::thread::sleep(Duration::from_millis(wait_ms));
            self.has_other_threads()
        })
    }

    /// While other workers have their turns, such a thread would take their cores, and work for free.
    pub(crate) fn stop_background_threads(&self) -> Option<Stopped> {
        self.has_other_threads().then(|| Stopped::new(self.pid())).flatten()
    }

    fn has_other_threads(&self) -> bool {
        procfs::threads_of(self.pid()).is_some_and(|count| count > self.threads)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.supervisor.child.id()
    }

    pub(crate) fn state(&self) -> &ReplayState {
        &self.supervisor.shared.payload
    }
}
