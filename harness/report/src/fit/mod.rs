//! The result of `unheap fit`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod illustrated;
mod outside_heap;

use serde::{Deserialize, Serialize};

use crate::compare::{Failure, Machine, Status};
use crate::units::{bytes, count, counted, list};
use crate::{Coverage, Document, Holder, RecordedProcess, Report, Table, Unit, holder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fit {
    pub trace: String,
    pub peak_live_bytes: u64,
    pub peak_touched_bytes: u64,
    pub budget_bytes: Option<u64>,
    pub results: Vec<Fitted>,
    pub tags: Vec<TagBudget>,
    pub frame_limits: Vec<FrameLimit>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(flatten)]
    pub process: RecordedProcess,
    pub machine: Machine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fitted {
    pub backend: String,
    pub status: Status,
    pub failure: Option<Failure>,
    pub measure: Option<Measure>,
    pub min_budget_bytes: Option<u64>,
    pub peak_committed_bytes: Option<u64>,
    pub fits: Option<bool>,
    pub overrun: Option<Overrun>,
    /// The least budget, and the process's memory outside the heap.
    pub min_process_bytes: Option<u64>,
    /// Whether the budget holds that too. If not, that is no finding: a budget is the heap's.
    pub process_fits: Option<bool>,
}

/// What a budget bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Footprint,
    Heap,
}

