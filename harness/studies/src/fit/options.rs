//! The flags of `unheap fit`.

use std::path::PathBuf;

use crate::shared::filter::Filter;
use crate::shared::options::{Backends, Judged, Workers, parse_budget};

/// Find the least memory that each back end needs, and hold a trace to its budgets
#[derive(clap::Parser)]
#[command(name = "fit")]
pub(super) struct Options {
    /// A trace file, or a workload such as levels:seed=7
    pub(super) trace: String,
    #[command(flatten)]
    pub(super) backends: Backends,
    /// The memory that there is; a back end that needs more is a finding
    #[arg(long = "budget", value_name = "SIZE", value_parser = parse_budget)]
    pub(super) budget_bytes: Option<u64>,
    /// A TOML file of budgets for tags, and limits for frames and threads
    #[arg(long, value_name = "FILE")]
    pub(super) budget_file: Option<PathBuf>,
    #[command(flatten)]
    pub(super) judged: Judged,
    #[command(flatten)]
    pub(super) filter: Filter,
    /// Keep to the recorded speed, for an allocator that reads the clock in a way of its own
    #[arg(long)]
    pub(super) pace: bool,
    #[command(flatten)]
    pub(super) workers: Workers,
}
