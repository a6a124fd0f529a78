//! The two ways in which a run ends early: by the back end's fault, or by anyone else's.

use std::io;

/// Something that stops the whole job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The trace is bad.
    #[error(transparent)]
    Trace(#[from] unheap_trace::Error),
    /// The back end cannot be what its name says.
    #[error("{backend}: {reason}")]
    Rejected {
        /// The back end, as typed.
        backend: String,
        /// The cause and the remedy.
        reason: String,
    },
    /// The harness cannot start or talk to a worker.
    #[error("cannot run a worker process: {0}")]
    Worker(io::Error),
    /// The harness has nowhere to keep its files.
    #[error("cannot use a temporary file: {0}; set TMPDIR to a folder with room")]
    Scratch(String),
    /// A run has outlasted the deadline that its study gave it.
    #[error("a replay ran out of time; allow more")]
    Overdue,
}

impl Error {
    /// A temporary file cannot be made or written.
    pub fn scratch(cause: impl std::fmt::Display) -> Self {
        Self::Scratch(cause.to_string())
    }
}

/// A back end's failure to get through a run. It is a result, and spoils no other back end's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFailure {
    /// The kind of failure.
    pub kind: FailureKind,
    /// What happened, in words.
    pub detail: String,
    /// The event under way, where just one was.
    pub event: Option<u64>,
    /// The size of the request that it answered with null, if that is how it ran out of memory.
    pub refused_bytes: Option<u64>,
}

/// The kinds of [`RunFailure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// It returned null, or was about to fill the machine.
    OutOfMemory,
    /// Its process died.
    Crashed,
    /// It gave a block that was misaligned, out of bounds, not zeroed or overwritten.
    BrokeRule,
    /// It stopped making progress.
    Hung,
}

/// Why a run has no figures.
#[derive(Debug)]
pub enum Interrupted {
    /// The back end failed.
    Failed(RunFailure),
    /// The job cannot go on.
    Error(Error),
}

impl Interrupted {
    /// The back end's failure, which is a result, or else the error that stops the job.
    pub fn into_failure(self) -> Result<RunFailure, Error> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Error(error) => Err(error),
        }
    }
}

impl<E: Into<Error>> From<E> for Interrupted {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}
