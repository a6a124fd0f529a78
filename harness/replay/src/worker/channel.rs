//! The worker's end of shared memory.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os::mapping::Mapping;
use crate::os::{futex, process};
use crate::protocol::{Board, Job, Reply, status};

pub(super) struct Link {
    mapping: Mapping,
    pub(super) job: Job,
    stopping: AtomicBool,
}

impl Link {
    /// Maps shared memory, which the parent passes as standard input.
    pub(super) fn open() -> io::Result<Self> {
        let mapping = Mapping::of_file(io::stdin().as_fd(), size_of::<Board>())?;
        // SAFETY: the parent wrote the job before it started this process.
        let job = unsafe { *mapping.start::<Board>().as_ref().job.get() };
        Ok(Self { mapping, job, stopping: AtomicBool::new(false) })
    }

    pub(super) fn board(&self) -> &Board {
        // SAFETY: the mapping holds a board, and lives as long as `self`.
        unsafe { self.mapping.start().as_ref() }
    }

    /// Changes the next reply. Only a thread that has the worker to itself may call this.
    pub(super) fn amend_reply(&self, amend: impl FnOnce(&mut Reply)) {
        // SAFETY: it is the worker's turn, and no other thread of it is writing.
        amend(unsafe { &mut *self.board().reply.get() });
    }

    /// Gives the parent its turn, and waits for the next.
    pub(super) fn exchange(&self) {
        let turn = self.board().requests.load(Ordering::Acquire);
        self.reply(status::DONE);
        futex::wait_while(&self.board().requests, turn);
    }

    /// Gives a last reply, and waits to be killed. Of several threads, the first is heard.
    pub(super) fn stop(&self, status: u64, amend: impl FnOnce(&mut Reply)) -> ! {
        if !self.stopping.swap(true, Ordering::AcqRel) {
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
        let replies = &self.board().replies;
        futex::post(replies, replies.load(Ordering::Relaxed).wrapping_add(1));
    }
}
