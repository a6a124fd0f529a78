//! `unheap soak`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use unheap_report::Report;
use unheap_report::soak::Soak;
use unheap_studies::soak::{Keeper, Options, soak};
use unheap_studies::{Progress, parse_duration};

use crate::output::{Form, Outputs};
use crate::values::{AcceptedLeaks, Backends, Frames, Partial, Workers, budget, fresh_seed};
use crate::{Outcome, console, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Trace files, or workloads, which get a fresh seed in each lap
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<String>,
    #[command(flatten)]
    backends: Backends,
    /// How long to run, for all back ends together
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Duration,
    /// The seed of the first lap [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    frames: Frames,
    #[command(flatten)]
    leaks: AcceptedLeaks,
    /// The memory that there is: more fails, and growth is timed against it
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    budget: Option<u64>,
    /// Run each back end out of memory after every N laps
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    oom_every: Option<u64>,
    /// Take the Ith of N shares of the back ends, from 1/N; `unheap report` merges the results
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    #[command(flatten)]
    partial: Partial,
    #[command(flatten)]
    workers: Workers,
    /// Save the result as JSON, as it goes; - prints it at the end, in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Save a JUnit report, as it goes
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Save the table as Markdown, as it goes
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save a report with charts, as one HTML file, as it goes
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

struct Saver<'a> {
    outputs: &'a Outputs<'a, Soak>,
    progress: &'a dyn Progress,
    has_begun: bool,
    is_failing: bool,
}

impl Keeper for Saver<'_> {
    /// A disk that is full for a while must not cost the night's run.
    fn keep(&mut self, so_far: &Soak) {
        // Until there is something to lose, a signal may end the process in the usual way.
        if !std::mem::replace(&mut self.has_begun, true) {
            signals::defer_for_good();
        }
        let saved = self.outputs.save_files(so_far);
        if let (Err(error), false) = (&saved, self.is_failing) {
            self.progress.warn(&format!("{error:#}"));
        }
        self.is_failing = saved.is_err();
    }

    fn is_impatient(&self) -> bool {
        signals::received().is_some()
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let forms: [Form<'_, Soak>; 4] = [
        (&arguments.json, Soak::json),
        (&arguments.junit, Soak::junit),
        (&arguments.markdown, Soak::markdown),
        (&arguments.html, Soak::html),
    ];
    let outputs = &Outputs::new(&forms, &arguments.backends.inputs(&arguments.traces))?;
    let options = Options {
        traces: arguments.traces,
        backends: arguments.backends.parse()?,
        time: arguments.time,
        seed: arguments.seed.unwrap_or_else(fresh_seed),
        frames: arguments.frames.frames,
        accepted_leaks: arguments.leaks.accept_leak,
        budget_bytes: arguments.budget,
        oom_every: arguments.oom_every,
        shard: arguments.shard,
        allow_partial: arguments.partial.allow_partial,
        huge_pages: !arguments.workers.no_huge_pages,
        timeout: arguments.workers.timeout,
    };
    let progress = console::progress();
    let mut saver = Saver { outputs, progress: &*progress, has_begun: false, is_failing: false };
    let soak = soak(&options, &progress, &mut saver)?;
    drop(progress);
    outputs.deliver(&soak)?;
    Ok(match signals::received() {
        None => Outcome::of_findings(!soak.has_passed()),
        Some(signal) => Outcome::Status(128 + signal as u8),
    })
}

fn shard(text: &str) -> Result<(usize, usize)> {
    let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
    numbers.filter(|&(i, n)| (1..=n).contains(&i)).context("write it like 2/4, from 1/4 to 4/4")
}
