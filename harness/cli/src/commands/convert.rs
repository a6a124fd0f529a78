//! `unheap convert`.

use std::path::PathBuf;
use std::slice;

use anyhow::Result;

use crate::output::TraceFile;
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as churn:seed=7
    trace: String,
    /// The file to write, whose name ends in .uht or .csv
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) fn run(Arguments { trace: name, output: path }: &Arguments) -> Result<Outcome> {
    let file = TraceFile::new(path, slice::from_ref(name))?;
    let progress = console::progress();
    let mut trace = unheap_studies::open(name, &progress)?;
    file.write(&mut trace)?;
    trace.warnings().iter().for_each(|warning| progress.warn(&format!("{name}: {warning}")));
    let gaps = trace.origin().gaps.clone();
    // The bar goes with its last holder.
    drop((trace, progress));
    for gap in gaps {
        console::note(&format!("no {}: {}", gap.name(), gap.consequence()));
    }
    Ok(Outcome::AllWell)
}
