//! Writes a trace in the CSV format that the importer reads.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::files::csv_guard::guard;
use crate::files::import::csv::{CsvColumn, is_thread_name};
use crate::{Action, Batch, Block, Event, Gap, Lifetime, Origin, Phase, Symbols, ThreadId};

pub(crate) struct CsvWriter<W: Write> {
    out: csv::Writer<W>,
    /// A gap leaves its column out, so that it is still a gap when read back. `touched` stays, since
    /// a source may know that figure for a few late blocks.
    written: [bool; CsvColumn::ALL.len()],
    cells: [String; CsvColumn::ALL.len()],
    knows_touches: bool,
    threads: ThreadCells,
}

/// The `thread` cell of each live thread. No two are alike, or reading would merge their threads.
#[derive(Default)]
struct ThreadCells {
    by_thread: FxHashMap<ThreadId, String>,
    taken: FxHashSet<String>,
}

impl ThreadCells {
    fn start(&mut self, thread: ThreadId, symbols: &Symbols) {
        let name = symbols.thread_name(thread.index()).map(guard).map(String::from);
        let name = name.filter(|name| is_thread_name(name) && !self.taken.contains(name));
        let mut cell = name.unwrap_or_else(|| thread.index().to_string());
        while !self.taken.insert(cell.clone()) {
            cell.push('_');
        }
        self.by_thread.insert(thread, cell);
    }

    fn end(&mut self, thread: ThreadId) {
        self.by_thread.remove(&thread).map(|cell| self.taken.remove(&cell));
    }
}

impl<W: Write> CsvWriter<W> {
    pub(crate) fn new(out: W, origin: &Origin) -> io::Result<Self> {
        let mut writer = Self {
            out: csv::Writer::from_writer(out),
            written: CsvColumn::ALL
                .map(|(column, _)| column.gap().is_none_or(|gap| !origin.gaps.contains(&gap))),
            cells: CsvColumn::ALL.map(|(_, name)| name.to_owned()),
            knows_touches: !origin.gaps.contains(&Gap::Touches),
            threads: ThreadCells::default(),
        };
        writer.end_row()?;
        Ok(writer)
    }

    pub(crate) fn write(&mut self, batch: Batch<'_>) -> io::Result<()> {
        batch.events.iter().try_for_each(|event| self.write_event(event, batch.symbols))
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn write_event(&mut self, event: &Event, symbols: &Symbols) -> io::Result<()> {
        let (name, slot, block) = match event.action {
            Action::ThreadStart => {
                self.threads.start(event.thread, symbols);
                return Ok(());
            }
            Action::Alloc(slot, block) if block.zeroed => ("calloc", Some(slot), Some(block)),
            Action::Alloc(slot, block) => ("alloc", Some(slot), Some(block)),
            Action::Realloc(slot, block) => {
                let inherited =
                    Block { lifetime: Lifetime::Heap, tag: None, allocator: None, ..block };
                ("realloc", Some(slot), Some(inherited))
            }
            Action::Free(slot) => ("free", Some(slot), None),
            Action::Touch(slot, _) => ("touch", Some(slot), None),
            Action::ThreadEnd => ("thread_end", None, None),
            Action::Frame => ("frame", None, None),
            Action::ScopeBegin => ("scope_begin", None, None),
            Action::ScopeEnd => ("scope_end", None, None),
            Action::Phase(Phase::Loading) => ("loading", None, None),
            Action::Phase(Phase::Play) => ("play", None, None),
            Action::Phase(Phase::Level(_)) => ("level", None, None),
        };
        let [thread, op, id, size, align, time, site, tag, touched, lifetime, allocator] =
            &mut self.cells;
        put(thread, self.threads.by_thread.get(&event.thread));
        if event.action == Action::ThreadEnd {
            self.threads.end(event.thread);
        }
        put(op, Some(name));
        put(id, slot.map(|slot| slot.index()));
        if let Action::Phase(Phase::Level(level)) = event.action {
            put(id, Some(guard(symbols.text(level))));
        }
        if let Action::Touch(_, bytes) = event.action {
            put(touched, Some(bytes));
        }
        put(time, Some(u64::from(event.time_ms) * 1_000_000));
        if let Some(block) = block {
            put(size, Some(block.size));
            put(align, block.align.map(|align| align.bytes()));
            put(site, block.site.map(|site| symbols.label(site)).as_deref().map(guard));
            put(tag, block.tag.map(|tag| guard(symbols.text(tag))));
            put(allocator, block.allocator.map(|name| guard(symbols.text(name))));
            let is_measured = self.knows_touches || block.touched < block.size;
            put(touched, is_measured.then_some(block.touched));
            match block.lifetime {
                Lifetime::Heap => {}
                Lifetime::Scope => put(lifetime, Some("scope")),
                Lifetime::Frames(frames) => put(lifetime, Some(frames)),
            }
        }
        self.end_row()
    }

    fn end_row(&mut self) -> io::Result<()> {
        let cells = self.cells.iter().zip(self.written).filter(|(_, written)| *written);
        self.out.write_record(cells.map(|(cell, _)| cell))?;
        self.cells.iter_mut().for_each(String::clear);
        Ok(())
    }
}

fn put(cell: &mut String, value: Option<impl Display>) {
    if let Some(value) = value {
        // Writing to a `String` cannot fail.
        let _ = write!(cell, "{value}");
    }
}
