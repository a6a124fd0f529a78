//! Copies a file with what was learnt only after its events were written. Just the columns that
//! change are packed again, so this is far quicker than converting.

use std::io::{self, Read, Write};
use std::iter::Peekable;

use super::chunk::{ChunkReader, ChunkWriter, kind, read_exactly};
use super::column::Column;
use super::events::EventColumns;
use super::{MAGIC, damaged, ending, symbols};
use crate::SiteId;
use crate::build::LiveWriter;
use crate::error::{Cause, Result};

impl<W> LiveWriter<W> {
    /// Copies `old`, the file that this writer has flushed, to `new`, and ends the copy. The
    /// builder's symbols must begin with the file's own names. `new_sites` has each old site's new
    /// number, and `untouched` has allocations, from 0 and in order, each with its untouched bytes.
    pub fn finish_amended(
        &self,
        mut old: impl Read,
        mut new: impl Write,
        warnings: &[String],
        new_sites: &[SiteId],
        untouched: impl Iterator<Item = [u64; 2]>,
    ) -> io::Result<()> {
        let mut amendments =
            Amendments { new_sites, untouched: untouched.peekable(), allocation: 0 };
        let mut copy = || -> Result<()> {
            let signature =
                read_exactly(&mut old, MAGIC.len() + 4)?.ok_or_else(|| damaged("it is empty"))?;
            new.write_all(&signature)?;
            let (mut reader, mut writer) =
                (ChunkReader::new(&mut old)?, ChunkWriter::new(&mut new)?);
            let mut encoder = symbols::SymbolEncoder::default();
            while let Some(chunk) = reader.read()? {
                match chunk.kind {
                    kind::SYMBOLS => {}
                    kind::EVENTS => {
                        let columns =
                            amendments.apply(EventColumns::from_stored(chunk.columns()))?;
                        writer.write(kind::EVENTS, &columns.into_stored())?;
                    }
                    other => writer.write(other, &chunk.columns::<1>())?,
                }
                while let Some(columns) = encoder.next_chunk(&self.builder.symbols) {
                    writer.write(kind::SYMBOLS, &columns)?;
                }
            }
            writer.write(kind::END, &ending::encode(warnings, &self.builder))?;
            Ok(writer.out.flush()?)
        };
        copy().map_err(|cause| match cause {
            Cause::Read(error) => error,
            other => io::Error::other(other),
        })
    }
}

struct Amendments<'a, I: Iterator> {
    new_sites: &'a [SiteId],
    untouched: Peekable<I>,
    allocation: u64,
}

impl<I: Iterator<Item = [u64; 2]>> Amendments<'_, I> {
    fn apply(&mut self, mut columns: EventColumns) -> Result<EventColumns> {
        let EventColumns { untouched, sites, .. } = &mut columns;
        let mut old_sites = std::mem::take(sites);
        *untouched = Column::default();
        while !old_sites.is_spent() {
            let old_index = old_sites.take()?.checked_sub(1);
            let site = old_index.and_then(|index| self.new_sites.get(index as usize));
            sites.put(site.map_or(0, |site| site.number()));
            let known = self.untouched.next_if(|&[allocation, _]| allocation == self.allocation);
            untouched.put(known.map_or(0, |[_, bytes]| bytes));
            self.allocation += 1;
        }
        Ok(columns)
    }
}
