//! Makes a copy of a stored trace, with some blocks changed or left out.

use std::io::BufWriter;

use unheap_replay::{Error, StoredTrace};
use unheap_trace::build::{EventCopier, LiveWriter};
use unheap_trace::{Block, Event, Symbols, ThreadId};

pub(crate) trait Rewrite {
    /// Whether the copy still describes the whole process.
    const KEEPS_ALL_BLOCKS: bool;

    /// The copy of a block that a thread makes or resizes, or `None` to leave it out.
    fn block(&mut self, block: Block, thread: ThreadId) -> Option<Block>;

    /// Hears of each event of the copy, with the number of the original's.
    fn copied(&mut self, _event: &Event, _original: u64) {}
}

/// The copy's sites are those of `symbols`.
pub(crate) fn rewrite<R: Rewrite>(
    stored: &StoredTrace,
    symbols: Symbols,
    edits: &mut R,
) -> Result<StoredTrace, Error> {
    let mut trace = stored.open()?;
    let mut copy = StoredTrace::written(|file| {
        let mut out =
            LiveWriter::new(BufWriter::new(file), trace.origin()).map_err(Error::scratch)?;
        let (mut copier, mut number) = (EventCopier::default(), 0);
        out.builder.symbols = symbols;
        while let Some(batch) = trace.next_batch()? {
            for event in batch.events {
                number += u64::from(event.is_numbered());
                let before = out.builder.pending().len();
                let edit = |block| edits.block(block, event.thread);
                copier.copy(event, edit, &mut out.builder).map_err(Error::scratch)?;
                let new = out.builder.pending()[before..].iter().filter(|it| it.is_numbered());
                new.for_each(|event| edits.copied(event, number));
            }
            out.write_pending().map_err(Error::scratch)?;
        }
        out.builder.partial_reasons = trace.partial_reasons().to_vec();
        if R::KEEPS_ALL_BLOCKS {
            out.builder.process_memory = trace.process_memory().cloned();
            out.builder.pool_bytes = trace.pool_bytes();
        }
        let summary = out.builder.summary;
        out.finish(trace.warnings()).map_err(Error::scratch)?;
        Ok(summary)
    })?;
    copy.api = stored.api;
    Ok(copy)
}
