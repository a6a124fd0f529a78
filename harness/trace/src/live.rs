//! What `unheap-recorder` needs in order to write a trace as it happens. It is no part of the API.

use std::io::{self, Read, Write};

pub use crate::builder::TraceBuilder as Ledger;
pub use crate::error::{Cause, Result};
use crate::{Batch, Origin, SiteId, uht};

pub struct LiveWriter<W> {
    pub ledger: Ledger,
    writer: uht::Writer<W>,
}

impl<W: Write> LiveWriter<W> {
    pub fn new(out: W, origin: &Origin) -> io::Result<Self> {
        Ok(Self { ledger: Ledger::default(), writer: uht::Writer::new(out, origin)? })
    }

    /// Takes the events that the builder has made since the last call.
    pub fn write_pending(&mut self) -> io::Result<()> {
        let Ledger { events, symbols, .. } = &mut self.ledger;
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
