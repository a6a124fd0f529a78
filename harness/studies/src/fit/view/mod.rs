//! A fit as a document: the least budgets, the peak, and each limit.

mod charts;
mod outside_heap;

use unheap_report::units::{bytes, capacity, count, counted, list};
use unheap_report::{Cell, Document, Table, Unit, cells};

use super::result::{Fit, FrameLimit};
use crate::shared::report::Report;
use crate::shared::result::{Holder, HolderKind, Status, on_thread, pass_or_fail, place};
use crate::shared::{api, filter};

impl Fit {
    fn tables(&self) -> Document {
        let mut document = Document::default();
        document.title(&self.trace);
        let [live, touched] = [self.peak_live_bytes, self.peak_touched_bytes].map(bytes);
        let when = self.memory_frames.map(|frames| format!(" in frames {}", bounds(frames)));
        document.paragraph(format!(
            "At their peaks{}, {live} are live and {touched} are touched.",
            when.unwrap_or_default()
        ));
        self.filter.iter().for_each(|flags| document.paragraph(filter::describe(flags)));
        self.describe_backends(&mut document);
        self.describe_outside_heap(&mut document);
        self.describe_peak(&mut document);
        self.describe_tags(&mut document);
        self.describe_frames(&mut document);
        let api = api::describe(self.api.as_deref(), self.results.iter().map(|row| &row.backend))
            .map(String::from);
        document.list("Notes", self.notes.iter().cloned().chain(api).collect());
        document
    }

    fn describe_backends(&self, document: &mut Document) {
        let budget = self.budget_bytes.map(|budget| format!("in {}", bytes(budget)));
        let header = ["back end", "by its", "least budget", "in bytes", "committed"];
        let mut table = Table::new(&Vec::from_iter(header.into_iter().chain(budget.as_deref())), 2);
        table = table.decided_by(budget.as_deref().unwrap_or("least budget"));
        for row in &self.results {
            table.row(cells![
                &row.backend,
                row.measure.map(|measure| measure.in_words()),
                row.min_budget_bytes
                    .map_or(row.status.name().to_uppercase().into(), Cell::capacity),
                row.min_budget_bytes.map(Cell::count),
                row.peak_committed_bytes.map(Cell::capacity),
                row.fits.map(pass_or_fail),
            ]);
        }
        document.table(table);
        if self.results.iter().any(|row| row.peak_footprint_runs_bytes.is_some()) {
            document.paragraph(
                "A footprint differs from run to run, so its least budget has a margin of up to 3%.",
            );
        }
        for row in &self.results {
            row.overrun.iter().for_each(|overrun| overrun.describe(&row.backend, document));
            row.failure.iter().for_each(|failure| document.heading(&row.backend, failure.words()));
        }
    }

    fn describe_peak(&self, document: &mut Document) {
        let Some(peak) = &self.peak else { return };
        let place = place([("event", Some(peak.event)), ("frame", peak.frame)]);
        document.heading("The peak", format!("{} live at {place}", bytes(self.peak_live_bytes)));
        document.table(Holder::table("held by", &peak.holders));
    }

    fn describe_tags(&self, document: &mut Document) {
        let mut table = Table::new(&["tag", "peak", "budget", "result", "first over at"], 1)
            .decided_by("result");
        for tag in &self.tags {
            let (peak, budget) =
                (Cell::capacity(tag.peak_live_bytes), Cell::bytes(tag.budget_bytes));
            let place = place([("event", tag.event), ("frame", tag.frame)]);
            let place = Cell::figure(place, tag.event.map_or(f64::NAN, |event| event as f64));
            table.row(cells![&tag.tag, peak, budget, pass_or_fail(tag.fits), place]);
        }
        document.section("Tags", "live bytes, as requested", table);
    }

