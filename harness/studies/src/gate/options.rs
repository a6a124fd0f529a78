//! The flags of `unheap gate`.

use std::path::PathBuf;

use crate::shared::result::Shard;

/// Hold each scenario of unheap.toml to its baseline and its budgets, and write the reports
#[derive(clap::Parser)]
#[command(name = "gate")]
pub(super) struct Options {
    /// Make this run the baseline
    #[arg(long)]
    pub(super) update: bool,
    /// The scenarios; the paths in this file start from its folder
    #[arg(long, value_name = "FILE", default_value = "unheap.toml")]
    pub(super) config: PathBuf,
    /// Run only the scenario with this name; give it once for each
    #[arg(long = "scenario", value_name = "NAME", conflicts_with = "shard")]
    pub(super) scenarios: Vec<String>,
    /// Take the Ith of N shares of the scenarios, from 1/N; `unheap report` merges the results
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
}
