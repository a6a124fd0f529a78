//! Runs the oracle in a fresh worker, which may crash, hang or eat memory.

mod feed;
pub(crate) mod protocol;

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use unheap_backends::{HeapSize, Spec, Traits};
use unheap_check::harness::{Tally, Trial};
use unheap_check::{Rule, Violation};

use crate::Error;
use crate::child::Child;
use crate::os::futex;
use crate::os::mapping::{Mapping, memory_file};
use crate::os::process::SpawnOptions;
use crate::protocol::status;
pub use feed::Calls;
use feed::EventFeed;
use protocol::{Board, Reply, TRIAL_FLAG, TrialJob};

/// Short, since shrinking a crash waits this long for each of hundreds.
const POLL: Duration = Duration::from_millis(1);
const POLLS_PER_LOOK: u32 = 8;
/// However hasty the trial, a back end has this long to open.
const TIME_TO_OPEN: Duration = Duration::from_secs(5);

/// The circumstances of a trial.
#[derive(Clone, Copy, Debug)]
pub struct Ordeal {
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
    /// When to give up on a worker that is getting on.
    pub deadline: Option<Instant>,
}

/// How a trial came out.
#[derive(Debug)]
pub enum Verdict {
    /// No rule was broken.
    Passed(Tally),
    /// One was.
    Broke(Violation),
    /// The worker reached its cap on memory, in this event if that is known.
    Overflowed(Option<u64>),
    /// The deadline came first.
    Unfinished,
}

impl Ordeal {
    /// Makes the calls. The back end's traits come back too, if it got as far as to open.
    pub fn run(&self, spec: &Spec, calls: Calls<'_>) -> Result<(Verdict, Option<Traits>), Error> {
        let (file, mapping) = new_board().map_err(Error::Worker)?;
        // SAFETY: the mapping holds a board, for which zeros are valid, to the end of this function.
        let board: &Board = unsafe { mapping.start().as_ref() };
        let (Self { trial, heap, is_starved, .. }, is_whole) = (*self, calls.fit_one_window());
        let first_thread_ends = calls.first_thread_ends();
        // SAFETY: no worker exists yet.
        unsafe {
            board.job.get().write(TrialJob {
                trial,
                heap,
                is_starved,
                is_whole,
                first_thread_ends,
            });
        }
        let mut feed = EventFeed::new(calls);
        if is_whole {
            give_events(board, &mut feed)?;
        }
        // A huge page would make 2 MiB of a small rise in the footprint.
        let spawn_options = SpawnOptions { huge_pages: false, data_limit: None };
        let child = Child::start(TRIAL_FLAG, spec, file, spawn_options).map_err(Error::Worker)?;
        let mut observer = SoakObserver { ordeal: self, spec, board, child };
        let verdict = observer.follow(&mut feed)?;
        if let Some(complaint) = spec.complaint(&observer.child.output()).filter(|_| !is_starved) {
            return Err(Error::complaint(spec, complaint));
        }
        drop(observer);
        Ok((verdict, traits(board)))
    }
}

fn new_board() -> io::Result<(std::fs::File, Mapping)> {
    let file = memory_file()?;
    file.set_len(size_of::<Board>() as u64)?;
    Mapping::of_file_lazily(file.as_fd(), size_of::<Board>()).map(|mapping| (file, mapping))
}

fn give_events(board: &Board, feed: &mut EventFeed<'_>) -> Result<(), Error> {
    // SAFETY: it is the parent's turn.
    let count = feed.fill(unsafe { &mut *board.events.get() })?;
    board.count.store(count as u32, Relaxed);
    Ok(())
}

fn reply(board: &Board) -> Reply {
    // SAFETY: the worker has replied or is gone, and any bits are a reply.
    unsafe { board.reply.get().read_volatile() }
}

