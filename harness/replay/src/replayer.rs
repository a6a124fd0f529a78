//! Pairs a trace with a back end, and runs one through the other.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use unheap_backends::{HeapSize, Spec, Traits};

use crate::interleave::Interleaver;
use crate::os::machine;
use crate::os::procfs::Usage;
use crate::plan::{self, Order, Window};
use crate::protocol::{ReplayJob, ReplayReply, Task, Work};
use crate::replay_worker::ReplayWorker;
use crate::{Error, Interrupted, StoredTrace};

/// What is the same for every worker.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether workers may have transparent huge pages, where the system allows them.
    pub huge_pages: bool,
    /// How long a back end may make no progress before it counts as hung.
    pub timeout: Duration,
    /// Whether the latency and memory passes keep to the recorded speed.
    pub pace: bool,
    /// The footprint at which a worker is stopped, if that is less than the machine can bear.
    pub memory_cap: Option<u64>,
}

/// Starts workers, and knows what one costs with no allocator in it.
pub struct Replayer {
    pub(crate) settings: Settings,
    pub(crate) cores: usize,
    pub(crate) baseline: Usage,
    watcher: Box<dyn Fn(f64) + Sync>,
    interleaver: Interleaver,
}

/// A back end that has started once, and the trace to replay against it.
#[derive(Clone)]
pub struct Replay<'a> {
    pub(crate) replayer: &'a Replayer,
    pub(crate) stored: &'a StoredTrace,
    pub(crate) spec: Spec,
    traits: Traits,
    heap: HeapSize,
    deadline: Option<Instant>,
    is_beside_arena: bool,
    start: u64,
    /// How many workers share the machine's memory.
    workers_at_once: u64,
}

impl Replayer {
    /// `watcher` hears how far along each run is, from 0 to 1, while its worker sleeps.
    pub fn new(settings: Settings, watcher: impl Fn(f64) + Sync + 'static) -> Result<Self, Error> {
        let (cores, baseline) = (machine::cores(), Usage::default());
        let (watcher, interleaver) = (Box::new(watcher), Interleaver::default());
        let mut replayer = Self { settings, cores, baseline, watcher, interleaver };
        // Even a very short timeout must let this worker start.
        replayer.settings.timeout = settings.timeout.max(Duration::from_secs(10));
        let worker = replayer.start_idle(&null(), 0).map_err(|interrupted| match interrupted {
            Interrupted::Failed(failure) => Error::Worker(std::io::Error::other(failure.detail)),
            Interrupted::Error(error) => error,
        })?;
        Ok(Self { settings, baseline: worker.reply().usage, ..replayer })
    }

    /// Starts the back end once, to learn its traits and that it is what its name says.
    pub fn prepare<'a>(
        &'a self,
        stored: &'a StoredTrace,
        spec: &Spec,
    ) -> Result<Replay<'a>, Interrupted> {
        let spec = spec.with_api(stored.api);
        let traits = self.start_idle(&spec, stored.default_heap_bytes())?.traits()?;
        let heap = HeapSize::Default(stored.default_heap_bytes() as usize);
        let (deadline, is_beside_arena) = (None, false);
        Ok(Replay {
            replayer: self,
            stored,
            spec,
            traits,
            heap,
            deadline,
            is_beside_arena,
            start: 0,
            workers_at_once: 1,
        })
    }

    /// Does that for a back end that will replay nothing.
    pub fn check(&self, spec: &Spec) -> Result<Traits, Interrupted> {
        Ok(self.start_idle(spec, 0)?.traits()?)
    }

    /// The replay that shows the harness's own cost.
    pub fn floor<'a>(&'a self, stored: &'a StoredTrace) -> Result<Replay<'a>, Interrupted> {
        self.prepare(stored, &null())
    }

    /// Does jobs that each make one run. The runs advance together, in short turns, so that their
    /// times can be compared. No other run may be under way.
    pub fn interleave<T: Send>(&self, jobs: Vec<impl FnOnce() -> T + Send>) -> Vec<T> {
        self.interleaver.run(jobs)
    }

    fn start_idle(&self, spec: &Spec, heap_bytes: u64) -> Result<ReplayWorker, Interrupted> {
        let job = self.idle_job(Task::Memory { sample_bytes: 0, checks_blocks: false });
        ReplayWorker::start(spec, HeapSize::Default(heap_bytes as usize), job, None, &self.settings)
    }

    /// A job with no room for a trace.
    pub(crate) fn idle_job(&self, task: Task) -> ReplayJob {
        ReplayJob { task, cells: 0, lanes: 1, cores: self.cores, is_beside_arena: false, start: 0 }
    }
}

/// The back end that does nothing, and so shows the harness's own floor.
fn null() -> Spec {
    "null".parse().expect("every build has it")
}

/// Takes a pass's readings as they come.
pub(crate) trait Observer {
    /// May give the window another plan, just before it is replayed.
    fn replan(&mut self, _: &Window) -> Result<Option<Window>, Error> {
        Ok(None)
    }

