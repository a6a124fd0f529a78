//! What a trace holds.

use serde::{Deserialize, Serialize};

use super::partial_trace::Coverage;
use super::play::Play;
use super::process::RecordedProcess;

/// The result of `unheap stat`. Sizes are requested bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stat {
    /// The trace, as typed.
    pub trace: String,
    /// The format in which it was first written.
    pub format: String,
    /// The recorded command, or the workload with all its options.
    pub command: Option<String>,
    /// The system that the game ran on, if that is known not to be Linux.
    pub platform: Option<String>,
    /// The functions through which it is replayed: `malloc` or `rust`.
    pub api: Option<String>,
    /// Events of all kinds.
    pub events: u64,
    /// Successful allocations, reallocs among them.
    pub allocations: u64,
    pub reallocs: u64,
    /// New blocks with a declared lifetime.
    pub declared: u64,
    /// Frees of known blocks.
    pub frees: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
    /// The most touched bytes live at once.
    pub peak_touched_bytes: u64,
    pub end_live_bytes: u64,
    /// The most blocks live at once.
    pub peak_live_blocks: u64,
    pub largest_block_bytes: u64,
    /// Threads that made a call.
    pub threads: u64,
    /// Frame marks.
    pub frames: u64,
    /// The recorded length.
    pub duration_ns: Option<u64>,
    /// Whether it says how much of each block was written. If not, all of each counts.
    pub knows_touches: bool,
    /// What the source could not record.
    pub gaps: Vec<Gap>,
    /// What was odd in the source.
    pub warnings: Vec<String>,
    /// Whether it misses too much of the game's heap to judge by.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The process's own memory.
    #[serde(flatten)]
    pub process: RecordedProcess,
    /// The first frame of play, and one past its last.
    pub play_frames: Option<[u64; 2]>,
    /// The part of the run that is judged, and the rest.
    pub play: Option<Play>,
    /// Marks of loading, play or a level.
    #[serde(default)]
    pub phase_marks: u64,
    /// The first of those marks. Only `unheap stat` lists them, and the next two.
    pub phases: Option<Vec<PhaseMark>>,
    /// The subsystems, from the one with the highest peak.
    pub tags: Option<Vec<NamedBlocks>>,
    /// The engine's own allocators, in the same order.
    pub allocators: Option<Vec<NamedBlocks>>,
}

/// Where a part of the run begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PhaseMark {
    /// `loading`, `play` or `level`.
    pub phase: String,
    /// A level's name.
    pub name: Option<String>,
    /// The frame that the mark is in, if the trace has frames.
    pub frame: Option<u64>,
    /// The mark's number among the events.
    pub event: u64,
}

/// The blocks that have one tag, or that one of the engine's allocators served.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedBlocks {
    /// The tag or the allocator.
    pub name: String,
    /// Successful allocations, reallocs among them.
    pub allocations: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
}

/// Something that a trace's source could not record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub missing: String,
    /// What that means for the figures.
    pub consequence: String,
}

impl Gap {
    pub(crate) fn is(&self, gap: unheap_trace::Gap) -> bool {
        self.missing == gap.name()
    }
}

impl Stat {
    pub(crate) fn calls(&self) -> u64 {
        self.allocations.saturating_add(self.frees)
    }

    /// Whether the trace's source could not record this.
    pub(crate) fn lacks(&self, gap: unheap_trace::Gap) -> bool {
        self.gaps.iter().any(|own| own.is(gap))
    }
}
