//! CSV traces, as engines write them and as spreadsheets save them.

mod cells;
mod clock;
mod header;
mod record;

use std::num::NonZeroU16;

use rustc_hash::FxHashMap;

use super::Importer;
use super::blocks::{Blocks, Call, Threads};
use super::oddities::{Oddities, Oddity};
use crate::csv_guard::unguard;
use crate::error::{Result, invalid, quote};
use crate::ledger::Ledger;
use crate::{Align, Block, Lifetime, Name, Origin, Phase, Site, SiteId};
pub(crate) use cells::is_thread_name;
use cells::{Id, Op};
use clock::Clock;
use header::{Column, Header};
use record::Record;

pub(super) struct Csv {
    header: Header,
    record: Record,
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
        let Some(header) = Header::find(head) else { return Ok(None) };
        let origin = Origin::new("CSV", &header.gaps(head));
        let importer = Self {
            record: Record::new(header.separator),
            header,
            has_short_rows: false,
            has_rows: false,
            blocks: Blocks::new(),
            threads: Threads::new(),
            sites: FxHashMap::default(),
            clock: Clock::default(),
        };
        Ok(Some((origin, importer)))
    }

    fn read_line(&mut self, line: &[u8], ledger: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        if odd.line == self.header.line {
            return self.header.check();
        }
        if odd.line < self.header.line {
            if self.header.is_call(line) {
                odd.note(Oddity::RowAboveHeader);
            }
        } else if self.record.feed(line)? && self.is_row() {
            self.has_rows = true;
            self.has_short_rows |= self.record.len() < self.header.width;
            self.read_row(ledger, odd)?;
        }
        Ok(())
    }

    /// People and spreadsheets leave the last line end off, so such a row counts if it looks whole.
    fn read_unended_line(
        &mut self,
        line: &[u8],
        ledger: &mut Ledger,
        odd: &mut Oddities,
    ) -> Result<()> {
        if odd.line <= self.header.line {
            return self.read_line(line, ledger, odd);
        }
        if !self.record.feed(line)? || self.is_row() && !self.looks_whole() {
            odd.note(Oddity::CutLine);
        } else if self.is_row() {
            let may_be_cut = |column| self.ends_with(column) && !self.cell(column).is_empty();
            if !line.ends_with(b"\"")
                && [Column::Id, Column::Size, Column::Touched].into_iter().any(may_be_cut)
            {
                odd.note(Oddity::UnendedRow);
            }
            self.read_row(ledger, odd)?;
        }
        Ok(())
    }

    fn table_bytes(&self) -> usize {
        self.sites.capacity() * size_of::<(Name, SiteId)>()
    }

    fn finish(&mut self, _: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        if self.record.is_open() && !odd.is_cut() {
            return Err(invalid!("a quote is opened and never closed; mend its row"));
        }
        if self.has_rows
            && !self.clock.has_started()
            && self.header.position(Column::Time).is_some()
        {
            odd.note(Oddity::EmptyTimes);
        }
        Ok(())
    }
}

impl Csv {
    #[inline]
    fn cell(&self, column: Column) -> &[u8] {
        self.header.position(column).map_or(&[], |position| self.record.get(position))
    }

    /// Blank rows, comments and the repeated header of joined files are not events.
    #[inline]
    fn is_row(&self) -> bool {
        let op = self.cell(Column::Op);
        Op::parse(op).is_some()
            || !(self.record.is_blank_from(0)
                || self.record.get(0).starts_with(b"#")
                || Column::named(op) == Some(Column::Op))
    }

    fn looks_whole(&self) -> bool {
        let needed: &[Column] = match Op::parse(self.cell(Column::Op)) {
            None => return self.record.len() >= self.header.width && !self.ends_with(Column::Op),
            Some(Op::Alloc | Op::Calloc | Op::Realloc) => &[Column::Id, Column::Size],
            Some(Op::Free | Op::Level) => &[Column::Id],
            Some(Op::Touch) => &[Column::Id, Column::Touched],
            Some(_) => return true,
        };
        (self.record.len() >= self.header.width || self.has_short_rows)
            && needed.iter().all(|&column| !self.cell(column).is_empty())
            && !(self.ends_with(Column::Align) && self.align().is_err())
    }

    fn ends_with(&self, column: Column) -> bool {
        self.header.position(column) == Some(self.record.len() - 1)
    }

