//! CSV traces, as engines write them and as spreadsheets save them.

mod cells;
mod clock;
mod header;
mod record;

use std::num::NonZeroU16;

use rustc_hash::FxHashMap;

use super::Importer;
use super::blocks::{Blocks, ImportOutput, Threads};
use super::warnings::ImportWarning;
use crate::builder::TraceBuilder;
use crate::error::{Result, invalid, quote};
use crate::files::csv_guard::unguard;
use crate::{Align, Block, Lifetime, Name, Origin, Phase, Site, SiteId};
pub(crate) use cells::is_thread_name;
use cells::{CsvOp, Id};
use clock::Clock;
pub(crate) use header::CsvColumn;
use header::CsvHeader;
use record::CsvRecord;

pub(super) struct Csv {
    header: CsvHeader,
    record: CsvRecord,
    /// Whether this file leaves off a row's empty last cells, so that a short row is no cut one.
    has_short_rows: bool,
    has_rows: bool,
    blocks: Blocks<Id>,
    threads: Threads<Id>,
    sites: FxHashMap<Name, SiteId>,
    clock: Clock,
}

impl Importer for Csv {
    const REMEDY: &str =
        "move the header above all rows, and keep the rows in the order of the run";

    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let Some(header) = CsvHeader::find(head) else { return Ok(None) };
        let origin = Origin::new("CSV", &header.gaps(head));
        let importer = Self {
            record: CsvRecord::new(header.separator),
            header,
            has_short_rows: false,
            has_rows: false,
            blocks: Blocks::default(),
            threads: Threads::default(),
            sites: FxHashMap::default(),
            clock: Clock::default(),
        };
        Ok(Some((origin, importer)))
    }

    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        if out.warnings.line == self.header.line {
            return self.header.check();
        }
        if out.warnings.line < self.header.line {
            if self.header.is_call(line) {
                out.warnings.note(ImportWarning::RowAboveHeader);
            }
        } else if self.record.feed(line)? && self.is_row() {
            self.has_rows = true;
            self.has_short_rows |= self.record.len() < self.header.width;
            self.read_row(out)?;
        }
        Ok(())
    }

    /// People and spreadsheets leave the last line end off, so such a row counts if it looks whole.
    fn read_unended_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        if out.warnings.line <= self.header.line {
            return self.read_line(line, out);
        }
        if !self.record.feed(line)? || self.is_row() && !self.looks_whole() {
            out.warnings.note(ImportWarning::CutLine);
        } else if self.is_row() {
            let may_be_cut = |column| self.ends_with(column) && !self.cell(column).is_empty();
            if !line.ends_with(b"\"")
                && [CsvColumn::Id, CsvColumn::Size, CsvColumn::Touched].into_iter().any(may_be_cut)
            {
                out.warnings.note(ImportWarning::UnendedRow);
            }
            self.read_row(out)?;
        }
        Ok(())
    }

    fn table_bytes(&self) -> usize {
        self.sites.capacity() * size_of::<(Name, SiteId)>()
    }

    fn finish(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        if self.record.is_open() && !out.warnings.is_cut() {
            return Err(invalid!("a quote is opened and never closed; mend its row"));
        }
        let has_time_column = self.header.position(CsvColumn::Time).is_some();
        if has_time_column && self.has_rows && !self.clock.has_started() {
            out.warnings.note(ImportWarning::EmptyTimes);
        }
        Ok(())
    }
}

impl Csv {
    #[inline]
    fn cell(&self, column: CsvColumn) -> &[u8] {
        self.header.position(column).map_or(&[], |position| self.record.get(position))
    }

    /// Blank rows, comments and the repeated header of joined files are not events.
    #[inline]
    fn is_row(&self) -> bool {
        let op = self.cell(CsvColumn::Op);
        CsvOp::parse(op).is_some()
            || !(self.record.is_blank_from(0)
                || self.record.get(0).starts_with(b"#")
                || CsvColumn::named(op) == Some(CsvColumn::Op))
    }

    fn looks_whole(&self) -> bool {
        let needed: &[CsvColumn] = match CsvOp::parse(self.cell(CsvColumn::Op)) {
            None => {
                return self.record.len() >= self.header.width && !self.ends_with(CsvColumn::Op);
            }
            Some(CsvOp::Alloc | CsvOp::Calloc | CsvOp::Realloc) => {
                &[CsvColumn::Id, CsvColumn::Size]
            }
            Some(CsvOp::Free | CsvOp::Level) => &[CsvColumn::Id],
            Some(CsvOp::Touch) => &[CsvColumn::Id, CsvColumn::Touched],
            Some(_) => return true,
        };
        (self.record.len() >= self.header.width || self.has_short_rows)
            && needed.iter().all(|&column| !self.cell(column).is_empty())
            && !(self.ends_with(CsvColumn::Align) && self.align().is_err())
    }

    fn ends_with(&self, column: CsvColumn) -> bool {
        self.header.position(column) == Some(self.record.len() - 1)
    }

