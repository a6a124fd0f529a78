//! Reading and writing traces as files.

mod csv_guard;
mod export;
mod import;
mod input;
pub(crate) mod live_writer;
mod uht;

use std::io::Write;
use std::path::Path;

use crate::error::{Cause, Error, Result};
use crate::{Event, Trace};
use input::Input;

impl Trace {
    /// Opens what a user typed: a file if there is one by that name, or else a workload.
    #[cfg(feature = "workloads")]
    pub fn named(name: &str) -> Result<Self, Error> {
        use crate::{error::invalid, workload};

        let path = Path::new(name);
        if workload::find(name).is_some() && !path.is_file() {
            return Self::workload(name);
        }
        if let Ok(false) = path.try_exists() {
            let cause = invalid!(
                "no such file or workload; check the path, or use one of {}",
                workload::names()
            );
            return Err(Error::new(name, None, cause));
        }
        Self::open(path)
    }

    /// Opens a file in any supported format, plain or compressed. Its content decides which.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_input(path.as_ref().display().to_string(), input::open(path.as_ref()))
    }

    /// Reads a file's content from memory. `name` stands for the file in errors.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::from_input(name.to_owned(), input::from_bytes(bytes.into()))
    }

    fn from_input(name: String, input: Result<Input>) -> Result<Self, Error> {
        let is_uht = input.as_ref().is_ok_and(|input| input.head().starts_with(&uht::MAGIC));
        Self::new(name, input.and_then(if is_uht { uht::open } else { import::open }))
    }

    /// Writes the whole trace as `.uht`. None of it may have been read yet.
    pub fn write_uht(&mut self, out: impl Write) -> Result<(), Error> {
        self.write_uht_with(out, |_| {})
    }

    /// The same, and shows each batch of events to `visit` on the way.
    pub fn write_uht_with(
        &mut self,
        out: impl Write,
        mut visit: impl FnMut(&[Event]),
    ) -> Result<(), Error> {
        self.check_unread()?;
        let mut writer = uht::Writer::new(out, self.origin()).map_err(write_error)?;
        while let Some(batch) = self.next_batch()? {
            visit(batch.events);
            writer.write(batch.events, batch.symbols).map_err(write_error)?;
        }
        writer.finish(&self.builder, self.warnings()).map_err(write_error)
    }

    /// Writes the whole trace as CSV, which keeps only the innermost frame of each call stack.
    /// None of it may have been read yet.
    pub fn write_csv(&mut self, out: impl Write) -> Result<(), Error> {
        self.check_unread()?;
        let mut writer = export::CsvWriter::new(out, self.origin()).map_err(write_error)?;
        while let Some(batch) = self.next_batch()? {
            writer.write(batch).map_err(write_error)?;
        }
        writer.finish().map_err(write_error)
    }
}

fn write_error(error: std::io::Error) -> Error {
    Error::new("", None, Cause::Write(error))
}
