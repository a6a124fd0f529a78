//! A trace, saved as `.uht` or CSV.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use unheap_trace::Trace;

use super::file::{check, failed, write};

/// Where a trace is to be saved, in the format that the name's ending gives.
pub(crate) struct TraceFile<'a> {
    path: &'a Path,
    pub(crate) is_csv: bool,
}

impl<'a> TraceFile<'a> {
    /// Checks the name and the destination now.
    pub(crate) fn new(path: &'a Path, inputs: &[String]) -> Result<Self> {
        let is_csv = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "csv" => true,
            Some(ending) if ending == "uht" => false,
            _ => bail!("{}: names no format; end the name in .uht or .csv", path.display()),
        };
        check(path, inputs)?;
        Ok(Self { path, is_csv })
    }

    pub(crate) fn write(&self, trace: &mut Trace) -> Result<()> {
        self.write_if(trace, |_| Ok(()))
    }

    /// Keeps the file only if the trace passes `check`, once it has been read to its end.
    pub(crate) fn write_if(
        &self,
        trace: &mut Trace,
        check: impl FnOnce(&Trace) -> Result<()>,
    ) -> Result<()> {
        write(self.path, |out| {
            let written = if self.is_csv { trace.write_csv(out) } else { trace.write_uht(out) };
            written.map_err(|error| match error.write_error() {
                Some(cause) => anyhow!("{}: {cause}", failed(self.path)),
                None => error.into(),
            })?;
            check(trace)
        })
    }
}
