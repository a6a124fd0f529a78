//! The parent's end of any worker: starts it, takes turns with it, and watches it for a crash, a
//! stall, too much memory and a deadline.

mod child;

use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use unheap_backends::{HeapSize, Spec};

use crate::Error;
use crate::os::futex;
use crate::os::process::SpawnOptions;
use crate::os::procfs::ProcessBytes;
use crate::shared::{Payload, Reply, SharedMemory, status};
use child::Child;

/// What a back end did if its reply makes no sense.
pub(crate) const OVERWROTE_REPLY: &str = "overwrote the harness's memory";

#[derive(Clone, Copy)]
pub(crate) struct WatchLimits {
    /// How soon a crash is noticed.
    pub(crate) poll: Duration,
    /// How often progress and memory are checked.
    pub(crate) check_interval: Duration,
    /// How long the worker may make no progress.
    pub(crate) timeout: Duration,
    /// The same, before its first heartbeat.
    pub(crate) startup_timeout: Duration,
    /// Whether a stall after an abort message is a crash at once, without the timeout.
    pub(crate) ends_on_abort_message: bool,
    /// The RSS that `memory_cap` and `rss_step_bytes` apply to.
    pub(crate) rss: fn(ProcessBytes) -> u64,
    pub(crate) memory_cap: u64,
    /// One call can take long for a huge block, so RSS that moves in steps of this size is progress.
    /// With smaller steps, a stuck allocator's background thread would pass for progress.
    pub(crate) rss_step_bytes: u64,
    /// When to give up on a worker that is still making progress.
    pub(crate) deadline: Option<Instant>,
}

/// Why a worker gave no reply. Each text completes a sentence about the back end.
pub(crate) enum WorkerFailure {
    Crashed(String),
    Hung(String),
    OverMemoryCap,
    PastDeadline,
    Error(Error),
}

impl From<io::Error> for WorkerFailure {
    fn from(error: io::Error) -> Self {
        Self::Error(Error::Worker(error))
    }
}

/// Dropping it kills the worker.
pub(crate) struct Supervisor<P> {
    pub(crate) child: Child,
    pub(crate) shared: SharedMemory<P>,
    pub(crate) limits: WatchLimits,
    spec: Spec,
    turn: u32,
    last_check: Instant,
}

impl<P: Payload> Supervisor<P> {
    /// Starts a worker, after `prepare` has filled its payload. The first turn is the worker's.
    pub(crate) fn start(
        spec: &Spec,
        heap: HeapSize,
        job: P::Job,
        options: SpawnOptions,
        limits: WatchLimits,
        prepare: impl FnOnce(&P) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let (shared, file) = SharedMemory::<P>::create().map_err(Error::Worker)?;
        // SAFETY: no worker exists yet, so nothing else uses the memory.
        unsafe {
            shared.job.get().write(MaybeUninit::new(job));
            shared.heap.get().write(MaybeUninit::new(heap));
            shared.api.get().write(MaybeUninit::new(spec.api()));
        }
        prepare(&shared.payload)?;
        let child = Child::start(P::FLAG, spec, file, options).map_err(Error::Worker)?;
        Ok(Self { child, shared, limits, spec: spec.clone(), turn: 0, last_check: Instant::now() })
    }

    /// Gives the worker its turn.
    pub(crate) fn resume(&self) {
        futex::post(&self.shared.requests, self.turn);
    }

    /// Waits for the worker's reply, for as long as its heartbeats, its RSS or `progress` change.
    pub(crate) fn wait(
        &mut self,
        progress: impl Fn(&P) -> u64,
    ) -> Result<Reply<P::ReplyBody>, WorkerFailure> {
        let limits = self.limits;
        let (mut last_seen, mut stalled) = (None, Duration::ZERO);
        loop {
            let has_replied = futex::wait_while_for(&self.shared.replies, self.turn, limits.poll);
            let is_check_due = self.last_check.elapsed() >= limits.check_interval;
            let heartbeats = self.shared.heartbeats.load(Relaxed);
            if is_check_due {
                let rss_steps = self.check_memory()? / limits.rss_step_bytes;
                let seen = Some((heartbeats, progress(&self.shared.payload), rss_steps));
                // Counted in checks, so that time spent suspended is no stall.
                let is_stalled = seen == last_seen;
                stalled = if is_stalled { stalled + limits.check_interval } else { Duration::ZERO };
                last_seen = seen;
                if !is_stalled && limits.deadline.is_some_and(|end| self.last_check > end) {
                    return Err(WorkerFailure::PastDeadline);
                }
            }
            if has_replied {
                return self.take_reply();
            }
            if let Some(ending) = self.child.ending()? {
                return Err(WorkerFailure::Crashed(ending));
            }
            if is_check_due {
                let timeout = if heartbeats == 0 { limits.startup_timeout } else { limits.timeout };
                self.check_stall(stalled, timeout)?;
            }
        }
    }

    /// What the worker has written of its reply.
    pub(crate) fn reply(&self) -> Reply<P::ReplyBody> {
        // SAFETY: any bytes are a valid reply, as `Payload` requires of its body.
        unsafe { self.shared.reply.get().read_volatile() }
    }

    /// Fails if the allocator has printed a complaint about one of its options.
    pub(crate) fn check_complaints(&self) -> Result<(), Error> {
        let output = self.child.output();
        let Some(complaint) = self.spec.complaint(&output) else { return Ok(()) };
        Err(self.rejection(format!("the allocator says {complaint:?}; correct that option")))
    }

    fn take_reply(&mut self) -> Result<Reply<P::ReplyBody>, WorkerFailure> {
        self.turn = self.turn.wrapping_add(1);
        let reply = self.reply();
        match reply.status {
            status::REJECTED => Err(WorkerFailure::Error(self.rejection(reply.text.get()))),
            status::BROKEN => Err(io::Error::other(reply.text.get()).into()),
            known if known == status::DONE || P::STATUSES.contains(&known) => Ok(reply),
            _ => Err(WorkerFailure::Crashed(OVERWROTE_REPLY.into())),
        }
    }

    /// Keeps the worker's output and memory within bounds, and returns its RSS.
    fn check_memory(&mut self) -> Result<u64, WorkerFailure> {
        self.last_check = Instant::now();
        self.child.trim_output()?;
        let rss = self.child.memory().map_or(0, self.limits.rss);
        if rss > self.limits.memory_cap { Err(WorkerFailure::OverMemoryCap) } else { Ok(rss) }
    }

    fn check_stall(&self, stalled: Duration, timeout: Duration) -> Result<(), WorkerFailure> {
        if stalled >= timeout && self.child.has_panicked()
            || self.limits.ends_on_abort_message && !stalled.is_zero() && self.child.is_aborting()
        {
            return Err(WorkerFailure::Crashed("stopped".into()));
        }
        if stalled >= timeout {
            return Err(WorkerFailure::Hung(format!("made no progress for {timeout:?}")));
        }
        Ok(())
    }

    fn rejection(&self, reason: String) -> Error {
        Error::Rejected { backend: self.spec.to_string(), reason }
    }
}
