//! A trace made ready for many replays.

use std::cell::RefCell;
use std::fs::File;
use std::io::BufWriter;
use std::ops::ControlFlow;
use std::os::fd::AsRawFd;

use unheap_trace::{Summary, Trace};

use crate::plan::{self, Order, StoredPlan, Visit};
use crate::{Error, Interrupted};

/// A private `.uht` copy of a trace. It decodes faster than any text log, works for a pipe, and
/// cannot change between runs. Having no name, it goes when the process does.
#[derive(Debug)]
pub struct Script {
    file: File,
    pub(crate) summary: Summary,
    plans: RefCell<Vec<(Order, StoredPlan)>>,
}

impl Script {
    /// Reads a whole trace.
    pub fn new(trace: &mut Trace) -> Result<Self, Error> {
        let file = tempfile::tempfile().map_err(Error::scratch)?;
        trace.write_uht(BufWriter::new(&file)).map_err(|error| match error.write_error() {
            Some(cause) => Error::scratch(cause),
            None => error.into(),
        })?;
        Ok(Self { file, summary: *trace.summary(), plans: RefCell::default() })
    }

    /// Gives back the disk space that speeds up further replays.
    pub fn drop_plans(&self) {
        self.plans.take();
    }

    /// Calls `visit` with each window of the plan for this order.
    pub(crate) fn play(&self, order: Order, visit: &mut Visit<'_>) -> Result<(), Interrupted> {
        if self.summary.events > StoredPlan::MOST_EVENTS {
            return plan::plan(self.open()?, order, visit);
        }
        let mut plans = self.plans.borrow_mut();
        if let Some((_, stored)) = plans.iter().find(|(planned, _)| *planned == order) {
            return stored.read(visit);
        }
        let mut stored = StoredPlan::new().map_err(Error::scratch)?;
        plan::plan(self.open()?, order, &mut |window| {
            stored.push(window).map_err(Error::scratch)?;
            Ok(ControlFlow::Continue(()))
        })?;
        let played = stored.read(visit);
        plans.push((order, stored));
        played
    }

    fn open(&self) -> Result<Trace, Error> {
        Ok(Trace::open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?)
    }

    /// The length of a fixed heap for which the user gave none.
    pub(crate) fn default_heap_bytes(&self) -> u64 {
        self.summary.peak_live_bytes.saturating_mul(2).max(64 << 20)
    }
}
