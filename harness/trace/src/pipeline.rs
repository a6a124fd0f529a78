//! Reads a trace on one thread, while another studies what has been read.

use std::sync::mpsc;
use std::thread;

use crate::symbols::{NewSymbols, SymbolCounts};
use crate::{Batch, Error, Event, Symbols, Trace};

/// Enough to ride out a slow batch on either side.
const BATCHES_AHEAD: usize = 4;

struct OwnedBatch {
    events: Vec<Event>,
    new_symbols: NewSymbols,
    first_number: u64,
}

impl Trace {
    /// Reads to the end, and shows each batch to `visit` on a second thread.
    pub fn read_in_parallel(
        &mut self,
        mut visit: impl FnMut(Batch<'_>) + Send,
    ) -> Result<(), Error> {
        thread::scope(|scope| {
            let (send, batches) = mpsc::sync_channel(BATCHES_AHEAD);
            let (give_back, spent) = mpsc::channel();
            scope.spawn(move || {
                let mut symbols = Symbols::default();
                for OwnedBatch { events, new_symbols, first_number } in batches {
                    symbols.append(new_symbols);
                    visit(Batch { events: &events, symbols: &symbols, first_number });
                    // The reader may have finished.
                    give_back.send(events).ok();
                }
            });
            let mut sent = SymbolCounts::default();
            while let Some(Batch { symbols, first_number, .. }) = self.next_batch()? {
                let new_symbols = symbols.since(std::mem::replace(&mut sent, symbols.counts()));
                let spare = spent.try_recv().unwrap_or_default();
                let events = std::mem::replace(&mut self.builder.events, spare);
                // If `visit` has panicked, the scope passes that on.
                if send.send(OwnedBatch { events, new_symbols, first_number }).is_err() {
                    break;
                }
            }
            Ok(())
        })
    }
}
