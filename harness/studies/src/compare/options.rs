//! The flags of `unheap compare`.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::result::Priority;
use crate::shared::options::{Backends, Judged, Workers, parse_budget};
use crate::shared::result::Pass;
use crate::shared::text::parse_duration;

/// Say which back end to ship; the first -b is the one that the game has now
#[derive(clap::Parser)]
#[command(name = "compare")]
pub(super) struct Options {
    /// Trace files, or workloads such as paths:npcs=100,threads=4
    #[arg(value_name = "TRACE", required = true)]
    pub(super) traces: Vec<String>,
    #[command(flatten)]
    pub(super) backends: Backends,
    /// What matters most [default: stalls, then speed, then memory]
    #[arg(long = "for", value_name = "GOAL")]
    pub(super) priority: Option<Priority>,
    /// Runs of the time pass [default: up to 15, and more until the choice is clear]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=65535))]
    pub(super) runs: Option<u64>,
    /// The passes to run
    #[arg(long = "pass", value_name = "PASS", value_delimiter = ',')]
    #[arg(default_value = "time,latency,memory,oom")]
    pub(super) passes: Vec<Pass>,
    /// Keep to the recorded speed in the latency and memory passes, for an allocator that reads the clock in a way of its own
    #[arg(long)]
    pub(super) pace: bool,
    #[command(flatten)]
    pub(super) judged: Judged,
    /// The memory that there is; a back end that needs more is a finding
    #[arg(long = "budget", value_name = "SIZE", value_parser = parse_budget)]
    pub(super) budget_bytes: Option<u64>,
    /// Count the frames with more allocator time than this, page faults included; any is a finding
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) frame_budget: Option<Duration>,
    /// The hard cap of the oom pass [default: 256MiB, or 64MiB for a game with only small blocks]
    #[arg(long = "oom-cap", value_name = "SIZE", value_parser = parse_cap)]
    pub(super) oom_cap_bytes: Option<u64>,
    #[command(flatten)]
    pub(super) workers: Workers,
}

fn parse_cap(text: &str) -> Result<u64> {
    let bytes = unheap_backends::parse_size(text)?;
    ensure!(bytes >= 8 << 20, "allocators map several MiB at a time, so use 8MiB or more");
    Ok(bytes)
}
