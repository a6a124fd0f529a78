//! Writes a `.uht` file as a stream.

use std::io::{self, Write};

use super::chunk::{ChunkWriter, kind};
use super::column::Column;
use super::{MAGIC, VERSION, ending, events, symbols};
use crate::builder::TraceBuilder;
use crate::{Event, Origin, Symbols};

const EVENTS_PER_CHUNK: usize = 1 << 18;

pub(crate) struct Writer<W> {
    chunks: ChunkWriter<W>,
    symbols: symbols::SymbolEncoder,
    events: events::EventEncoder,
    pending_events: usize,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(mut out: W, origin: &Origin) -> io::Result<Self> {
        out.write_all(&MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let mut column = Column::default();
        column.put_bytes(origin.format.as_bytes());
        column.put_bytes(origin.command.as_deref().unwrap_or_default().as_bytes());
        column.put(origin.gaps.iter().fold(0, |bits, &gap| bits | 1 << gap as u8));
        if origin.has_rust_main || origin.platform.is_some() {
            column.put(origin.has_rust_main.into());
        }
        origin.platform.iter().for_each(|name| column.put_bytes(name.as_bytes()));
        let mut chunks = ChunkWriter::new(out)?;
        chunks.write(kind::ORIGIN, &[column])?;
        let (symbols, events) = Default::default();
        Ok(Self { chunks, symbols, events, pending_events: 0 })
    }

    pub(crate) fn write(&mut self, events: &[Event], symbols: &Symbols) -> io::Result<()> {
        for event in events {
            self.events.encode(event);
            self.pending_events += 1;
            if self.pending_events == EVENTS_PER_CHUNK {
                self.flush(symbols)?;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, builder: &TraceBuilder, warnings: &[String]) -> io::Result<()> {
        self.flush(&builder.symbols)?;
        self.chunks.write(kind::END, &ending::encode(warnings, builder))?;
        self.chunks.out.flush()
    }

    pub(crate) fn flush(&mut self, symbols: &Symbols) -> io::Result<()> {
        while let Some(columns) = self.symbols.next_chunk(symbols) {
            self.chunks.write(kind::SYMBOLS, &columns)?;
        }
        if std::mem::take(&mut self.pending_events) > 0 {
            let columns = std::mem::take(&mut self.events.columns);
            self.chunks.write(kind::EVENTS, &columns.into_stored())?;
        }
        Ok(())
    }
}