/// The moment at which a budget ran out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrun {
    pub cause: Cause,
    pub event: Option<u64>,
    pub frame: Option<u64>,
    pub thread: Option<u64>,
    pub site: Option<String>,
    pub tag: Option<String>,
    pub is_realloc: bool,
    pub request_bytes: Option<u64>,
    pub align: Option<u64>,
    pub live_bytes: Option<u64>,
    pub footprint_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    pub largest_hole_bytes: Option<u64>,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    #[default]
    Full,
    Fragmented,
    /// The trace's own bytes would fit in the footprint.
    Overhead,
    /// The back end will not take a heap of that length.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TagBudget {
    pub tag: String,
    pub budget_bytes: u64,
    pub peak_live_bytes: u64,
    pub fits: bool,
    pub event: Option<u64>,
    pub frame: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameLimit {
    pub name: String,
    pub unit: Unit,
    pub backend: Option<String>,
    pub limit: u64,
    pub fits: bool,
    pub frames_over: u64,
    pub worst: Vec<WorstFrame>,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorstFrame {
    pub frame: u64,
    pub thread: Option<u64>,
    pub value: u64,
}

impl Fit {
    /// Whether a back end failed, or anything went over its budget.
    pub fn has_findings(&self) -> bool {
        self.results.iter().any(|row| row.status != Status::Ok || row.fits == Some(false))
            || self.tags.iter().any(|tag| !tag.fits)
            || self.frame_limits.iter().any(|limit| !limit.fits)
    }

    fn tables(&self) -> Document {
        let mut document = Document::default();
        document.title(&self.trace);
        let [live, touched] = [self.peak_live_bytes, self.peak_touched_bytes].map(bytes);
        document.paragraph(format!("At their peaks, {live} are live and {touched} are touched."));
        self.describe_backends(&mut document);
        self.describe_outside_heap(&mut document);
        self.describe_tags(&mut document);
        self.describe_frames(&mut document);
        document.list("Notes", self.notes.clone());
        document
    }

    fn describe_backends(&self, document: &mut Document) {
        let budget = self.budget_bytes.map(|budget| format!("in {}", bytes(budget)));
        let header = ["back end", "by its", "least budget", "in bytes", "committed"];
        let mut table = Table::new(&Vec::from_iter(header.into_iter().chain(budget.as_deref())), 2);
        for row in &self.results {
            let measure =
                row.measure.map(|measure| ["footprint", "heap's length"][measure as usize]);
            let cells = [
                measure.map(String::from),
                row.min_budget_bytes.map(bytes).or(Some(row.status.name().to_uppercase())),
                row.min_budget_bytes.map(count),
                row.peak_committed_bytes.map(bytes),
                row.fits.map(|fits| pass_or_fail(fits).to_owned()),
            ];
            let cells = cells.map(|cell| cell.unwrap_or_else(|| "-".into()));
            table.row([row.backend.clone()].into_iter().chain(cells));
        }
        document.table(table);
        for row in &self.results {
            row.overrun.iter().for_each(|overrun| overrun.describe(&row.backend, document));
            row.failure.iter().for_each(|failure| document.heading(&row.backend, failure.words()));
        }
    }

    fn describe_tags(&self, document: &mut Document) {
        let mut table = Table::new(&["tag", "peak", "budget", "", "first over at"], 1);
        for tag in &self.tags {
            let [peak, budget] = [tag.peak_live_bytes, tag.budget_bytes].map(bytes);
            let place = place([("event", tag.event), ("frame", tag.frame)]);
            table.row([tag.tag.clone(), peak, budget, pass_or_fail(tag.fits).into(), place]);
        }
        if !self.tags.is_empty() {
            document.heading("Tags", "live bytes, as requested");
            document.table(table);
        }
    }

    fn describe_frames(&self, document: &mut Document) {
        let mut table = Table::new(&["limit", "on", "at most", "worst", "frames over", ""], 2);
        for limit in &self.frame_limits {
            let worst = limit.worst.first().map_or(0, |worst| worst.value);
            let [most, worst] = [limit.limit, worst].map(|value| limit.unit.show(value as f64));
            let outcome = pass_or_fail(limit.fits).into();
            table.row([
                limit.name.clone(),
                limit.topic(),
                most,
                worst,
                count(limit.frames_over),
                outcome,
            ]);
        }
        if !self.frame_limits.is_empty() {
            document.heading("Limits for a frame", "");
            document.table(table);
        }
        self.frame_limits
            .iter()
            .filter(|limit| !limit.fits)
            .for_each(|limit| limit.describe(document));
    }
}

impl Report for Fit {
    const KIND: &str = "fit";

    fn document(&self) -> Document {
        self.tables().with_after_table(self.coverage.section())
    }

    fn illustrated(&self) -> Document {
        illustrated::document(self)
    }
}

impl FrameLimit {
    /// What it limits.
    pub fn topic(&self) -> String {
        match (&self.backend, self.unit) {
            (Some(backend), _) => format!("time in {backend}"),
            (None, Unit::Bytes) => "bytes".to_owned(),
            (None, _) => "allocations".to_owned(),
        }
    }

    fn describe(&self, document: &mut Document) {
        let over = self.worst.iter().filter(|worst| worst.value > self.limit).map(|worst| {
            let place = place([("frame", Some(worst.frame)), ("thread", worst.thread)]);
            format!("{} ({place})", self.unit.show(worst.value as f64))
        });
        let (frames, topic) = (counted(self.frames_over, "frame"), self.topic());
        document.heading(
            &self.name,
            format!("{frames} over in {topic}, at worst {}", list(over, "and")),
        );
        if !self.holders.is_empty() {
            document.table(holder::table("made by", &self.holders));
        }
    }
}

impl Overrun {
    /// What went wrong, to follow a back end's name.
    pub(crate) fn words(&self) -> String {
        let shown = |size: Option<u64>| size.map_or("?".to_owned(), bytes);
        let [request, live] = [self.request_bytes, self.live_bytes].map(shown);
        let call = if self.is_realloc { "a realloc to" } else { "a request for" };
        let origin = [("from", &self.site), ("tagged", &self.tag)];
        let origin = origin.map(|(word, name)| name.as_ref().map(|name| format!(" {word} {name}")));
        let origin: String = origin.into_iter().flatten().collect();
        let request = self.request_bytes.map(|_| format!(", on {call} {request}{origin}"));
        let place = place([("event", self.event), ("frame", self.frame), ("thread", self.thread)]);
        let moment = format!("at {place}{}, with {live} live", request.unwrap_or_default());
        let remains = self.free_bytes.zip(self.largest_hole_bytes).map(|(free, hole)| {
            // A near miss must not read as room enough.
            let [free, hole] = [free, hole].map(|size| match self.request_bytes {
                Some(request) if size < request && bytes(size) == bytes(request) => {
                    format!("{} less than that", bytes(request - size))
                }
                _ => bytes(size),
            });
            format!(". It had {free} free, and its largest hole was {hole}")
        });
        match (self.cause, self.footprint_bytes.map(bytes), remains.unwrap_or_default()) {
            (Cause::Refused, ..) => "would not take a heap of that length".to_owned(),
            (Cause::Full, None, remains) => format!("was full {moment}{remains}"),
            (_, None, remains) => format!("was fragmented {moment}{remains}"),
            (Cause::Full, Some(footprint), _) => format!(
                "reached {footprint} {moment}. The trace touches more than the budget, so no \
                 allocator would fit"
            ),
            (_, Some(footprint), _) => format!(
                "reached {footprint} {moment}. What the trace touches would fit, and the rest is \
                 the allocator's overhead"
            ),
        }
    }

    fn describe(&self, backend: &str, document: &mut Document) {
        document.heading(backend, format!("it {}.", self.words()));
        self.describe_holders(document);
    }

    pub(crate) fn describe_holders(&self, document: &mut Document) {
        if !self.holders.is_empty() {
            document.table(holder::table("held by", &self.holders));
        }
    }
}

pub(crate) fn pass_or_fail(fits: bool) -> &'static str {
    if fits { "pass" } else { "FAIL" }
}

/// `event 1,200, frame 3`.
fn place<const N: usize>(parts: [(&str, Option<u64>); N]) -> String {
    let parts = parts.into_iter().filter_map(|(name, n)| Some(format!("{name} {}", count(n?))));
    parts.collect::<Vec<_>>().join(", ")
}
