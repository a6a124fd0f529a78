//! What a trace reads its events from.

use crate::builder::TraceBuilder;
use crate::error::Result;

/// Few enough that a batch stays in the processor's cache.
pub(crate) const BATCH_EVENTS: usize = 4096;

/// A file format or a generator.
pub(crate) trait Source {
    /// Makes a few more events. Returns `false`, after adding any warnings, when none are left.
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool>;

    /// How far along it is, from 0 to 1.
    fn progress(&self) -> f64;

    /// The blocks that it keeps in tables of its own, which count towards the limit on memory.
    fn held_blocks(&self) -> u64 {
        0
    }

    /// The line being read, in a text log.
    fn line(&self) -> Option<u64> {
        None
    }
}

/// Events that have all been made already.
impl Source for TraceBuilder {
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        *builder = std::mem::take(self);
        Ok(false)
    }

    fn progress(&self) -> f64 {
        0.0
    }
}
