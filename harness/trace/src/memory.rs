//! The recorded process's own memory, which shows how much of it a trace explains.

/// Resident or swapped memory that no file backs, less the recorder's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessMemory {
    /// The most that the process held at once.
    pub peak_bytes: u64,
    /// What it was used for, at the largest of the moments that were looked at closely.
    pub usage: MemoryUsage,
    /// Its course, in order of time.
    pub samples: Vec<MemorySample>,
}

impl ProcessMemory {
    /// The most samples that a trace keeps.
    pub const MAX_SAMPLES: usize = 4096;
}

/// A process's memory at one moment, by what it is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Where the trace's blocks lie or once lay, so with their allocator's overhead.
    pub heap_bytes: u64,
    /// Threads' and fibers' stacks.
    pub stack_bytes: u64,
    /// Global variables of the program and its libraries.
    pub static_bytes: u64,
    /// What graphics drivers mapped for themselves, and code that a JIT made.
    pub driver_and_jit_bytes: u64,
    /// The rest, which the program took from the kernel and no recorded block explains.
    pub unexplained_bytes: u64,
}

impl MemoryUsage {
    /// All of it.
    pub fn total_bytes(&self) -> u64 {
        self.parts().into_iter().fold(0, u64::saturating_add)
    }

    /// The share of it that the trace explains, from 0 to 1. Of no memory, none is missed.
    pub fn heap_share(&self) -> f64 {
        match self.total_bytes() {
            0 => 1.0,
            total => self.heap_bytes as f64 / total as f64,
        }
    }

    /// All but the heap.
    pub fn outside_heap_bytes(&self) -> u64 {
        self.total_bytes() - self.heap_bytes
    }

    pub(crate) fn parts(&self) -> [u64; 5] {
        [
            self.heap_bytes,
            self.stack_bytes,
            self.static_bytes,
            self.driver_and_jit_bytes,
            self.unexplained_bytes,
        ]
    }
}

/// The most memory that a process was seen to hold from one time until the next sample's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemorySample {
    /// On the clock of the trace's events.
    pub time_ms: u32,
    /// The memory.
    pub bytes: u64,
}
