//! The flags of `unheap diff`.

use anyhow::{Context, Result};

use crate::shared::filter::Filter;
use crate::shared::options::{AcceptedLeaks, Judged};

/// Say whether a result or a recording is worse than an earlier one
#[derive(clap::Parser)]
#[command(name = "diff")]
pub(super) struct Options {
    /// A result of compare, fit or soak, or else a trace
    pub(super) old: String,
    /// Another of the same kind
    pub(super) new: String,
    #[command(flatten)]
    pub(super) thresholds: Thresholds,
    /// Fail a trace in which new code allocates in most frames, however small the rise
    #[arg(long = "no-new-sites")]
    pub(super) forbids_new_sites: bool,
    /// Refuse a new trace that plays under half as long as the old one
    #[arg(long = "no-early-end")]
    pub(super) forbids_early_end: bool,
    #[command(flatten)]
    pub(super) judged: Judged,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) accepted_leaks: AcceptedLeaks,
}

// Each is a share of the old value. Measured noise may raise it.
#[derive(Clone, Copy, clap::Args)]
pub(super) struct Thresholds {
    /// The least rise in a footprint, in live bytes or in a least budget that counts
    #[arg(long = "memory-threshold", value_name = "PERCENT", default_value = "5%", value_parser = percent)]
    pub(super) memory: f64,
    /// The same for time per call
    #[arg(long = "time-threshold", value_name = "PERCENT", default_value = "25%", value_parser = percent)]
    pub(super) time: f64,
    /// The same for slow calls and frames
    #[arg(long = "tail-threshold", value_name = "PERCENT", default_value = "200%", value_parser = percent)]
    pub(super) tails: f64,
    /// The same for the allocations of a trace, and their bytes
    #[arg(long = "allocation-threshold", value_name = "PERCENT", default_value = "5%", value_parser = percent)]
    pub(super) allocations: f64,
}

/// The sign is required, since 0.5 could be a half or a two-hundredth.
fn percent(text: &str) -> Result<f64> {
    let number = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let number = number.filter(|number| (0.0..1e9).contains(number));
    number.map(|number| number / 100.0).context("write it like 5% or 0.5%")
}
