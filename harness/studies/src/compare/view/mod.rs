//! A comparison as a document: for each trace the verdict, the summary, and then the details.

mod charts;
mod notes;
mod spreadsheet;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

use unheap_report::units::{bytes, counted};
use unheap_report::{Document, Sheet};

use super::labels::{Labelled, label};
use super::result::{Comparison, TraceResult};
use crate::shared::report::Report;
use crate::shared::result::Status;
use crate::shared::ship;

impl Report for Comparison {
    fn kind(&self) -> &'static str {
        "compare"
    }

    fn has_findings(&self) -> bool {
        self.results.iter().any(|row| row.status != Status::Ok || row.frames_over_budget() > 0)
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        for (trace, rows) in self.by_trace() {
            let entries = label(rows);
            conclude(self, &trace, &entries, &mut document);
            tables::tabulate(self, &trace, &entries, &mut document);
            ship(&trace, &mut document);
        }
        document
    }

    fn brief(&self) -> Document {
        let mut document = Document::default();
        for (trace, rows) in self.by_trace() {
            conclude(self, &trace, &label(rows), &mut document);
            let more = "--details shows the tables of each pass.".to_owned();
            document.list("Notes", [notes::limits(self, &trace), vec![more]].concat());
            ship(&trace, &mut document);
        }
        document
    }

    fn summary(&self) -> Vec<String> {
        self.traces.iter().flat_map(|trace| trace.verdict.clone()).collect()
    }

    fn sheet(&self) -> Option<Sheet> {
        Some(spreadsheet::sheet(self))
    }

    fn with_charts(&self) -> Document {
        charts::document(self)
    }
}

impl Comparison {
    /// For another command's report: the first trace's verdict and summary, then `own`, and then
    /// either the notes or the tables of each pass.
    pub(crate) fn around(&self, own: Document, has_details: bool) -> Document {
        let (mut before, mut after) = Default::default();
        if let Some((trace, rows)) = self.by_trace().first() {
            conclude(self, trace, &label(rows), &mut before);
            match has_details {
                true => tables::tabulate(self, trace, &label(rows), &mut after),
                false => Document::list(&mut after, "Notes", notes::limits(self, trace)),
            }
        }
        Document::from_iter([before, own, after])
    }
}

fn ship(trace: &TraceResult, document: &mut Document) {
    trace.recommendation.iter().for_each(|it| ship::add_to(document, &it.ship));
}

/// Adds a title, what was replayed, the verdict and the summary.
pub(super) fn conclude(
    all: &Comparison,
    TraceResult { stat, verdict, .. }: &TraceResult,
    entries: &[Labelled<'_>],
    document: &mut Document,
) {
    document.title(&stat.trace);
    // A baseline that a script wrote may say nothing of its trace.
    if stat.calls() > 0 {
        document.paragraph(format!(
            "{}, {}, {}, {} live at the peak ({})",
            counted(stat.calls(), "call"),
            counted(stat.threads, "thread"),
            counted(stat.frames, "frame"),
            bytes(stat.peak_live_bytes),
            stat.format,
        ));
    }
    match (&stat.play, all.options.first_frame) {
        (Some(play), None) => {
            document.paragraph(play.describe() + " Peak memory covers the whole run.")
        }
        (Some(play), Some(_)) => document.paragraph(play.describe()),
        (None, Some(first)) => {
            let end = all.options.end_frame.map_or("the end".into(), |end| format!("before {end}"));
            document.paragraph(format!("Judged: from frame {first} to {end}."));
        }
        (None, None) => {}
    }
    if all.machine.debug_build {
        document.paragraph(notes::DEBUG_BUILD);
    }
    document.list("Verdict", verdict.clone());
    summary::add(stat, entries, &all.options, document);
}
