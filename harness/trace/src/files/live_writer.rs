//! Writes a `.uht` file while its events are being made.

use std::io::{self, Write};

use super::uht;
use crate::Origin;
use crate::builder::TraceBuilder;

/// A builder whose events go to a `.uht` file, so that they need not all be in memory.
pub struct LiveWriter<W> {
    /// Makes the events.
    pub builder: TraceBuilder,
    writer: uht::Writer<W>,
}

impl<W: Write> LiveWriter<W> {
    /// Writes the file's header.
    pub fn new(out: W, origin: &Origin) -> io::Result<Self> {
        Ok(Self { builder: TraceBuilder::default(), writer: uht::Writer::new(out, origin)? })
    }

    /// Takes the events that the builder has made since the last call.
    pub fn write_pending(&mut self) -> io::Result<()> {
        let TraceBuilder { events, symbols, .. } = &mut self.builder;
        self.writer.write(events, symbols)?;
        events.clear();
        Ok(())
    }

    /// Writes out every event so far, and leaves the file without an end.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_pending()?;
        self.writer.flush(&self.builder.symbols)
    }

    /// Writes the remaining events, and the end of the file.
    pub fn finish(mut self, warnings: &[String]) -> io::Result<()> {
        self.write_pending()?;
        self.writer.finish(&self.builder, warnings)
    }
}
