//! The flags of `unheap tune`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::family::Setting;
use crate::compare::Priority;
use crate::shared::options::{Backends, Judged, Workers, parse_budget};
use crate::shared::text::parse_duration;

/// Search the back ends' settings for the best; the first -b is the one that the game has now
#[derive(clap::Parser)]
#[command(name = "tune")]
pub(super) struct Options {
    /// A trace file, or a workload such as paths:npcs=100,threads=4
    #[arg(value_name = "TRACE")]
    pub(super) trace: String,
    #[command(flatten)]
    pub(super) backends: Backends,
    /// What matters most [default: speed, at little cost in memory]
    #[arg(long = "for", value_name = "GOAL")]
    pub(super) priority: Option<Priority>,
    /// The memory that there is
    #[arg(long = "budget", value_name = "SIZE", value_parser = parse_budget)]
    pub(super) budget_bytes: Option<u64>,
    /// How long all of it may take
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    pub(super) time: Duration,
    /// A setting of your own to try, such as MY_CACHE=0,64,256; give it once for each
    #[arg(long = "setting", value_name = "NAME=VALUE,...", value_parser = parse_choices)]
    pub(super) choices: Vec<Choices>,
    #[command(flatten)]
    pub(super) judged: Judged,
    #[command(flatten)]
    pub(super) workers: Workers,
}

/// The values to try for one setting.
#[derive(Clone)]
pub(super) struct Choices(pub(super) Vec<Setting>);

fn parse_choices(text: &str) -> Result<Choices> {
    let choices = text.split_once('=').and_then(|(name, values)| {
        values.split(',').map(|value| Setting::new(name.trim(), value.trim())).collect()
    });
    choices.map(Choices).context("write it like MY_CACHE=0,64,256")
}
