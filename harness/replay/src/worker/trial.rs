//! The worker's end of a trial.

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use unheap_backends::{Backend, Spec, Visitor};
use unheap_check::Violation;
use unheap_check::harness::{Activity, DynBackend, EventSource, TrialError, TrialHost, run};
use unheap_trace::Event;

use crate::os::mapping::Mapping;
use crate::os::procfs::Statm;
use crate::os::{futex, process};
use crate::protocol::status;
use crate::trial::protocol::{Board, Reply, TrialJob};

/// What a starved back end may still map: enough to get going, and soon spent.
const HEADROOM_BYTES: u64 = 8 << 20;

pub(super) struct TrialLink {
    mapping: Mapping,
    job: TrialJob,
    statm: Statm,
    is_stopping: AtomicBool,
}

impl TrialLink {
    /// Maps shared memory, which the parent passes as standard input.
    pub(super) fn open() -> io::Result<Self> {
        let mapping = Mapping::of_file_lazily(io::stdin().as_fd(), size_of::<Board>())?;
        // SAFETY: the parent wrote the job before it started this process.
        let job = unsafe { *mapping.start::<Board>().as_ref().job.get() };
        Ok(Self { mapping, job, statm: Statm::of_self()?, is_stopping: AtomicBool::new(false) })
    }

    pub(super) fn serve(&self, backend: &str) -> ! {
        let opened = backend.parse::<Spec>().and_then(|spec| spec.open(self.job.heap, self));
        let Err(rejection) = opened;
        self.end(status::REJECTED, |reply| reply.detail.set(&rejection.to_string()))
    }

    fn board(&self) -> &Board {
        // SAFETY: the mapping holds a board, and lives as long as `self`.
        unsafe { self.mapping.start().as_ref() }
    }

    /// Only a thread that has the reply to itself may call this.
    fn amend_reply(&self, amend: impl FnOnce(&mut Reply)) {
        // SAFETY: it is the worker's turn, and no other thread of it is writing.
        amend(unsafe { &mut *self.board().reply.get() });
    }

    fn reply(&self, status: u64) {
        self.amend_reply(|reply| reply.status = status);
        let replies = &self.board().replies;
        futex::post(replies, replies.load(Relaxed).wrapping_add(1));
    }

    /// Gives a last reply, and waits to be killed. Of several threads, the first is heard.
    fn end(&self, status: u64, amend: impl FnOnce(&mut Reply)) -> ! {
        if !self.is_stopping.swap(true, AcqRel) {
            self.amend_reply(amend);
            self.reply(status);
        }
        process::wait_to_be_killed()
    }

    fn give_up(&self, error: &io::Error) -> ! {
        self.end(status::BROKEN, |reply| reply.detail.set(&error.to_string()))
    }
}

impl Visitor for &TrialLink {
    type Output = Infallible;

    fn visit<B: Backend>(self, backend: &B) -> Infallible {
        let Some(tested) = DynBackend::new(backend) else {
            let reason = "its blocks are only addresses, which cannot be checked; choose another";
            self.end(status::REJECTED, |reply| reply.detail.set(reason))
        };
        let traits = backend.traits();
        self.amend_reply(|reply| {
            reply.version.set(&traits.version);
            reply.is_thread_safe = traits.thread_safe.into();
            reply.fixed_heap_bytes = traits.fixed_heap.unwrap_or(0) as u64;
        });
        self.at(0, Activity::Calling);
        match run(
            &tested,
            &self.job.trial,
            &mut SharedEvents { parent: self, is_given: false },
            self,
        ) {
            Ok(tally) => self.end(status::DONE, |reply| reply.set_tally(&tally)),
            Err(TrialError::Broke(violation)) => {
                self.end(status::VIOLATED, |reply| reply.set_violation(&violation))
            }
            Err(TrialError::NoThread(error)) => self.give_up(&error),
        }
    }
}

impl TrialHost for TrialLink {
    fn at(&self, event: u64, activity: Activity) {
        let board = self.board();
        board.event.store(event, Relaxed);
        board.is_touching.store((activity == Activity::Touching).into(), Relaxed);
        board.heartbeats.store(board.heartbeats.load(Relaxed).wrapping_add(1), Relaxed);
    }

    fn stop(&self, violation: &Violation) {
        self.end(status::VIOLATED, |reply| reply.set_violation(violation));
    }

    fn limit_memory(&self) {
        if self.job.is_starved {
            let limit = |[_, committed]: [u64; 2]| process::limit_data(committed + HEADROOM_BYTES);
            self.statm.read().and_then(limit).unwrap_or_else(|error| self.give_up(&error));
        }
    }

    fn lift_memory_limit(&self) {
        if self.job.is_starved {
            process::limit_data(u64::MAX).unwrap_or_else(|error| self.give_up(&error));
        }
    }

    fn footprint(&self) -> Option<u64> {
        self.statm.read().ok().map(|[resident, _]| resident)
    }
}

struct SharedEvents<'a> {
    parent: &'a TrialLink,
    is_given: bool,
}

impl EventSource for SharedEvents<'_> {
    fn next(&mut self) -> Option<&[Event]> {
        let board = self.parent.board();
        if self.parent.job.is_whole {
            self.is_given = !self.is_given;
        } else {
            // No other thread is at work between batches.
            let turn = board.requests.load(Acquire);
            self.parent.reply(status::WANTS_EVENTS);
            futex::wait_while(&board.requests, turn);
            self.is_given = board.count.load(Relaxed) > 0;
        }
        let count = board.count.load(Relaxed) as usize;
        // SAFETY: the parent wrote this many, and leaves them until it is asked for more.
        self.is_given.then(|| unsafe { slice::from_raw_parts(board.events.get().cast(), count) })
    }

    fn first_thread_ends(&self) -> bool {
        self.parent.job.first_thread_ends
    }
}