fn traits(board: &Board) -> Option<Traits> {
    let reply = reply(board);
    let mut traits = Traits::new(reply.version.get());
    traits.thread_safe = reply.is_thread_safe != 0;
    traits.fixed_heap = Some(reply.fixed_heap_bytes as usize).filter(|&bytes| bytes != 0);
    (board.heartbeats.load(Relaxed) > 0).then_some(traits)
}

struct SoakObserver<'a> {
    ordeal: &'a Ordeal,
    spec: &'a Spec,
    board: &'a Board,
    child: Child,
}

impl SoakObserver<'_> {
    fn follow(&mut self, feed: &mut EventFeed<'_>) -> Result<Verdict, Error> {
        let (mut turn, mut polls, mut last_sign, mut stalled) = (0, 0_u32, (0, 0), Duration::ZERO);
        loop {
            if futex::wait_while_for(&self.board.replies, turn, POLL) {
                let reply = reply(self.board);
                if reply.status != status::WANTS_EVENTS {
                    return self.conclude(&reply);
                }
                give_events(self.board, feed)?;
                turn = turn.wrapping_add(1);
                futex::post(&self.board.requests, turn);
            } else if let Some(ending) = self.child.ending().map_err(Error::Worker)? {
                return Ok(self.broke(Rule::Crash, &ending));
            }
            polls = polls.wrapping_add(1);
            if !polls.is_multiple_of(POLLS_PER_LOOK) {
                continue;
            }
            self.child.trim_output().map_err(Error::Worker)?;
            let resident = self.child.statm().and_then(|statm| statm.all_resident()).unwrap_or(0);
            if resident > self.ordeal.memory_cap {
                return Ok(Verdict::Overflowed(self.event()));
            }
            // One call can take long for a huge block, but then the footprint moves.
            let sign = (self.board.heartbeats.load(Relaxed), resident >> 22);
            // Counted in polls, so that time spent suspended is no stall.
            stalled =
                if sign == last_sign { stalled + POLL * POLLS_PER_LOOK } else { Duration::ZERO };
            last_sign = sign;
            let Ordeal { timeout, deadline, .. } = *self.ordeal;
            let timeout = if sign.0 == 0 { timeout.max(TIME_TO_OPEN) } else { timeout };
            if stalled >= timeout && self.child.has_panicked()
                || !stalled.is_zero() && self.child.is_aborting()
            {
                return Ok(self.broke(Rule::Crash, "stopped"));
            }
            if stalled >= timeout {
                return Ok(self.broke(Rule::Hang, &format!("made no progress for {timeout:?}")));
            }
            if stalled.is_zero() && deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(Verdict::Unfinished);
            }
        }
    }

    fn conclude(&self, reply: &Reply) -> Result<Verdict, Error> {
        match (reply.status, reply.violation()) {
            (status::DONE, _) => Ok(Verdict::Passed(reply.tally())),
            (status::VIOLATED, Some(violation)) => Ok(Verdict::Broke(violation)),
            (status::REJECTED, _) => {
                Err(Error::Rejected { backend: self.spec.to_string(), reason: reply.detail.get() })
            }
            (status::BROKEN, _) => Err(Error::Worker(io::Error::other(reply.detail.get()))),
            _ => Ok(self.broke(Rule::Crash, "overwrote the harness's memory")),
        }
    }

    fn broke(&self, rule: Rule, what: &str) -> Verdict {
        let when = match (self.board.heartbeats.load(Relaxed), self.event()) {
            (0, _) => " as it started",
            _ if self.ordeal.trial.at_once => "",
            _ if self.board.is_touching.load(Relaxed) != 0 => " when a live block was used",
            (_, None) => " after the last event",
            (_, Some(_)) => "",
        };
        let detail = self.child.with_error_output(&format!("it {what}{when}"));
        Verdict::Broke(Violation::new(rule, detail, self.event()))
    }

    fn event(&self) -> Option<u64> {
        Some(self.board.event.load(Relaxed))
            .filter(|&event| event > 0 && !self.ordeal.trial.at_once)
    }
}
