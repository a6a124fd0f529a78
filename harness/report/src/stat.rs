//! What a trace holds.

use serde::{Deserialize, Serialize};

use crate::units::{bytes, count, duration};
use crate::{Coverage, Document, Report, Table};

/// The result of `unheap stat`. Sizes are requested bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    /// The trace, as typed.
    pub trace: String,
    /// The format in which it was first written.
    pub format: String,
    /// The recorded command, or the workload with all its options.
    pub command: Option<String>,
    /// Events of all kinds.
    pub events: u64,
    /// Successful allocations, reallocs among them.
    pub allocations: u64,
    /// Reallocs.
    pub reallocs: u64,
    /// New blocks with a declared lifetime.
    pub declared: u64,
    /// Frees of known blocks.
    pub frees: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
    /// The most touched bytes live at once.
    pub peak_touched_bytes: u64,
    /// Bytes live at the end.
    pub end_live_bytes: u64,
    /// The most blocks live at once.
    pub peak_live_blocks: u64,
    /// The largest request.
    pub largest_block_bytes: u64,
    /// Threads that made a call.
    pub threads: u64,
    /// Frame marks.
    pub frames: u64,
    /// The recorded length.
    pub duration_ns: Option<u64>,
    /// Whether it says how much of each block was written. If not, all of each counts.
    pub knows_touches: bool,
    /// What the source could not record.
    pub gaps: Vec<Gap>,
    /// Oddities in the source.
    pub warnings: Vec<String>,
    /// Whether it misses too much of the game's heap to judge by.
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// Something that a trace's source could not record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// What is missing.
    pub missing: String,
    /// What that means for the figures.
    pub consequence: String,
}

impl Stat {
    pub(crate) fn calls(&self) -> u64 {
        self.allocations.saturating_add(self.frees)
    }
}

impl Report for Stat {
    const KIND: &str = "stat";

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
        for (name, size) in sizes {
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
        if self.coverage.is_partial {
            let consequence = "It misses too much of the game's heap to judge by, so a command that \
                               gives a verdict needs --allow-partial.";
            let sentences = [consequence.to_owned()].into_iter().chain(self.coverage.explanation());
            document.list("Partial trace", sentences.collect());
        }
        let gaps = self.gaps.iter().map(|gap| format!("{}: {}", gap.missing, gap.consequence));
        document.list("Not recorded", gaps.collect());
        document
    }
}
