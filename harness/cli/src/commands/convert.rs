//! `unheap convert`.

use std::path::PathBuf;
use std::slice;

use anyhow::{Result, anyhow, bail};

use crate::{Outcome, console, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A trace file, or a workload such as churn:seed=7
    trace: String,
    /// The file to write, whose name ends in .uht or .csv
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) fn run(Arguments { trace: name, output: path }: &Arguments) -> Result<Outcome> {
    let as_csv = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "csv" => true,
        Some(ending) if ending == "uht" => false,
        _ => bail!("{}: names no format; end the name in .uht or .csv", path.display()),
    };
    output::check(path, slice::from_ref(name))?;
    let progress = console::progress();
    let mut trace = unheap_studies::open(name, &progress)?;
    output::write(path, |out| {
        let written = if as_csv { trace.write_csv(out) } else { trace.write_uht(out) };
        written.map_err(|error| match error.write_error() {
            Some(cause) => anyhow!("{}: {cause}", output::failed(path)),
            None => error.into(),
        })
    })?;
    trace.warnings().iter().for_each(|warning| progress.warn(&format!("{name}: {warning}")));
    let gaps = trace.origin().gaps.clone();
    // The bar goes with its last holder.
    drop((trace, progress));
    for gap in gaps {
        console::note(&format!("no {}: {}", gap.name(), gap.consequence()));
    }
    Ok(Outcome::AllWell)
}
