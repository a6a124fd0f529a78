//! `unheap fit`.

use std::path::PathBuf;

use anyhow::Result;
use unheap_report::Report;
use unheap_report::fit::Fit;
use unheap_studies::fit::{Options, fit};

use crate::output::{Form, Outputs};
use crate::values::{Backends, Frames, Partial, Workers, budget};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as levels:seed=7
    trace: String,
    #[command(flatten)]
    backends: Backends,
    /// The memory that there is; a back end that needs more is a finding
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    budget: Option<u64>,
    /// A TOML file of budgets for tags, and limits for frames and threads
    #[arg(long, value_name = "FILE")]
    budget_file: Option<PathBuf>,
    #[command(flatten)]
    frames: Frames,
    /// Keep to the recorded speed, so that purge timers fire
    #[arg(long)]
    pace: bool,
    #[command(flatten)]
    partial: Partial,
    #[command(flatten)]
    workers: Workers,
    /// Save the result as JSON; - prints it in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Save the tables as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let forms: [Form<'_, Fit>; 3] = [
        (&arguments.json, Fit::json),
        (&arguments.markdown, Fit::markdown),
        (&arguments.html, Fit::html),
    ];
    let budget_file = arguments.budget_file.iter().map(|path| path.display().to_string());
    let files = Vec::from_iter(budget_file.chain([arguments.trace.clone()]));
    let outputs = Outputs::new(&forms, &arguments.backends.inputs(&files))?;
    let options = Options {
        trace: arguments.trace,
        frames: arguments.frames.frames,
        backends: arguments.backends.parse()?,
        budget_bytes: arguments.budget,
        budget_file: arguments.budget_file,
        pace: arguments.pace,
        allow_partial: arguments.partial.allow_partial,
        huge_pages: !arguments.workers.no_huge_pages,
        timeout: arguments.workers.timeout,
    };
    let fit = fit(&options, &console::progress())?;
    outputs.deliver(&fit)?;
    Ok(Outcome::of_findings(fit.has_findings()))
}
