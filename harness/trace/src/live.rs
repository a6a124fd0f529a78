//! What `unheap-record` needs in order to write a trace as it happens. It is no part of the API.

use std::io::{self, Write};

pub use crate::error::{Cause, Result};
pub use crate::ledger::Ledger;
pub use crate::uht::amend;
use crate::{Batch, Origin, uht};

pub struct LiveWriter<W> {
    pub ledger: Ledger,
    writer: uht::Writer<W>,
}

impl<W: Write> LiveWriter<W> {
    pub fn new(out: W, origin: &Origin) -> io::Result<Self> {
        Ok(Self { ledger: Ledger::default(), writer: uht::Writer::new(out, origin)? })
    }

    /// Takes the events that the ledger has made since the last call.
    pub fn write_pending(&mut self) -> io::Result<()> {
        let Ledger { events, symbols, .. } = &mut self.ledger;
        self.writer.write(Batch { events, symbols })?;
        events.clear();
        Ok(())
    }

    pub fn finish(mut self, warnings: &[String]) -> io::Result<()> {
        self.write_pending()?;
        self.writer.finish(&self.ledger.symbols, warnings)
    }
}
