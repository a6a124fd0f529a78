//! `unheap stat`.

use std::path::PathBuf;
use std::slice;

use anyhow::Result;
use unheap_report::{Report, Stat};
use unheap_studies::FrameChoice;

use crate::output::Outputs;
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as churn:seed=7
    trace: String,
    /// Count only these frames, such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END")]
    frames: Option<FrameChoice>,
    /// Save the result as JSON; - prints it in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(crate) fn run(Arguments { trace, frames, json }: &Arguments) -> Result<Outcome> {
    let outputs = Outputs::new(&[(json, Stat::json)], slice::from_ref(trace))?;
    let stat = unheap_studies::stat(trace, frames.unwrap_or_default(), &console::progress())?;
    outputs.deliver(&stat)?;
    Ok(Outcome::AllWell)
}
