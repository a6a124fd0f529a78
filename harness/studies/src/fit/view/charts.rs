//! A fit with a verdict, and a chart of the least budgets.

use unheap_report::chart::{Bar, Chart, Ink, ReferenceLine, Segment};
use unheap_report::units::{bytes, capacity, counted, list};
use unheap_report::{Document, Unit};

use crate::fit::result::{BudgetKind, Fit, FitRow};

pub(super) fn document(fit: &Fit) -> Document {
    let bars = fit.results.iter().filter_map(bar).collect();
    let rule = ReferenceLine::budget(fit.budget_bytes);
    let chart = Chart::Bars { unit: Some(Unit::Bytes), bars, rule };
    let mut sections = Document::default();
    let caption = "The least memory in which each back end gets through the trace: its peak \
                   footprint with a margin, or the length of its fixed heap.";
    sections.chart("Least budget", caption, chart);
    let mut document = fit.tables().with_after_table(sections);
    document.list("Verdict", fit.coverage.qualify(verdict(fit)));
    document
}

fn bar(row: &FitRow) -> Option<Bar> {
    let (least, measure) = (row.min_budget_bytes?, row.measure?);
    let ink = if measure == BudgetKind::Heap { Ink::Rounding } else { Ink::Live };
    let segments = vec![Segment { name: measure.in_words(), ink, value: least as f64 }];
    Some(Bar { label: row.backend.clone(), segments, total: capacity(least) })
}

fn verdict(fit: &Fit) -> Vec<String> {
    let [fitting, over] = [true, false].map(|fits| {
        let rows = fit.results.iter().filter(|row| row.fits == Some(fits));
        list(rows.map(|row| &row.backend), if fits { "and" } else { "or" })
    });
    let budget = fit.budget_bytes.map(bytes).map(|budget| match (&*fitting, &*over) {
        ("", _) => format!("No back end fits in {budget}."),
        (_, "") => format!("The heap fits in {budget} with {fitting}."),
        _ => format!("The heap fits in {budget} with {fitting}, but not with {over}."),
    });
    let budget = budget.map(|words| match fit.only_the_heap_fits() {
        Some(warning) => format!("{words} {warning}"),
        None => words,
    });
    let needs = fit.results.iter().filter_map(|row| Some((row.min_budget_bytes?, &row.backend)));
    let least =
        needs.min().map(|(need, name)| format!("{name} needs the least: {}.", capacity(need)));
    let tags = fit.tags.iter().filter(|tag| !tag.fits);
    let tags = tags.map(|tag| format!("The tag {} is over its budget.", tag.tag));
    let limits = fit.frame_limits.iter().filter(|limit| !limit.fits).map(|limit| {
        let frames = counted(limit.frames_over, "frame");
        format!("The limit {} on {} is broken in {frames}.", limit.name, limit.topic())
    });
    let failed = fit.results.iter().filter_map(|row| {
        row.failure.as_ref().map(|failure| format!("{} failed: {}", row.backend, failure.words()))
    });
    // The first sentence is the headline, so it must not be good news that hides bad.
    tags.chain(limits).chain(failed).chain(budget).chain(least).collect()
}