    /// May end the run early.
    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error>;

    /// A lead-in has ended with this event.
    fn begin(&mut self, _event: u64, _: &Usage) {}

    /// The run has ended early.
    fn interrupted(&mut self, _: &ReplayWorker) {}
}

/// The end of a run.
pub(crate) struct RunEnd {
    /// As the measured frames began.
    pub(crate) opening: Usage,
    pub(crate) reply: ReplayReply,
    /// From the worker's start.
    pub(crate) took: Duration,
}

impl Replay<'_> {
    /// What the back end said of itself.
    pub fn traits(&self) -> &Traits {
        &self.traits
    }

    /// Ends a run with [`Error::Overdue`] if it goes on past the deadline. A hang is still a hang.
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    /// Chooses the heap's starting state. 0 is an empty heap, and each other number has its own few
    /// small blocks, as a launcher or another build of the game would leave.
    pub fn set_start(&mut self, start: u64) {
        self.start = start;
    }

    /// The same, in a fixed heap of this length, whatever the back end's spec says.
    #[must_use]
    pub fn with_heap(&self, bytes: u64) -> Self {
        let mut replay = Self { heap: HeapSize::Exactly(bytes as usize), ..self.clone() };
        replay.traits.fixed_heap = self.traits.fixed_heap.map(|_| bytes as usize);
        replay
    }

    /// The same, but that in the time and memory passes a block which is pooled or declares a lifetime
    /// goes to the project's arenas. The trace must have no scopes.
    #[must_use]
    pub fn beside_arena(self) -> Self {
        Self { is_beside_arena: true, ..self }
    }

    /// The same, but a worker is stopped once it has its share of the machine's free memory.
    #[must_use]
    pub fn among(&self, workers_at_once: usize) -> Self {
        Self { workers_at_once: workers_at_once as u64, ..self.clone() }
    }

    /// Makes the plan of the timed passes now, and not in their first run.
    pub fn plan_ahead(&self) -> Result<(), Interrupted> {
        let order = if self.traits.thread_safe { self.batched() } else { Order::OneThread };
        self.stored.plan(order, false).map(drop)
    }

    /// The order of the passes that time calls.
    pub(crate) fn batched(&self) -> Order {
        Order::Batched { slack: plan::slack_for(self.stored.summary.peak_live_bytes) }
    }

    /// The window with its threads running at once, if they did and they can.
    pub(crate) fn concurrently(&self, window: &Window) -> Option<Window> {
        let cores = self.replayer.cores;
        (window.header.concurrency.calls > 0 && cores > 1)
            .then(|| plan::concurrently(window, cores, self.concurrent_slack()))
    }

    /// Threads that are brought into step every few hundred calls would hardly meet.
    pub(crate) fn concurrent_slack(&self) -> u64 {
        let peak = self.stored.summary.peak_live_bytes;
        let slack = match self.traits.fixed_heap {
            Some(heap) => (heap as u64).saturating_sub(peak + peak / 2).min(peak / 4),
            None => (peak / 4).max(4 << 20),
        };
        slack.max(plan::slack_for(peak))
    }

    /// Replays the trace in a fresh worker. If it `is_paced`, no call comes before its recorded time.
    pub(crate) fn run(
        &self,
        task: Task,
        order: Order,
        is_paced: bool,
        observer: &mut impl Observer,
    ) -> Result<RunEnd, Interrupted> {
        let summary = &self.stored.summary;
        let order = if self.traits.thread_safe { order } else { Order::OneThread };
        let (cells, lanes) = (plan::cells_for(summary), plan::lanes_for(summary));
        let Self { is_beside_arena, start, .. } = *self;
        let job =
            ReplayJob { cells, lanes, is_beside_arena, start, ..self.replayer.idle_job(task) };
        // Before the worker, or the first back end's clocks would run through the planning.
        let plan = self.stored.plan(order, is_paced)?;

        let began = Instant::now();
        let mut worker =
            ReplayWorker::start(&self.spec, self.heap, job, None, &self.replayer.settings)?;
        worker.supervisor.limits.memory_cap /= self.workers_at_once;
        worker.supervisor.limits.deadline = self.deadline;
        let mut opening = worker.reply().usage;
        plan.play(&mut |window| {
            let replanned = observer.replan(window)?;
            let window = replanned.as_ref().unwrap_or(window);
            worker.replay(window).inspect_err(|_| observer.interrupted(&worker))?;
            let done = window.last_event();
            (self.replayer.watcher)(done as f64 / self.stored.measured.last_event.max(1) as f64);
            let flow = observer.window(window, &worker)?;
            if window.runs.last().is_some_and(|run| run.work == Work::Begin) {
                opening = worker.reply().usage;
                observer.begin(done, &opening);
            }
            self.replayer.interleaver.reached(done, || worker.stop_background_threads());
            Ok(flow)
        })?;
        Ok(RunEnd { opening, reply: worker.reply(), took: began.elapsed() })
    }
}
