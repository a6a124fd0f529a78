//! `unheap stat`.

use std::path::PathBuf;
use std::slice;

use anyhow::Result;
use unheap_report::{Report, Stat};

use crate::output::Outputs;
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as churn:seed=7
    trace: String,
    /// Save the result as JSON; - prints it in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(crate) fn run(Arguments { trace, json }: &Arguments) -> Result<Outcome> {
    let outputs = Outputs::new(&[(json, Stat::json)], slice::from_ref(trace))?;
    let stat = unheap_studies::stat(trace, &console::progress())?;
    outputs.deliver(&stat)?;
    Ok(Outcome::AllWell)
}
