//! A trace's totals.

/// Totals over the events read so far. Sizes are requested bytes unless named otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Events, thread starts apart: the rows of the trace as CSV.
    pub events: u64,
    /// Successful allocations. A realloc counts as one.
    pub allocations: u64,
    /// The allocations that were reallocs.
    pub reallocs: u64,
    /// The new blocks that had a declared lifetime.
    pub declared: u64,
    /// Frees of known blocks.
    pub frees: u64,
    /// Bytes live now.
    pub live_bytes: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
    /// The most touched bytes live at once.
    pub peak_touched_bytes: u64,
    /// The most blocks live at once.
    pub peak_live_blocks: u64,
    /// The largest single request.
    pub largest_block_bytes: u64,
    /// Threads that allocated or freed.
    pub threads: u64,
    /// All threads, even those that made no call.
    pub started_threads: u64,
    /// The most threads alive at once.
    pub peak_live_threads: u64,
    /// Frame marks.
    pub frames: u64,
    /// Marks of loading, play or a level.
    pub phase_marks: u64,
    /// The time of the latest event.
    pub duration_ms: u32,
}

impl Summary {
    /// Calls to the allocator: allocations and frees.
    pub fn calls(&self) -> u64 {
        self.allocations + self.frees
    }
}
