//! `unheap hunt`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unheap_report::Report;
use unheap_report::hunt::{Goal, Hunt};
use unheap_studies::hunt::{LEAST_LIVE_BOUND, Options, hunt};
use unheap_studies::parse_duration;

use crate::output::{Outputs, TraceFile, check_distinct};
use crate::values::{files_of, fresh_seed};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The back end, such as mimalloc:purge_delay=0; see `unheap list`
    #[arg(short, long, value_name = "BACKEND")]
    backend: String,
    /// What to make as bad as possible: footprint over live bytes, or the slowest call
    #[arg(long = "for", value_name = "GOAL", value_parser = goal())]
    goal: Goal,
    /// The file for the worst trace, whose name ends in .uht or .csv
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    // Text, since the command that replays the trace must name it.
    output: String,
    /// The time for everything: searching, shrinking and the final measurement
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    time: Duration,
    /// The most bytes that a trace may have live at once
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = live)]
    live: u64,
    /// Picks the random starts and mutations [default: a fresh one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Save the result as JSON; - prints it in place of the report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let Arguments { backend, output, json, .. } = arguments;
    let inputs = files_of(backend);
    let file = TraceFile::new(output.as_ref(), &inputs)?;
    let outputs = Outputs::new(&[(json, Hunt::json)], &inputs)?;
    json.iter().try_for_each(|json| check_distinct(json, output.as_ref()))?;
    let options = Options {
        backend: backend.parse().context(backend.clone())?,
        goal: arguments.goal,
        time: arguments.time,
        live_bound_bytes: arguments.live,
        seed: arguments.seed.unwrap_or_else(fresh_seed),
        trace_name: output.clone(),
    };
    let (result, mut trace) = hunt(&options, &console::progress())?;
    // A trace that cannot be saved does not cost the report.
    file.write(&mut trace).and(outputs.deliver(&result))?;
    Ok(if result.has_finding() { Outcome::Finding } else { Outcome::AllWell })
}

fn goal() -> impl TypedValueParser<Value = Goal> {
    let named =
        |name: String| Goal::ALL.into_iter().find(|goal| goal.name() == name).ok_or("no goal");
    PossibleValuesParser::new(Goal::ALL.map(Goal::name)).try_map(named)
}

fn live(text: &str) -> Result<u64> {
    let bytes = unheap_backends::parse_size(text)?;
    ensure!(
        bytes >= LEAST_LIVE_BOUND,
        "so little leaves no room for a pattern; use {}KiB or more",
        LEAST_LIVE_BOUND >> 10
    );
    Ok(bytes)
}
