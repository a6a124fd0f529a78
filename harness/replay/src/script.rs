//! A trace made ready for many replays.

use std::fs::File;
use std::io::BufWriter;
use std::os::fd::AsRawFd;

use unheap_trace::{Summary, Trace};

use crate::Error;

/// A private `.uht` copy of a trace. It decodes faster than any text log, works for a pipe, and
/// cannot change between runs. Having no name, it goes when the process does.
#[derive(Debug)]
pub struct Script {
    file: File,
    pub(crate) summary: Summary,
}

impl Script {
    /// Reads a whole trace.
    pub fn new(trace: &mut Trace) -> Result<Self, Error> {
        let file = tempfile::tempfile().map_err(Error::scratch)?;
        trace.write_uht(BufWriter::new(&file)).map_err(|error| match error.write_error() {
            Some(cause) => Error::scratch(cause),
            None => error.into(),
        })?;
        Ok(Self { file, summary: *trace.summary() })
    }

    pub(crate) fn open(&self) -> Result<Trace, Error> {
        Ok(Trace::open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?)
    }

    /// The length of a fixed heap for which the user gave none.
    pub(crate) fn default_heap_bytes(&self) -> u64 {
        self.summary.peak_live_bytes.saturating_mul(2).max(64 << 20)
    }
}
