//! The flags of `unheap hunt`.

use std::time::Duration;

use anyhow::{Result, ensure};
use unheap_backends::Spec;

use super::limits::LEAST_LIVE_BOUND;
use super::result::Goal;
use crate::shared::options::fresh_seed;
use crate::shared::text::parse_duration;

/// Search for the trace that makes a back end fragment or stall the most
#[derive(clap::Parser)]
#[command(name = "hunt")]
pub(super) struct Options {
    /// The back end, such as mimalloc:purge_delay=0; see `unheap list`
    #[arg(short, long, value_name = "BACKEND")]
    pub(super) backend: Spec,
    /// What to make as bad as possible: footprint over live bytes, or the slowest call
    #[arg(long = "for", value_name = "GOAL")]
    pub(super) goal: Goal,
    /// The file for the worst trace, whose name ends in .uht or .csv
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    // Text, since the command that replays the trace must name it.
    pub(super) output: String,
    /// The time for everything: searching, shrinking and the final measurement
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    pub(super) time: Duration,
    /// The most bytes that a trace may have live at once
    #[arg(long = "live", value_name = "SIZE", default_value = "64MiB", value_parser = parse_live)]
    pub(super) live_bound_bytes: u64,
    /// Picks the random starts and mutations [default: a fresh one]
    #[arg(long, value_name = "N", default_value_t = fresh_seed(), hide_default_value = true)]
    pub(super) seed: u64,
}

fn parse_live(text: &str) -> Result<u64> {
    let (bytes, least_kib) = (unheap_backends::parse_size(text)?, LEAST_LIVE_BOUND >> 10);
    ensure!(
        bytes >= LEAST_LIVE_BOUND,
        "so little leaves no room for a pattern; use {least_kib}KiB or more"
    );
    Ok(bytes)
}
