//! Runs the oracle in a fresh worker, which may crash, hang or eat memory.

mod feed;
pub(crate) mod protocol;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use unheap_backends::{HeapSize, Spec, Traits};
use unheap_check::oracle::{Trial, TrialTotals};
use unheap_check::{Rule, Violation};

use crate::Error;
use crate::os::process::SpawnOptions;
use crate::shared::status;
use crate::supervisor::{OVERWROTE_REPLY, Supervisor, WatchLimits, WorkerFailure};
pub use feed::Calls;
use feed::EventFeed;
use protocol::{EVENT_WINDOW, TrialJob, TrialState};

/// However short the trial's timeout, a back end has this long to open.
const TIME_TO_OPEN: Duration = Duration::from_secs(5);

/// The circumstances of a trial.
#[derive(Clone, Copy, Debug)]
pub struct TrialConfig {
    /// What the oracle is to do.
    pub trial: Trial,
    /// The length of a fixed heap.
    pub heap: HeapSize,
    /// Whether the system soon refuses the back end more memory. One thread must make all calls.
    pub is_starved: bool,
    /// How long the back end may make no progress.
    pub timeout: Duration,
    /// The resident bytes at which the worker is stopped.
    pub memory_cap: u64,
    /// When to give up on a worker that is still making progress.
    pub deadline: Option<Instant>,
}

/// How a trial came out.
#[derive(Debug)]
pub enum Verdict {
    /// No rule was broken.
    Passed(TrialTotals),
    /// One was.
    Broke(Violation),
    /// The worker reached its cap on memory, in this event if that is known.
    Overflowed(Option<u64>),
    /// The deadline came first.
    Unfinished,
}

/// What was learnt from a trial.
pub struct TrialResult {
    /// How it came out.
    pub verdict: Verdict,
    /// What the back end said of itself, if it got as far as to open.
    pub traits: Option<Traits>,
}

impl TrialConfig {
    /// Makes the calls.
    pub fn run(&self, spec: &Spec, calls: Calls<'_>) -> Result<TrialResult, Error> {
        let Self { trial, heap, is_starved, timeout, memory_cap, deadline } = *self;
        let trial = Trial { first_thread_ends: calls.first_thread_ends(), ..trial };
        let is_whole = matches!(calls, Calls::Listed(events) if events.len() <= EVENT_WINDOW);
        let job = TrialJob { trial, is_starved, is_whole };
        let limits = WatchLimits {
            // Short, since shrinking a crash waits this long for each of hundreds.
            poll: Duration::from_millis(1),
            check_interval: Duration::from_millis(8),
            timeout,
            startup_timeout: timeout.max(TIME_TO_OPEN),
            ends_on_abort_message: true,
            rss: |bytes| bytes.resident,
            memory_cap,
            rss_step_bytes: 4 << 20,
            deadline,
        };
        // A huge page would make 2 MiB of a small rise in the footprint.
        let options = SpawnOptions { huge_pages: false, data_limit: None };
        let mut feed = EventFeed::new(calls);
        let prepare = |state: &_| if is_whole { give_events(state, &mut feed) } else { Ok(()) };
        let mut worker = Supervisor::start(spec, heap, job, options, limits, prepare)?;
        let verdict = loop {
            match worker.wait(|_| 0) {
                Ok(reply) if reply.status == status::WANTS_EVENTS => {
                    give_events(&worker.shared.payload, &mut feed)?;
                    worker.resume();
                }
                Ok(reply) if reply.status == status::DONE => {
                    break Verdict::Passed(reply.body.totals());
                }
                Ok(reply) => {
                    let overwritten = || self.broke(&worker, Rule::Crash, OVERWROTE_REPLY);
                    break reply.violation().map_or_else(overwritten, Verdict::Broke);
                }
                Err(WorkerFailure::Crashed(what)) => break self.broke(&worker, Rule::Crash, &what),
                Err(WorkerFailure::Hung(what)) => break self.broke(&worker, Rule::Hang, &what),
                Err(WorkerFailure::OverMemoryCap) => {
                    break Verdict::Overflowed(self.event(&worker));
                }
                Err(WorkerFailure::PastDeadline) => break Verdict::Unfinished,
                Err(WorkerFailure::Error(error)) => return Err(error),
            }
        };
        if !is_starved {
            worker.check_complaints()?;
        }
        let traits = has_opened(&worker).then(|| worker.reply().traits.get());
        Ok(TrialResult { verdict, traits })
    }

    fn broke(&self, worker: &Supervisor<TrialState>, rule: Rule, what: &str) -> Verdict {
        let (event, state) = (self.event(worker), &worker.shared.payload);
        let when = match event {
            _ if !has_opened(worker) => " as it started",
            _ if self.trial.at_once => "",
            _ if state.is_touching.load(Relaxed) != 0 => " when a live block was used",
            None => " after the last event",
            Some(_) => "",
        };
        let detail = worker.child.with_error_output(&format!("it {what}{when}"));
        Verdict::Broke(Violation::new(rule, detail, event))
    }

    fn event(&self, worker: &Supervisor<TrialState>) -> Option<u64> {
        let event = worker.shared.payload.event.load(Relaxed);
        (event > 0 && !self.trial.at_once).then_some(event)
    }
}

/// The worker's first heartbeat follows the opening of its back end.
fn has_opened(worker: &Supervisor<TrialState>) -> bool {
    worker.shared.heartbeats.load(Relaxed) > 0
}

fn give_events(state: &TrialState, feed: &mut EventFeed<'_>) -> Result<(), Error> {
    // SAFETY: it is the parent's turn, so the worker is not reading them.
    let count = feed.fill(unsafe { &mut *state.events.get() })?;
    state.count.store(count as u32, Relaxed);
    Ok(())
}
