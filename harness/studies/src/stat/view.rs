//! A trace's totals as a document.

use unheap_report::{Cell, Document, Table, cells};

use crate::shared::platform;
use crate::shared::report::Report;
use crate::shared::result::{NamedBlocks, Stat};

/// Of each list. The JSON has the rest.
const ROWS_SHOWN: usize = 20;

impl Report for Stat {
    fn kind(&self) -> &'static str {
        "stat"
    }

    fn has_findings(&self) -> bool {
        false
    }

    fn document(&self) -> Document {
        let mut table = Table::new(&["figure", "value", "size"], 1);
        let counts = [
            ("allocations", self.allocations),
            ("  reallocs", self.reallocs),
            ("  with a declared lifetime", self.declared),
            ("frees", self.frees),
            ("threads", self.threads),
            ("frames", self.frames),
            ("peak live blocks", self.peak_live_blocks),
        ];
        let sizes = [
            ("peak live bytes", self.peak_live_bytes),
            ("peak touched bytes", self.peak_touched_bytes),
            ("live bytes at the end", self.end_live_bytes),
            ("largest block", self.largest_block_bytes),
        ];
        for (name, number) in counts {
            table.row(cells![name, Cell::count(number)]);
        }
        let process_peak =
            self.process.process_peak_bytes.map(|size| ("peak of the process", size));
        for (name, size) in sizes.into_iter().chain(process_peak) {
            table.row(cells![name, Cell::count(size), Cell::bytes(size)]);
        }
        if let Some(ns) = self.duration_ns {
            table.row(cells!["duration", Cell::duration(ns)]);
        }
        let mut document = Document::default();
        document.title(&self.trace);
        document.paragraph(match &self.command {
            Some(command) => format!("{}, of {command}", self.format),
            None => self.format.clone(),
        });
        document.table(table);
        self.play.iter().for_each(|play| play.tabulate(&mut document));
        if let Some(words) = self.process.describe() {
            document.heading("Process memory", words + ".");
        }
        if self.coverage.is_partial {
            let consequence = "It misses too much of the game's heap to judge by, so a command that \
                               gives a verdict needs --allow-partial.";
            let sentences = [consequence.to_owned()].into_iter().chain(self.coverage.explanation());
            document.list("Partial trace", sentences.collect());
        }
        add_blocks("Tags", &self.tags, &mut document);
        add_blocks("The engine's allocators", &self.allocators, &mut document);
        let mut marks = Table::new(&["phase", "name", "frame", "event"], 2);
        for mark in self.phases.iter().flatten().take(ROWS_SHOWN) {
            let (name, frame) = (mark.name.clone(), mark.frame.map(Cell::count));
            marks.row(cells![
                &mark.phase,
                name.unwrap_or_default(),
                frame,
                Cell::count(mark.event)
            ]);
        }
        document.first_rows("Marks", marks, self.phase_marks);
        let gaps = self.gaps.iter().map(|gap| format!("{}: {}", gap.missing, gap.consequence));
        document.list("Platform", platform::describe(self.platform.as_deref()));
        document.list("Not recorded", gaps.collect());
        document
    }
}

fn add_blocks(heading: &str, all: &Option<Vec<NamedBlocks>>, document: &mut Document) {
    let mut table = Table::new(&["name", "allocations", "peak live bytes"], 1);
    for blocks in all.iter().flatten().take(ROWS_SHOWN) {
        table.row(cells![
            &blocks.name,
            Cell::count(blocks.allocations),
            Cell::bytes(blocks.peak_live_bytes)
        ]);
    }
    document.first_rows(heading, table, all.as_ref().map_or(0, Vec::len) as u64);
}
