//! Values that several commands' options take.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unheap_backends::Spec;
use unheap_studies::{FrameChoice, parse_duration};

#[derive(clap::Args)]
pub(crate) struct Backends {
    /// A back end, such as mimalloc:purge_delay=0; give it once for each, and see `unheap list`
    #[arg(short = 'b', long = "backend", value_name = "BACKEND")]
    #[arg(default_values = ["system", "mimalloc", "jemalloc", "arena"])]
    typed: Vec<String>,
}

impl Backends {
    pub(crate) fn parse(&self) -> Result<Vec<Spec>> {
        self.typed.iter().map(|typed| typed.parse().context(typed.clone())).collect()
    }

    /// The files that a run of these traces may read.
    pub(crate) fn inputs(&self, traces: &[String]) -> Vec<String> {
        self.typed.iter().flat_map(|typed| files_of(typed)).chain(traces.to_vec()).collect()
    }
}

/// A back end's arguments, any of which may name its library.
pub(crate) fn files_of(backend: &str) -> Vec<String> {
    backend.split_once(':').iter().flat_map(|(_, all)| all.split(',')).map(str::to_owned).collect()
}

/// How the back ends are run.
#[derive(clap::Args)]
pub(crate) struct Workers {
    /// How long a back end may make no progress before it counts as hung
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    pub(crate) timeout: Duration,
    /// Deny every back end transparent huge pages
    #[arg(long)]
    pub(crate) no_huge_pages: bool,
}

/// Which part of a trace to judge.
#[derive(clap::Args)]
pub(crate) struct Frames {
    /// The frames to judge: play, all, or a range such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END", default_value = "play")]
    pub(crate) frames: FrameChoice,
}

/// Sites whose growth the user knows to be bounded.
#[derive(clap::Args)]
pub(crate) struct AcceptedLeaks {
    /// Take this site's growth for no leak, as in push_replay or 'Cache::*'; give it once for each
    #[arg(long, value_name = "SITE", allow_hyphen_values = true)]
    pub(crate) accept_leak: Vec<String>,
}

/// What to do with a trace that misses too much of the game's heap.
#[derive(clap::Args)]
pub(crate) struct Partial {
    /// Take a partial trace, though the result covers only what was recorded
    #[arg(long)]
    pub(crate) allow_partial: bool,
}

pub(crate) fn budget(text: &str) -> Result<u64> {
    let bytes = unheap_backends::parse_size(text)?;
    ensure!((1..=1 << 44).contains(&bytes), "use a size from 1 byte to 16TiB");
    Ok(bytes)
}

/// Short enough to type, and to pass through any JSON reader.
pub(crate) fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000
}
