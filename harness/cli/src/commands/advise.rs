//! `unheap advise`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use unheap_report::Report;
use unheap_report::advise::Advisory;
use unheap_studies::advise::{Hints, Options, advise};

use crate::output::{Form, Outputs};
use crate::values::{AcceptedLeaks, Frames, Partial, Workers, files_of};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, best recorded with --stacks, or a workload
    trace: String,
    /// The allocator that the game has now
    #[arg(short, long, default_value = "system")]
    backend: String,
    #[command(flatten)]
    frames: Frames,
    /// How many sites to show, and to move in the what-if replay
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: u16,
    /// Look through this function or module, as in my_alloc or 'Memory::*'; give it once for each
    #[arg(long, value_name = "NAME")]
    wrapper: Vec<String>,
    /// Do not look through this one
    #[arg(long, value_name = "NAME")]
    not_wrapper: Vec<String>,
    #[command(flatten)]
    leaks: AcceptedLeaks,
    /// Advise on the blocks of this allocator of the engine's too, since it is a general heap
    #[arg(long, value_name = "ALLOCATOR")]
    as_heap: Vec<String>,
    #[command(flatten)]
    partial: Partial,
    #[command(flatten)]
    workers: Workers,
    /// Save the result, with every site, as JSON; - prints it in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Save the advice as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save the advice as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let forms: [Form<'_, Advisory>; 3] = [
        (&arguments.json, Advisory::json),
        (&arguments.markdown, Advisory::markdown),
        (&arguments.html, Advisory::html),
    ];
    let inputs = [files_of(&arguments.backend), vec![arguments.trace.clone()]].concat();
    let outputs = Outputs::new(&forms, &inputs)?;
    let options = Options {
        trace: arguments.trace,
        backend: arguments.backend.parse().context(arguments.backend)?,
        frames: arguments.frames.frames,
        top: arguments.top.into(),
        hints: Hints { wrappers: arguments.wrapper, not_wrappers: arguments.not_wrapper },
        accepted_leaks: arguments.leaks.accept_leak,
        as_heap: arguments.as_heap,
        allow_partial: arguments.partial.allow_partial,
        huge_pages: !arguments.workers.no_huge_pages,
        timeout: arguments.workers.timeout,
    };
    let advisory = advise(&options, &console::progress())?;
    outputs.deliver(&advisory)?;
    Ok(Outcome::of_findings(advisory.failure.is_some()))
}
