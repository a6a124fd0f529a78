//! A trace's totals as a document.

use unheap_report::units::{bytes, count, duration};
use unheap_report::{Document, Table};

use crate::shared::report::Report;
use crate::shared::result::{NamedBlocks, Stat};

/// Of each list. The JSON has the rest.
const ROWS_SHOWN: usize = 20;

impl Stat {
    fn describe_phases(&self, document: &mut Document) {
        let mut table = Table::new(&["phase", "name", "frame", "event"], 2);
        for mark in self.phases.iter().flatten().take(ROWS_SHOWN) {
            let (name, frame) = (mark.name.clone(), mark.frame.map_or("-".into(), count));
            table.row([mark.phase.clone(), name.unwrap_or_default(), frame, count(mark.event)]);
        }
        add_section("Marks", table, self.phase_marks, document);
    }
}

fn describe_blocks(heading: &str, all: &[NamedBlocks], document: &mut Document) {
    let mut table = Table::new(&["name", "allocations", "peak live bytes"], 1);
    for blocks in all.iter().take(ROWS_SHOWN) {
        table.row([blocks.name.clone(), count(blocks.allocations), bytes(blocks.peak_live_bytes)]);
    }
    add_section(heading, table, all.len() as u64, document);
}

/// Adds a table of the first of `total` rows, unless it is empty.
fn add_section(heading: &str, table: Table, total: u64, document: &mut Document) {
    let shown = table.row_count() as u64;
    if shown > 0 {
        let caption = (shown < total).then(|| format!("the first {shown} of {}", count(total)));
        document.heading(heading, caption.unwrap_or_default());
        document.table(table);
    }
}

impl Report for Stat {
    fn kind(&self) -> &'static str {
        "stat"
    }

    fn has_findings(&self) -> bool {
        false
    }

    fn document(&self) -> Document {
        let mut table = Table::new(&["figure", "value", ""], 1);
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
            table.row([name.to_owned(), count(number)]);
        }
        let process_peak =
            self.process.process_peak_bytes.map(|size| ("peak of the process", size));
        for (name, size) in sizes.into_iter().chain(process_peak) {
            table.row([name.to_owned(), count(size), bytes(size)]);
        }
        if let Some(ns) = self.duration_ns {
            table.row(["duration".to_owned(), duration(ns)]);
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
        for (heading, all) in [("Tags", &self.tags), ("The engine's allocators", &self.allocators)]
        {
            describe_blocks(heading, all.as_deref().unwrap_or_default(), &mut document);
        }
        self.describe_phases(&mut document);
        let gaps = self.gaps.iter().map(|gap| format!("{}: {}", gap.missing, gap.consequence));
        document.list("Not recorded", gaps.collect());
        document
    }
}
