//! The result of `unheap top`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};
use unheap_report::Unit;

use super::export::Profile;
use crate::shared::result::{CallTree, Coverage, Gap, HolderKind, Location, Play, Wrapper};
use crate::shared::series::Series;

/// Each list has the largest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Top {
    pub trace: String,
    pub by: Measure,
    /// How many rows are shown.
    pub top: u64,
    /// The call tree that is shown as text.
    pub tree: Option<Direction>,
    /// `None` for the whole trace.
    pub play: Option<Play>,
    /// The flags that left blocks out.
    pub filter: Option<String>,
    pub peak_live_bytes: u64,
    pub peak_event: u64,
    pub peak_frame: Option<u64>,
    pub total: Usage,
    pub sites: Vec<Site>,
    /// The drivers and system libraries, whose sites are not among `sites`.
    pub libraries: Vec<Group>,
    pub tags: Vec<Group>,
    pub threads: Vec<Group>,
    pub modules: Vec<Group>,
    pub allocators: Vec<Group>,
    pub busiest_frames: Vec<BusyFrame>,
    pub frame_allocations: Option<Series>,
    /// For `by` from the top down, the same from the bottom up, and then the others.
    pub call_trees: Vec<CallTree>,
    pub wrappers: Vec<Wrapper>,
    pub gaps: Vec<Gap>,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Every stack, for export.
    #[serde(skip)]
    pub(super) profile: Option<Profile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Measure {
    /// Bytes that are live when the most are
    #[default]
    Peak,
    /// The count of allocations
    Allocations,
    /// Bytes allocated, freed or not
    Bytes,
    /// Bytes that were never freed
    Leaked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Direction {
    /// From main to the sites
    TopDown,
    /// From each site to its callers
    BottomUp,
}

/// Sizes are as requested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub peak_bytes: u64,
    pub peak_blocks: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub leaked_bytes: u64,
    pub leaked_blocks: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Site {
    pub kind: HolderKind,
    #[serde(flatten)]
    pub location: Location,
    /// Those of `usage` that go with the measure.
    pub bytes: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// Those of its largest stack, from the innermost. Only the sites that are shown have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Location>,
}

/// The blocks of one library, tag, thread, module or allocator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    /// `None` for the blocks that have none.
    pub name: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BusyFrame {
    pub frame: u64,
    pub allocations: u64,
    pub bytes: u64,
}

impl Measure {
    pub(super) const ALL: [Self; 4] = [Self::Peak, Self::Allocations, Self::Bytes, Self::Leaked];

    pub(super) fn of(self, usage: &Usage) -> u64 {
        if self == Self::Allocations { usage.allocations } else { self.bytes_of(usage) }
    }

    pub(super) fn bytes_of(self, usage: &Usage) -> u64 {
        match self {
            Self::Peak => usage.peak_bytes,
            Self::Allocations | Self::Bytes => usage.allocated_bytes,
            Self::Leaked => usage.leaked_bytes,
        }
    }

    pub(super) fn unit(self) -> Unit {
        if self == Self::Allocations { Unit::Count } else { Unit::Bytes }
    }

    pub(super) fn name(self) -> &'static str {
        ["bytes at the peak", "allocations", "bytes allocated", "bytes never freed"][self as usize]
    }
}

impl Usage {
    pub(super) fn add(&mut self, other: &Self) {
        self.peak_bytes += other.peak_bytes;
        self.peak_blocks += other.peak_blocks;
        self.allocations += other.allocations;
        self.allocated_bytes = self.allocated_bytes.saturating_add(other.allocated_bytes);
        self.leaked_bytes += other.leaked_bytes;
        self.leaked_blocks += other.leaked_blocks;
    }
}
