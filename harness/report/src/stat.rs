//! What a trace holds.

use serde::{Deserialize, Serialize};

use crate::units::{bytes, count, duration};
use crate::{Coverage, Document, Play, RecordedProcess, Report, Table};

/// Of each list. The JSON has the rest.
const ROWS_SHOWN: usize = 20;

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
    /// The process's own memory.
    #[serde(flatten)]
    pub process: RecordedProcess,
    /// The first frame of play, and one past its last.
    pub play_frames: Option<[u64; 2]>,
    /// The part of the run that is judged, and the rest.
    pub play: Option<Play>,
    /// Marks of loading, play or a level.
    #[serde(default)]
    pub phase_marks: u64,
    /// The first of those marks. Only `unheap stat` lists them, and the next two.
    pub phases: Option<Vec<PhaseMark>>,
    /// The subsystems, from the one with the highest peak.
    pub tags: Option<Vec<NamedBlocks>>,
    /// The engine's own allocators, in the same order.
    pub allocators: Option<Vec<NamedBlocks>>,
}

/// Where a part of the run begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseMark {
    /// `loading`, `play` or `level`.
    pub phase: String,
    /// A level's name.
    pub name: Option<String>,
    /// The frame that the mark is in, if the trace has frames.
    pub frame: Option<u64>,
    /// The mark's number among the events.
    pub event: u64,
}

/// The blocks that have one tag, or that one of the engine's allocators served.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedBlocks {
    /// The tag or the allocator.
    pub name: String,
    /// Successful allocations, reallocs among them.
    pub allocations: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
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
    let shown = table.rows.len() as u64;
    if shown > 0 {
        let caption = (shown < total).then(|| format!("the first {shown} of {}", count(total)));
        document.heading(heading, caption.unwrap_or_default());
        document.table(table);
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