    fn describe_frames(&self, document: &mut Document) {
        if self.frame_limits.is_empty() {
            return;
        }
        let mut table =
            Table::new(&["limit", "on", "frames", "at most", "worst", "frames over", "result"], 3)
                .decided_by("result");
        for limit in &self.frame_limits {
            let worst = limit.worst.first().map_or(0, |worst| worst.value);
            table.row(cells![
                &limit.name,
                limit.topic(),
                limit.frames_in_words(),
                Cell::of(limit.unit, limit.limit as f64),
                Cell::figure(limit.show(worst), worst as f64),
                Cell::count(limit.frames_over),
                pass_or_fail(limit.fits),
            ]);
        }
        document.heading("Limits for a frame", "");
        let uses_play = self.frame_limits.iter().any(|limit| !limit.has_own_frames);
        if let Some(play) = self.play.as_ref().filter(|_| uses_play) {
            document.paragraph(play.describe());
        }
        document.table(table);
        self.frame_limits.iter().filter(|it| !it.fits).for_each(|it| it.describe(document));
    }
}

impl Report for Fit {
    fn kind(&self) -> &'static str {
        "fit"
    }

    fn has_findings(&self) -> bool {
        self.results.iter().any(|row| row.status != Status::Ok || row.fits == Some(false))
            || self.tags.iter().any(|tag| !tag.fits)
            || self.frame_limits.iter().any(|limit| !limit.fits)
    }

    fn summary(&self) -> Vec<String> {
        let backends = self.results.iter().filter_map(|row| {
            let over = row.overrun.as_ref().zip(self.budget_bytes).map(|(overrun, budget)| {
                format!("is over the budget of {}: it {}.", bytes(budget), overrun.words())
            });
            let failed = row.failure.as_ref().map(|failure| format!("failed: {}", failure.words()));
            Some(format!("{} {}", row.backend, over.or(failed)?))
        });
        let tags = self.tags.iter().filter(|tag| !tag.fits).map(|tag| {
            let (peak, budget) = (capacity(tag.peak_live_bytes), bytes(tag.budget_bytes));
            format!("The tag {} reaches {peak}, over its budget of {budget}.", tag.tag)
        });
        let limits = self.frame_limits.iter().filter(|limit| !limit.fits).map(|limit| {
            let site = limit.holders.iter().find(|it| it.kind == HolderKind::Site);
            let site = site.map(|it| format!(" The most bytes came from {}.", it.name));
            format!(
                "The limit for {} is broken: {}.{}",
                limit.name,
                limit.excess(),
                site.unwrap_or_default()
            )
        });
        let passed = (!self.has_findings()).then(|| "Everything fits.".to_owned());
        self.coverage.qualify(backends.chain(tags).chain(limits).chain(passed).collect())
    }

    fn document(&self) -> Document {
        let mut caveat = Document::default();
        caveat.list("Partial trace", self.coverage.caveat());
        self.tables().with_after_table(caveat)
    }

    fn with_charts(&self) -> Document {
        charts::document(self)
    }
}

impl FrameLimit {
    /// What it limits.
    pub(crate) fn topic(&self) -> String {
        match (&self.backend, self.unit) {
            (Some(backend), _) => format!("time in {backend}"),
            (None, Unit::Bytes) => "bytes".to_owned(),
            (None, _) => "allocations".to_owned(),
        }
    }

    /// Bytes are rounded up, so that the figure shown would pass as the limit.
    fn show(&self, value: u64) -> String {
        if self.unit == Unit::Bytes { capacity(value) } else { self.unit.show(value as f64) }
    }

    fn frames_in_words(&self) -> String {
        match self.frames[..] {
            [] => "-".to_owned(),
            [only] => bounds(only),
            [[first, _], .., [_, end]] => format!("play in {}", bounds([first, end])),
        }
    }

    fn excess(&self) -> String {
        let over = self.worst.iter().filter(|worst| worst.value > self.limit).map(|worst| {
            let place = place([("frame", Some(worst.frame))])
                + &on_thread(worst.thread, &worst.thread_name);
            format!("{} ({place})", self.show(worst.value))
        });
        let (frames, topic) = (counted(self.frames_over, "frame"), self.topic());
        format!("{frames} over in {topic}, at worst {}", list(over, "and"))
    }

    fn describe(&self, document: &mut Document) {
        document.heading(&self.name, self.excess());
        if !self.holders.is_empty() {
            document.table(Holder::table("made by", &self.holders));
        }
    }
}

/// `60 to 599`, for a first frame and one past the last.
fn bounds([first, end]: [u64; 2]) -> String {
    format!("{} to {}", count(first), count(end.saturating_sub(1)))
}
