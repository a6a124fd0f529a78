//! `unheap report`.

use anyhow::Result;
use clap::ArgMatches;
use unheap_studies::Format::{Csv, Html, Json, Junit, Markdown};
use unheap_studies::{Report, read_result};

use crate::output::Outputs;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Results that were saved with --json; the shards of a soak or a gate are merged
    #[arg(value_name = "RESULT.json", required = true)]
    results: Vec<String>,
}

pub(crate) fn with_output_flags(command: clap::Command) -> clap::Command {
    Outputs::add_flags(command, &[Markdown, Html, Csv, Junit, Json], true)
}

pub(crate) fn run(arguments: &Arguments, flags: &ArgMatches) -> Result<()> {
    let outputs = Outputs::of(flags);
    outputs.check(&arguments.results)?;
    let mut results: Vec<Box<dyn Report>> = Vec::new();
    for name in &arguments.results {
        let result = read_result(name.as_ref())?;
        if !results.iter_mut().any(|earlier| earlier.merge(&*result)) {
            results.push(result);
        }
    }
    outputs.deliver(&Vec::from_iter(results.iter().map(Box::as_ref)))
}