    fn read_row(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        if !self.record.is_blank_from(self.header.width) {
            return Err(invalid!(
                "the row has {} cells and the header {}; quote any cell that holds a {:?}",
                self.record.len(),
                self.header.width,
                char::from(self.header.separator)
            ));
        }
        let op = CsvOp::parse(self.cell(CsvColumn::Op));
        let op = op.ok_or_else(|| match self.cell(CsvColumn::Op) {
            [] => invalid!("the op is missing; remove the row if it is no event"),
            cell => invalid!("{} is no op; use {}", quote(cell), CsvOp::NAMES),
        })?;
        let time_ns = cells::time_ns(self.cell(CsvColumn::Time))?;
        if let Some(now) = time_ns {
            out.builder.set_time(self.clock.elapsed_ms(now));
        }
        if self.cell(CsvColumn::Thread).starts_with(b"#") {
            let name = quote(self.cell(CsvColumn::Thread));
            return Err(invalid!("{name} is no thread; correct it, or remove the row"));
        }
        let thread_name = Id::parse(self.cell(CsvColumn::Thread))?.unwrap_or_default();
        let started = out.builder.summary.started_threads;
        let thread = self.threads.get(&thread_name, out.builder)?;
        out.thread = thread;
        if out.builder.summary.started_threads > started && thread_name != Id::Decimal(started) {
            self.name(CsvColumn::Thread, out.builder)
                .inspect(|&name| out.builder.symbols.name_thread(thread, name));
        }
        if time_ns.is_some_and(|now| self.clock.runs_backwards(thread, now)) {
            out.warnings.note(ImportWarning::TimeRunsBackwards);
        }
        match op {
            CsvOp::Frame => out.builder.frame(thread),
            CsvOp::ScopeBegin => out.builder.begin_scope(thread),
            CsvOp::ScopeEnd => out.builder.end_scope(thread),
            CsvOp::ThreadEnd => self.threads.end(&thread_name, out.builder),
            CsvOp::Loading => out.builder.begin_phase(thread, Phase::Loading),
            CsvOp::Play => out.builder.begin_phase(thread, Phase::Play),
            CsvOp::Level => {
                let name = self.name(CsvColumn::Id, out.builder);
                let name =
                    name.ok_or_else(|| invalid!("the level has no name; give it as the id"))?;
                out.builder.begin_phase(thread, Phase::Level(name))
            }
            CsvOp::Free => self.blocks.free(out, &self.id()?),
            CsvOp::Alloc | CsvOp::Calloc => {
                let block = Block { zeroed: op == CsvOp::Calloc, ..self.block(out.builder)? };
                self.blocks.alloc(out, self.id()?, block)
            }
            CsvOp::Realloc => self.realloc(out),
            CsvOp::Touch => {
                let touched = self.count(CsvColumn::Touched)?;
                let touched = touched.ok_or_else(|| {
                    invalid!("a touch has no touched bytes; give them in that column")
                })?;
                self.blocks.touch(out, &self.id()?, touched)
            }
        }
    }

    fn realloc(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        let (id, block) = (self.id()?, self.block(out.builder)?);
        let old = self.blocks.slot(&id).map(|slot| out.builder.live.attributes(slot));
        // No realloc can raise an alignment beyond what malloc gives every block.
        let held = old.map(|old| old.align.map_or(16, |align| align.bytes().max(16)));
        if held.zip(block.align).is_some_and(|(held, wanted)| wanted.bytes() > held) {
            out.warnings.note(ImportWarning::RealignedRealloc);
            self.blocks.free(out, &id)?;
            return self.blocks.alloc(out, id, block);
        }
        self.blocks.realloc(out, &id, id.clone(), block)
    }

    fn id(&self) -> Result<Id> {
        Id::parse(self.cell(CsvColumn::Id))?
            .ok_or_else(|| invalid!("the id is missing; name the block"))
    }

    fn name(&self, column: CsvColumn, builder: &mut TraceBuilder) -> Option<Name> {
        let text = self.cell(column);
        (!text.is_empty()).then(|| builder.symbols.intern(&unguard(&String::from_utf8_lossy(text))))
    }

    fn count(&self, column: CsvColumn) -> Result<Option<u64>> {
        cells::count(self.cell(column), column.name(), self.header.separator)
    }

    fn align(&self) -> Result<Option<Align>> {
        let bytes = self.count(CsvColumn::Align)?.filter(|&bytes| bytes != 0);
        let checked = |bytes| {
            Align::new(bytes).ok_or_else(|| {
                invalid!("align {bytes} is not a power of two; correct it, or leave it empty")
            })
        };
        bytes.map(checked).transpose()
    }

    fn lifetime(&self) -> Result<Lifetime> {
        let cell = self.cell(CsvColumn::Lifetime);
        if cell.is_empty() || cell.eq_ignore_ascii_case(b"heap") {
            return Ok(Lifetime::Heap);
        }
        if cell.eq_ignore_ascii_case(b"scope") {
            return Ok(Lifetime::Scope);
        }
        let frames = self.count(CsvColumn::Lifetime).ok().flatten();
        let frames = frames.and_then(|frames| NonZeroU16::new(frames.try_into().ok()?));
        frames.map(Lifetime::Frames).ok_or_else(|| {
            invalid!(
                "{} is no lifetime; use scope, 1 (the current frame) to 65535, or leave it empty",
                quote(cell)
            )
        })
    }

    fn block(&mut self, builder: &mut TraceBuilder) -> Result<Block> {
        let size = self.count(CsvColumn::Size)?;
        let size = size.ok_or_else(|| invalid!("the size is missing; give it in bytes"))?;
        let touched = self.count(CsvColumn::Touched)?.unwrap_or(size);
        let (align, lifetime) = (self.align()?, self.lifetime()?);
        let [function, tag, allocator] = [CsvColumn::Site, CsvColumn::Tag, CsvColumn::Allocator]
            .map(|column| self.name(column, builder));
        let add_site = || builder.symbols.add_site(Site { function, ..Site::default() });
        let site = function.map(|name| *self.sites.entry(name).or_insert_with(add_site));
        Ok(Block { size, touched, align, zeroed: false, lifetime, site, tag, allocator })
    }
}
