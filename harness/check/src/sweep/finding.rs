//! What a sweep reports.

use std::fmt;
use std::io;
use std::mem::discriminant;
use std::process::ExitStatus;

/// Which allocations are refused. They are numbered from 1, and a resize is one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// This one alone.
    Once(u64),
    /// This one, and all after it.
    From(u64),
}

impl Failure {
    /// The number of the first that is refused.
    pub fn allocation(self) -> u64 {
        let (Self::Once(allocation) | Self::From(allocation)) = self;
        allocation
    }
}

/// What the work must not do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Harm {
    /// It left more blocks live than it found, twice running.
    #[non_exhaustive]
    Leak {
        /// How many more.
        blocks: u64,
        /// The rise in live bytes.
        bytes: u64,
    },
    /// It panicked, with this place and message.
    Panic(String),
    /// It aborted, as `Vec::push` and `Box::new` do when they are refused.
    Abort,
    /// It ended the process in some other way.
    Crash(ExitStatus),
    /// It ran out of time. The sweep goes no further.
    Hang,
}

/// An attempt that went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// `None` if it went wrong with nothing refused.
    pub failure: Option<Failure>,
    /// What happened.
    pub harm: Harm,
    /// Where the first refused allocation is made. Only the first finding of each kind has this.
    pub stack: Option<String>,
}

/// Why a sweep did not pass. `Debug` prints as `Display` does, since that is what a test shows.
#[non_exhaustive]
pub enum Error {
    /// The attempts that went wrong, in order: each [`Failure::Once`], then each [`Failure::From`].
    Found(Vec<Finding>),
    /// No allocation reached a [`Failing`](super::Failing), so nothing was tested.
    NoAllocations,
    /// A child process could not be started, or heard from.
    NoChild(io::Error),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(allocation) => write!(f, "allocation {allocation} refused"),
            Self::From(allocation) => write!(f, "allocation {allocation} and all after it refused"),
        }
    }
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leak { blocks: 1, bytes } => write!(f, "leaked a block of {bytes} bytes"),
            Self::Leak { blocks, bytes } => write!(f, "leaked {bytes} bytes in {blocks} blocks"),
            Self::Panic(message) => write!(f, "panicked: {message}"),
            Self::Abort => f.write_str("aborted"),
            Self::Crash(status) => write!(f, "ended the process, with {status}"),
            Self::Hang => f.write_str("did not end in time"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure {
            Some(failure) => write!(f, "with {failure}, the work {}", self.harm)?,
            None => write!(f, "with nothing refused, the work {}", self.harm)?,
        }
        let mut frames = self.stack.iter().flat_map(|stack| stack.lines());
        frames.try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(findings) => write_first_of_each_kind(f, findings),
            Self::NoAllocations => f.write_str(
                "the sweep saw no allocation; give the work a `Failing` allocator, or make one the \
                 #[global_allocator]",
            ),
            Self::NoChild(error) => write!(f, "the sweep cannot run a child process: {error}"),
        }
    }
}

fn write_first_of_each_kind(f: &mut fmt::Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    let mut rest: Vec<_> = findings.iter().collect();
    while let Some(&first) = rest.first() {
        let before = rest.len();
        rest.retain(|other| discriminant(&other.harm) != discriminant(&first.harm));
        write!(f, "{first}")?;
        if let more @ 1.. = before - rest.len() - 1 {
            write!(f, "\n  and likewise in {more} more of the attempts")?;
        }
        f.write_str(if rest.is_empty() { "" } else { "\n" })?;
    }
    Ok(())
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
