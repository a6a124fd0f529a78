//! The result of `unheap advise`. `docs/reference/results.md` gives each key's meaning.

use serde::{Deserialize, Serialize};

use crate::shared::result::{
    CallTree, Coverage, Failure, Gap, HolderKind, Leak, Location, Machine, Play, Wrapper,
};
use crate::shared::sites::{Element, Language};
use crate::shared::statistics::Spread;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AdviceResult {
    pub trace: String,
    pub backend: String,
    pub api: Option<String>,
    /// The first, and one past the last.
    pub frames: Option<[u64; 2]>,
    pub play: Option<Play>,
    /// The flags that left blocks out.
    pub filter: Option<String>,
    /// How many sites are shown, and moved.
    pub top: u64,
    /// Costliest first.
    pub sites: Vec<SiteAdvice>,
    pub leaks: Vec<Leak>,
    pub served: Vec<Served>,
    pub libraries: Vec<Library>,
    pub call_trees: Vec<CallTree>,
    pub what_if: Option<WhatIf>,
    pub pins: Option<Pins>,
    pub wrappers: Vec<Wrapper>,
    pub gaps: Vec<Gap>,
    pub platform: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub failure: Option<Failure>,
    pub machine: Machine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SiteAdvice {
    #[serde(flatten)]
    pub subject: AdviceTarget,
    pub advice: Advice,
    pub language: Option<Language>,
    pub element: Option<Element>,
    pub allocations: u64,
    pub buffers: u64,
    pub calls: u64,
    pub bytes: u64,
    pub ns: Option<f64>,
    pub active_frames: Option<u64>,
    /// The median and the largest.
    pub size_bytes: [u64; 2],
    pub peak_live_blocks: u64,
    pub peak_live_bytes: u64,
    pub grown_at: Option<Location>,
    #[serde(flatten)]
    pub cures: Cures,
    pub ruled_out: Option<RuledOut>,
    pub what_if: Option<SiteWhatIf>,
}

/// What advice is given for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AdviceTarget {
    pub kind: HolderKind,
    #[serde(flatten)]
    pub location: Location,
    pub callers: Vec<Location>,
    /// The advice holds only when the site is reached through this many of `callers`.
    pub required_callers: u64,
    /// Whether some of the site's callers are advised apart, and this is the rest.
    pub is_remainder: bool,
}

/// What one of the engine's own allocators served in play.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Served {
    /// `None` for blocks that only declare a lifetime.
    pub allocator: Option<String>,
    pub allocations: u64,
}

/// What a driver or a system library allocated in play.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Library {
    pub module: String,
    pub allocations: u64,
}

/// A cure that would be a bug, since some of the whole run's buffers break its rule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RuledOut {
    pub advice: Advice,
    pub escapes: u64,
    pub buffers: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Advice {
    FrameArena,
    Inline,
    Pool,
    Reserve,
    Leak,
    #[default]
    Keep,
}

impl Advice {
    pub(crate) fn name(self) -> &'static str {
        ["frame-arena", "inline", "pool", "reserve", "leak", "keep"][self as usize]
    }

    /// Whether a what-if replay can try it.
    pub(crate) fn is_a_move(self) -> bool {
        !matches!(self, Self::Leak | Self::Keep)
    }
}

/// Each cure that suits a site, with its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cures {
    pub frame_arena: Option<FrameArena>,
    pub inline: Option<Inline>,
    pub pool: Option<Pool>,
    pub reserve: Option<Reserve>,
    pub leak: Option<LeakGrowth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrameArena {
    pub p99_bytes: u64,
    pub worst_bytes: u64,
    pub escape_share: f64,
    #[serde(default)]
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inline {
    pub buffer_bytes: u64,
    pub spill_rate: f64,
    pub escape_share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub block_bytes: u64,
    pub capacity: u64,
    pub spill_rate: f64,
    pub is_shared: bool,
    pub size_class_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reserve {
    pub capacity_bytes: u64,
    pub growths: u64,
    pub spared_share: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LeakGrowth {
    pub grown_bytes: u64,
    pub bytes_per_frame: Option<f64>,
    pub is_accepted: bool,
}

/// One site's part in the what-if replay. A pair is before and after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SiteWhatIf {
    /// As learnt on the first half.
    pub advice: Advice,
    pub bytes: Option<u64>,
    pub buffers: u64,
    pub heap_calls: [u64; 2],
    pub spills: u64,
    pub escapes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WhatIf {
    pub learnt_frames: Option<[u64; 2]>,
    pub replayed_frames: Option<[u64; 2]>,
    pub moved_sites: u64,
    pub heap_calls: [u64; 2],
    pub heap_bytes: [u64; 2],
    pub spills: u64,
    pub escapes: u64,
    pub time: Option<Saving>,
    pub time_touched: Option<Saving>,
    pub peak_footprint_bytes: Option<[u64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saving {
    pub ns: [f64; 2],
    pub saved_ns: Spread,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pins {
    pub event: u64,
    pub frame: Option<u64>,
    pub sites: Vec<Pin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    #[serde(flatten)]
    pub subject: AdviceTarget,
    pub blocks: u64,
    pub pinned_bytes: u64,
}
