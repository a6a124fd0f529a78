//! How a study tells of its progress.

use std::sync::Arc;

use unheap_replay::available_memory;
use unheap_trace::Trace;

use crate::shared::artifact;

/// Hears of a study's progress, only ever while nothing is being timed.
pub trait Progress: Send + Sync {
    /// Step `index` of `count` equal ones begins, in a stage with this name.
    fn step(&self, stage: &str, index: usize, count: usize);

    /// The current step is this far along, from 0 to 1.
    fn within_step(&self, share: f64);

    /// Something that the user should know, which does not stop the work.
    fn warn(&self, warning: &str);
}

/// Opens a trace whose reading is a stage of its own.
pub(crate) fn open(name: &str, progress: &Arc<dyn Progress>) -> Result<Trace, unheap_trace::Error> {
    let mut trace = artifact::open(name).unwrap_or_else(|| Trace::named(name))?;
    trace.limit_memory(available_memory().unwrap_or(u64::MAX));
    progress.step(&format!("reading {name}"), 0, 1);
    let progress = Arc::clone(progress);
    trace.watch(move |share| progress.within_step(share));
    Ok(trace)
}
