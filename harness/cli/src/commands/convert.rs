//! `unheap convert`.

use std::path::PathBuf;
use std::slice;

use anyhow::{Result, ensure};
use unheap_studies::{Coverage, FrameChoice, Partial};

use crate::console;
use crate::output::TraceFile;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as churn:seed=7
    trace: String,
    /// The file to write, whose name ends in .uht or .csv
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    output: PathBuf,
    /// The frames to write: all, play, or a range such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END", default_value = "all")]
    frames: FrameChoice,
    #[command(flatten)]
    partial: Partial,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { trace: name, output: path, frames, partial } = arguments;
    let file = TraceFile::new(path, slice::from_ref(name))?;
    let progress = console::progress();
    let mut trace = unheap_studies::excerpt(name, *frames, &progress)?;
    file.write_if(&mut trace, |trace| {
        let coverage = Coverage::new(trace.partial_reasons());
        if !coverage.is_partial {
            return Ok(());
        }
        let why = Vec::from_iter(coverage.explanation()).join(" ");
        let loss = if file.is_csv { ", which CSV cannot say" } else { "" };
        let warning = format!("{name}: the trace is partial{loss}. {why}");
        // Other commands would take the CSV for a whole trace, and judge it.
        ensure!(
            !file.is_csv || partial.is_allowed,
            "{warning} Write .uht, or add --allow-partial to save just what was recorded."
        );
        progress.warn(&warning);
        Ok(())
    })?;
    trace.warnings().iter().for_each(|warning| progress.warn(&format!("{name}: {warning}")));
    let gaps = trace.origin().gaps.clone();
    // The bar goes with its last holder.
    drop((trace, progress));
    for gap in gaps {
        console::note(&format!("no {}: {}", gap.name(), gap.consequence()));
    }
    Ok(())
}
