//! The flags of `unheap soak`.

use std::time::Duration;

use crate::shared::options::{AcceptedLeaks, Backends, Judged, Workers, fresh_seed, parse_budget};
use crate::shared::result::Shard;
use crate::shared::text::parse_duration;

/// Loop traces for a long time, saving as it goes, and judge whether each back end stays stable
#[derive(clap::Parser)]
#[command(name = "soak")]
pub(super) struct Options {
    /// Trace files, or workloads, which get a fresh seed in each lap
    #[arg(value_name = "TRACE", required = true)]
    pub(super) traces: Vec<String>,
    #[command(flatten)]
    pub(super) backends: Backends,
    /// How long to run, for all back ends together
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) time: Duration,
    /// The seed of the first lap [default: a new one each time]
    #[arg(long, value_name = "N", default_value_t = fresh_seed(), hide_default_value = true)]
    pub(super) seed: u64,
    #[command(flatten)]
    pub(super) judged: Judged,
    #[command(flatten)]
    pub(super) accepted_leaks: AcceptedLeaks,
    /// The memory that there is: more fails, and growth is timed against it
    #[arg(long = "budget", value_name = "SIZE", value_parser = parse_budget)]
    pub(super) budget_bytes: Option<u64>,
    /// Run each back end out of memory after every N laps
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) oom_every: Option<u64>,
    /// Take the Ith of N shares of the back ends, from 1/N; `unheap report` merges the results
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
    #[command(flatten)]
    pub(super) workers: Workers,
}
