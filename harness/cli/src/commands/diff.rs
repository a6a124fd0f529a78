//! `unheap diff`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use unheap_report::Report;
use unheap_report::diff::Diff;
use unheap_studies::diff::{Options, Thresholds, diff};

use crate::output::{Form, Outputs};
use crate::values::{AcceptedLeaks, Frames, Partial};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A result of compare, fit or soak, or else a trace
    old: String,
    /// Another of the same kind
    new: String,
    /// The least rise in a footprint, in live bytes or in a least budget that counts
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percent)]
    memory_threshold: f64,
    /// The same for time per call
    #[arg(long, value_name = "PERCENT", default_value = "25%", value_parser = percent)]
    time_threshold: f64,
    /// The same for slow calls and frames
    #[arg(long, value_name = "PERCENT", default_value = "200%", value_parser = percent)]
    tail_threshold: f64,
    /// The same for the allocations of a trace, and their bytes
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percent)]
    allocation_threshold: f64,
    #[command(flatten)]
    frames: Frames,
    #[command(flatten)]
    leaks: AcceptedLeaks,
    #[command(flatten)]
    partial: Partial,
    /// Save the result as JSON; - prints it in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Save the tables and the verdict as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let forms: [Form<'_, Diff>; 3] = [
        (&arguments.json, Diff::json),
        (&arguments.markdown, Diff::markdown),
        (&arguments.html, Diff::html),
    ];
    let outputs = Outputs::new(&forms, &[arguments.old.clone(), arguments.new.clone()])?;
    let thresholds = Thresholds {
        memory: arguments.memory_threshold,
        time: arguments.time_threshold,
        tails: arguments.tail_threshold,
        allocations: arguments.allocation_threshold,
    };
    let options = Options {
        thresholds,
        frames: arguments.frames.frames,
        accepted_leaks: arguments.leaks.accept_leak.clone(),
        allow_partial: arguments.partial.allow_partial,
    };
    let inputs = [arguments.old.as_str(), &arguments.new];
    let diff = diff(inputs, &options, &console::progress())?;
    // The warnings have gone to standard error.
    outputs.deliver_as(&diff, &Diff { warnings: Vec::new(), ..diff.clone() }.document())?;
    Ok(Outcome::of_findings(diff.has_findings()))
}

/// The sign is required, since 0.5 could be a half or a two-hundredth.
fn percent(text: &str) -> Result<f64> {
    let number = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let number = number.filter(|number| (0.0..1e9).contains(number));
    number.map(|number| number / 100.0).context("write it like 5% or 0.5%")
}
