//! Where a trace came from, and what its source could not record.

/// A trace's provenance, which survives conversion to `.uht`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The format in which it was first written, such as `heaptrack raw`.
    pub format: String,
    /// The recorded command line, or the workload with all its options.
    pub command: Option<String>,
    /// What the source could not record.
    pub gaps: Vec<Gap>,
    /// Whether the source saw that the program's `main` is written in Rust.
    pub has_rust_main: bool,
    /// The system that the program ran on, such as `Windows`, if that is known not to be Linux.
    pub platform: Option<String>,
}

#[cfg(any(feature = "files", feature = "workloads"))]
impl Origin {
    pub(crate) fn new(format: &str, gaps: &[Gap]) -> Self {
        let gaps = Gap::ALL.into_iter().filter(|gap| gaps.contains(gap)).collect();
        Self { format: format.to_owned(), gaps, ..Self::default() }
    }
}

/// Something that a source could not record. The numbers are bits in a `.uht` header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// Which thread made each call.
    Threads = 0,
    /// When each call was made.
    Time = 1,
    /// Requested alignments.
    Alignment = 2,
    /// Reallocations, and which blocks were zeroed.
    Reallocs = 3,
    /// Which block a free ends.
    BlockIdentity = 4,
    /// Call sites.
    Sites = 5,
    /// Frame marks.
    Frames = 6,
    /// How much of each block was written.
    Touches = 7,
}

impl Gap {
    #[cfg(any(feature = "files", feature = "workloads"))]
    pub(crate) const ALL: [Self; 8] = [
        Self::Threads,
        Self::Time,
        Self::Alignment,
        Self::Reallocs,
        Self::BlockIdentity,
        Self::Sites,
        Self::Frames,
        Self::Touches,
    ];

    /// What is missing, in a word or two.
    pub fn name(self) -> &'static str {
        match self {
            Self::Threads => "threads",
            Self::Time => "time",
            Self::Alignment => "alignment",
            Self::Reallocs => "reallocs",
            Self::BlockIdentity => "block identity",
            Self::Sites => "call sites",
            Self::Frames => "frames",
            Self::Touches => "touched bytes",
        }
    }

    /// What a replay does in its place, and what that means for the figures.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Threads => "one thread makes all calls, so time and footprint are estimates",
            Self::Time => "allocators see no time pass, so footprints miss timed purges",
            Self::Alignment => "blocks get malloc's own, so padding is missing from footprints",
            Self::Reallocs => "each is a free and a malloc, so time per call is an estimate",
            Self::BlockIdentity => "lifetimes are guessed, so fragmentation is an estimate",
            Self::Sites => "calls cannot be traced to code, which changes no figure",
            Self::Frames => "there are no figures per frame",
            Self::Touches => {
                "every page is written, so footprints and touch times are upper bounds"
            }
        }
    }
}
