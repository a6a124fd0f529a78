//! Writes a `.uht` file while its events are being made.

use std::io::{self, Read, Write};

use super::uht;
use crate::builder::TraceBuilder;
use crate::{Batch, Origin, SiteId};

#[doc(hidden)]
pub struct LiveWriter<W> {
    pub ledger: TraceBuilder,
    writer: uht::Writer<W>,
}

#[doc(hidden)]
impl<W: Write> LiveWriter<W> {
    pub fn new(out: W, origin: &Origin) -> io::Result<Self> {
        Ok(Self { ledger: TraceBuilder::default(), writer: uht::Writer::new(out, origin)? })
    }

    /// Takes the events that the builder has made since the last call.
    pub fn write_pending(&mut self) -> io::Result<()> {
        let TraceBuilder { events, symbols, .. } = &mut self.ledger;
        self.writer.write(Batch { events, symbols })?;
        events.clear();
        Ok(())
    }

    /// Writes out every event so far, and leaves the file without an end.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_pending()?;
        self.writer.flush(&self.ledger.symbols)
    }

    /// Copies `flushed`, this writer's own file, to `new`, and ends the copy. On the way each site
    /// gets its number from `new_sites`, and allocations get their `untouched` bytes.
    pub fn finish_amended(
        &self,
        flushed: impl Read,
        new: impl Write,
        warnings: &[String],
        new_sites: &[SiteId],
        untouched: impl Iterator<Item = [u64; 2]>,
    ) -> io::Result<()> {
        uht::amend(flushed, new, &self.ledger, warnings, new_sites, untouched)
    }

    pub fn finish(mut self, warnings: &[String]) -> io::Result<()> {
        self.write_pending()?;
        self.writer.finish(&self.ledger, warnings)
    }
}
