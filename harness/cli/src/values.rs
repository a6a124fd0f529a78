//! Values that several commands' options take.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use unheap_backends::Spec;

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
}

pub(crate) fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| anyhow!("write a duration above 0 like 250us, 16ms, 30s or 8h"))
}

/// Short enough to type, and to pass through any JSON reader.
pub(crate) fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000
}
