//! `unheap compare`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unheap_report::Report;
use unheap_report::compare::{Comparison, Priority};
use unheap_studies::compare::{Options, Pass, compare};
use unheap_studies::parse_duration;

use crate::output::{Form, Outputs};
use crate::values::{Backends, Frames, Partial, Workers, budget};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Trace files, or workloads such as paths:npcs=100,threads=4
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<String>,
    #[command(flatten)]
    backends: Backends,
    /// What matters most [default: stalls, then speed, then memory]
    #[arg(long = "for", value_name = "GOAL", value_parser = priority())]
    priority: Option<Priority>,
    /// Print the tables of each pass too
    #[arg(long)]
    details: bool,
    /// Runs of the time pass [default: up to 15, and more until the choice is clear]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    runs: Option<u16>,
    /// The passes to run
    #[arg(long = "pass", value_name = "PASS", value_delimiter = ',', value_parser = pass())]
    #[arg(default_value = "time,latency,memory,oom")]
    passes: Vec<Pass>,
    /// Keep to the recorded speed in the latency and memory passes, for an allocator that reads the clock in a way of its own
    #[arg(long)]
    pace: bool,
    #[command(flatten)]
    frames: Frames,
    /// The memory that there is; a back end that needs more is a finding
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    budget: Option<u64>,
    /// Count the frames with more allocator time than this, page faults included; any is a finding
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    frame_budget: Option<Duration>,
    /// The hard cap of the oom pass [default: 256MiB, or 64MiB for a game with only small blocks]
    #[arg(long, value_name = "SIZE", value_parser = cap)]
    oom_cap: Option<u64>,
    #[command(flatten)]
    partial: Partial,
    #[command(flatten)]
    workers: Workers,
    /// Save the result as JSON; - prints it in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Save the main figures as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Save the tables and the verdict as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let forms: [Form<'_, Comparison>; 4] = [
        (&arguments.json, Comparison::json),
        (&arguments.csv, Comparison::csv),
        (&arguments.markdown, Comparison::markdown),
        (&arguments.html, Comparison::html),
    ];
    let outputs = Outputs::new(&forms, &arguments.backends.inputs(&arguments.traces))?;
    let options = Options {
        traces: arguments.traces,
        backends: arguments.backends.parse()?,
        passes: arguments.passes,
        priority: arguments.priority,
        runs: arguments.runs.map(usize::from),
        pace: arguments.pace,
        frames: arguments.frames.frames,
        budget_bytes: arguments.budget,
        frame_budget: arguments.frame_budget,
        oom_cap_bytes: arguments.oom_cap,
        timeout: arguments.workers.timeout,
        allow_partial: arguments.partial.allow_partial,
        huge_pages: !arguments.workers.no_huge_pages,
    };
    let comparison = compare(&options, &console::progress())?;
    let shown = if arguments.details { comparison.document() } else { comparison.brief() };
    outputs.deliver_as(&comparison, &shown)?;
    Ok(Outcome::of_findings(comparison.has_findings()))
}

fn pass() -> impl TypedValueParser<Value = Pass> {
    let named =
        |name: String| Pass::ALL.into_iter().find(|pass| pass.name() == name).ok_or("no pass");
    PossibleValuesParser::new(Pass::ALL.map(Pass::name)).try_map(named)
}

fn priority() -> impl TypedValueParser<Value = Priority> {
    let named =
        |name: String| Priority::ALL.into_iter().find(|it| it.name() == name).ok_or("no goal");
    PossibleValuesParser::new(Priority::ALL.map(Priority::name)).try_map(named)
}

fn cap(text: &str) -> Result<u64> {
    let bytes = unheap_backends::parse_size(text)?;
    ensure!(bytes >= 8 << 20, "allocators map several MiB at a time, so use 8MiB or more");
    Ok(bytes)
}
