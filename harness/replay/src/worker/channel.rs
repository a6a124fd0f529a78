//! The worker's end of the shared memory.

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use unheap_backends::{HeapSize, Spec, Visitor};

use crate::os::procfs::{ProcessBytes, Statm};
use crate::os::{futex, process};
use crate::shared::{Payload, Reply, SharedMemory, status};

pub(super) struct ParentChannel<P: Payload> {
    shared: SharedMemory<P>,
    pub(super) job: P::Job,
    heap: HeapSize,
    pub(super) statm: Statm,
    is_stopping: AtomicBool,
}

impl<P: Payload> ParentChannel<P> {
    /// Maps the shared memory, which the parent passes as standard input.
    pub(super) fn open() -> io::Result<Self> {
        let shared = SharedMemory::<P>::map(io::stdin().as_fd())?;
        // SAFETY: the parent wrote both before it started this process.
        let (job, heap) =
            unsafe { ((*shared.job.get()).assume_init(), (*shared.heap.get()).assume_init()) };
        Ok(Self { shared, job, heap, statm: Statm::of("self")?, is_stopping: false.into() })
    }

    /// Opens the back end, and does the job with it until the parent kills this process.
    pub(super) fn serve(&self, backend: &str) -> !
    where
        for<'a> &'a Self: Visitor<Output = Infallible>,
    {
        // SAFETY: the parent wrote it before it started this process.
        let api = unsafe { (*self.shared.api.get()).assume_init() };
        let spec = backend.parse::<Spec>();
        let Err(rejection) = spec.and_then(|spec| spec.with_api(api).open(self.heap, self));
        self.stop(status::REJECTED, |reply| reply.text.set(&rejection.to_string()))
    }

    pub(super) fn state(&self) -> &P {
        &self.shared.payload
    }

    /// Shows that the worker has not hung. Racing threads may lose a count, which does no harm.
    pub(super) fn heartbeat(&self) {
        let count = &self.shared.heartbeats;
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
    }

    pub(super) fn memory(&self) -> ProcessBytes {
        self.statm.read().unwrap_or_else(|error| self.give_up(&error))
    }

    /// Changes the next reply. No other thread of the worker may be running.
    pub(super) fn amend_reply(&self, amend: impl FnOnce(&mut Reply<P::ReplyBody>)) {
        // SAFETY: it is the worker's turn, and no other thread of it is writing.
        amend(unsafe { &mut *self.shared.reply.get() });
    }

    /// Gives the parent its turn, and waits for the next.
    pub(super) fn exchange(&self, status: u64) {
        let turn = self.shared.requests.load(Acquire);
        self.reply(status);
        futex::wait_while(&self.shared.requests, turn);
    }

    /// Gives a last reply, and waits to be killed. If several threads stop, only the first replies.
    pub(super) fn stop(&self, status: u64, amend: impl FnOnce(&mut Reply<P::ReplyBody>)) -> ! {
        if !self.is_stopping.swap(true, AcqRel) {
            self.amend_reply(amend);
            self.reply(status);
        }
        process::wait_to_be_killed()
    }

    pub(super) fn give_up(&self, error: &io::Error) -> ! {
        self.stop(status::BROKEN, |reply| reply.text.set(&error.to_string()))
    }

    fn reply(&self, status: u64) {
        self.amend_reply(|reply| reply.status = status);
        let replies = &self.shared.replies;
        futex::post(replies, replies.load(Relaxed).wrapping_add(1));
    }
}
