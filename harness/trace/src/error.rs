//! Why a trace cannot be read or written.

use std::{fmt, io};

/// A failure, which displays as the trace's name, the line, the cause and the remedy.
#[derive(Debug)]
pub struct Error {
    name: String,
    line: Option<u64>,
    cause: Cause,
}

impl Error {
    pub(crate) fn new(name: impl Into<String>, line: Option<u64>, cause: Cause) -> Self {
        Self { name: name.into(), line, cause }
    }

    /// The line of a text log at which reading stopped, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The output's own error, if the fault lay with the output and not with the trace.
    pub fn write_error(&self) -> Option<&io::Error> {
        if let Cause::Write(error) = &self.cause { Some(error) } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.cause, self.line) {
            (Cause::Write(_), _) => write!(f, "{}", self.cause),
            (_, Some(line)) => write!(f, "{}:{line}: {}", self.name, self.cause),
            (_, None) => write!(f, "{}: {}", self.name, self.cause),
        }
    }
}

impl std::error::Error for Error {}

/// An [`Error`] without the trace's name and line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The file could not be opened.
    #[error("cannot be opened: {0}")]
    Open(io::Error),
    /// The input failed.
    #[error("cannot be read: {0}; the file is damaged, so copy or record it again")]
    Read(io::Error),
    /// The output failed.
    #[error("cannot write the trace: {0}")]
    Write(io::Error),
    /// The temporary file for a format that is read twice failed.
    #[error(
        "cannot be read, as a temporary file failed: {0}; set TMPDIR to a folder with more room"
    )]
    Scratch(io::Error),
    /// The events or their file are wrong. Boxed, to keep a `Result` small on the per-event path.
    #[error("{0}")]
    Invalid(Box<str>),
}

/// A reader can only give an `io::Error`, so one that refuses its input wraps the cause in that.
impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Read)
    }
}

/// The result of a step in making a trace.
pub type Result<T, E = Cause> = std::result::Result<T, E>;

/// Makes a [`Cause::Invalid`]. By convention the text is "cause; remedy".
macro_rules! invalid {
    ($($text:tt)*) => { $crate::error::Cause::Invalid(format!($($text)*).into()) };
}
pub(crate) use invalid;

/// Quotes a piece of the input for a message: short, and with no control characters.
#[cfg(feature = "files")]
pub(crate) fn quote(bytes: &[u8]) -> String {
    const SHOWN: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]);
    format!("{text:?}{}", if bytes.len() > SHOWN { "..." } else { "" })
}
