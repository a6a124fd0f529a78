//! `unheap report`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use unheap_report::Collection;
use unheap_studies::read_result;

use crate::Outcome;
use crate::output::{Form, Outputs};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Results that were saved with --json; the shards of a soak are merged
    #[arg(value_name = "RESULT.json", required = true)]
    results: Vec<String>,
    /// Print the tables of each pass of a comparison too
    #[arg(long)]
    details: bool,
    /// Save them all as Markdown; - prints that in place of the tables
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Save a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Save the main figures of the comparisons as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Save the soaks as a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Save the merged shards as one result
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(crate) fn run(
    Arguments { results, details, markdown, html, csv, junit, json }: &Arguments,
) -> Result<Outcome> {
    let forms: [Form<'_, Collection>; 5] = [
        (markdown, |all| all.document().markdown()),
        (html, Collection::html),
        (csv, |all| all.csv().unwrap_or_default()),
        (junit, |all| all.junit().unwrap_or_default()),
        (json, |all| all.json().unwrap_or_default()),
    ];
    let outputs = Outputs::new(&forms, results)?;
    let all =
        results.iter().map(|name| read_result(name.as_ref())).collect::<Result<Collection, _>>()?;
    ensure!(csv.is_none() || all.csv().is_some(), "--csv: it needs a result of compare");
    ensure!(junit.is_none() || all.junit().is_some(), "--junit: it needs a result of soak");
    ensure!(json.is_none() || all.json().is_some(), "--json: it needs the shards of one soak");
    outputs.deliver_as(&all, &if *details { all.document() } else { all.brief() })?;
    Ok(Outcome::AllWell)
}