    fn read_row(&mut self, ledger: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        if !self.record.is_blank_from(self.header.width) {
            return Err(invalid!(
                "the row has {} cells and the header {}; quote any cell that holds a {:?}",
                self.record.len(),
                self.header.width,
                char::from(self.header.separator)
            ));
        }
        let op = Op::parse(self.cell(Column::Op)).ok_or_else(|| match self.cell(Column::Op) {
            [] => invalid!("the op is missing; remove the row if it is no event"),
            cell => invalid!("{} is no op; use {}", quote(cell), Op::NAMES),
        })?;
        let time_ns = cells::time_ns(self.cell(Column::Time))?;
        if let Some(now) = time_ns {
            ledger.set_time(self.clock.elapsed_ms(now));
        }
        if self.cell(Column::Thread).starts_with(b"#") {
            let name = quote(self.cell(Column::Thread));
            return Err(invalid!("{name} is no thread; correct it, or remove the row"));
        }
        let thread_name = Id::parse(self.cell(Column::Thread))?.unwrap_or(Id::Decimal(0));
        let started = ledger.summary.started_threads;
        let thread = self.threads.get(&thread_name, ledger)?;
        if ledger.summary.started_threads > started && thread_name != Id::Decimal(started) {
            self.name(Column::Thread, ledger)
                .inspect(|&name| ledger.symbols.name_thread(thread, name));
        }
        if let Some(now) = time_ns {
            self.clock.check_order(thread, now, odd);
        }
        match op {
            Op::Frame => ledger.frame(thread),
            Op::ScopeBegin => ledger.begin_scope(thread),
            Op::ScopeEnd => ledger.end_scope(thread),
            Op::ThreadEnd => self.threads.end(&thread_name, ledger),
            Op::Loading => ledger.begin_phase(thread, Phase::Loading),
            Op::Play => ledger.begin_phase(thread, Phase::Play),
            Op::Level => {
                let name = self.name(Column::Id, ledger);
                let name =
                    name.ok_or_else(|| invalid!("the level has no name; give it as the id"))?;
                ledger.begin_phase(thread, Phase::Level(name))
            }
            Op::Free => self.blocks.free(&mut Call { thread, ledger, odd }, &self.id()?),
            Op::Alloc | Op::Calloc => {
                let block = Block { zeroed: op == Op::Calloc, ..self.block(ledger)? };
                self.blocks.alloc(&mut Call { thread, ledger, odd }, self.id()?, block)
            }
            Op::Realloc => self.realloc(&mut Call { thread, ledger, odd }),
            Op::Touch => {
                let touched = self.count(Column::Touched)?;
                let touched = touched.ok_or_else(|| {
                    invalid!("a touch has no touched bytes; give them in that column")
                })?;
                self.blocks.touch(&mut Call { thread, ledger, odd }, &self.id()?, touched)
            }
        }
    }

    fn realloc(&mut self, call: &mut Call<'_>) -> Result<()> {
        let (id, block) = (self.id()?, self.block(call.ledger)?);
        let old = self.blocks.slot(&id).and_then(|slot| call.ledger.block(slot));
        // No realloc can raise an alignment beyond what malloc gives every block.
        let held = old.map(|old| old.align.map_or(16, |align| align.bytes().max(16)));
        if held.zip(block.align).is_some_and(|(held, wanted)| wanted.bytes() > held) {
            call.odd.note(Oddity::RealignedRealloc);
            self.blocks.free(call, &id)?;
            return self.blocks.alloc(call, id, block);
        }
        self.blocks.realloc(call, &id, id.clone(), block)
    }

    fn id(&self) -> Result<Id> {
        Id::parse(self.cell(Column::Id))?
            .ok_or_else(|| invalid!("the id is missing; name the block"))
    }

    fn name(&self, column: Column, ledger: &mut Ledger) -> Option<Name> {
        let text = self.cell(column);
        (!text.is_empty()).then(|| ledger.symbols.intern(&unguard(&String::from_utf8_lossy(text))))
    }

    fn count(&self, column: Column) -> Result<Option<u64>> {
        cells::count(self.cell(column), column.name(), self.header.separator)
    }

    fn align(&self) -> Result<Option<Align>> {
        let bytes = self.count(Column::Align)?.filter(|&bytes| bytes != 0);
        let checked = |bytes| {
            Align::new(bytes).ok_or_else(|| {
                invalid!("align {bytes} is not a power of two; correct it, or leave it empty")
            })
        };
        bytes.map(checked).transpose()
    }

    fn lifetime(&self) -> Result<Lifetime> {
        let cell = self.cell(Column::Lifetime);
        if cell.is_empty() || cell.eq_ignore_ascii_case(b"heap") {
            return Ok(Lifetime::Heap);
        }
        if cell.eq_ignore_ascii_case(b"scope") {
            return Ok(Lifetime::Scope);
        }
        let frames = self.count(Column::Lifetime).ok().flatten();
        let frames = frames.and_then(|frames| NonZeroU16::new(frames.try_into().ok()?));
        frames.map(Lifetime::Frames).ok_or_else(|| {
            invalid!(
                "{} is no lifetime; use scope, 1 (the current frame) to 65535, or leave it empty",
                quote(cell)
            )
        })
    }

    fn block(&mut self, ledger: &mut Ledger) -> Result<Block> {
        let size = self.count(Column::Size)?;
        let size = size.ok_or_else(|| invalid!("the size is missing; give it in bytes"))?;
        let touched = self.count(Column::Touched)?.unwrap_or(size);
        let (align, lifetime) = (self.align()?, self.lifetime()?);
        let [function, tag, allocator] =
            [Column::Site, Column::Tag, Column::Allocator].map(|column| self.name(column, ledger));
        let add_site = || ledger.symbols.add_site(Site { function, ..Site::default() });
        let site = function.map(|name| *self.sites.entry(name).or_insert_with(add_site));
        Ok(Block { size, touched, align, zeroed: false, lifetime, site, tag, allocator })
    }
}
