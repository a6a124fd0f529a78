//! A comparison with charts: for each trace the verdict, the scores, the charts and the tables.

mod blocks;
mod frames;
mod latency;
mod memory;
mod missing;

use unheap_report::Document;
use unheap_report::chart::Ink;

use super::{conclude, ship, tables};
use crate::compare::chart_data::{CallTrees, Profile};
use crate::compare::labels::{Labelled, label};
use crate::compare::result::{Comparison, Row, Settings, TraceResult};

const STARS: &str = "Less is better. A star marks the leaders, where another is behind by enough \
    to matter. Click a column's name to sort by it.";

/// One trace's results.
struct TraceSection<'a> {
    trace: &'a TraceResult,
    entries: &'a [Labelled<'a>],
    settings: &'a Settings,
}

pub(super) fn document(comparison: &Comparison) -> Document {
    let mut document = Document::default();
    for (trace, rows) in comparison.by_trace() {
        let entries = label(rows);
        let section =
            TraceSection { trace: &trace, entries: &entries, settings: &comparison.options };
        conclude(comparison, &trace, &entries, &mut document);
        document.paragraph(STARS);
        let sections = [
            memory::timeline,
            memory::holders,
            memory::split,
            memory::pages,
            memory::waste,
            latency::tails,
            frames::allocations,
            frames::times,
            frames::worst,
            frames::stacks,
            blocks::histograms,
            missing::list,
        ];
        sections.into_iter().for_each(|draw| draw(&section, &mut document));
        tables::tabulate(comparison, &trace, &entries, &mut document);
        ship(&trace, &mut document);
    }
    document
}

impl TraceSection<'_> {
    /// Each back end's label, colour and figures.
    fn backends(&self) -> impl Iterator<Item = (&str, Ink, &Row)> {
        let entries = self.entries.iter().enumerate();
        entries.map(|(index, entry)| (entry.label.as_str(), Ink::Backend(index), entry.row))
    }

    fn call_trees(&self) -> Option<&CallTrees> {
        self.trace.call_trees.as_ref()
    }

    fn profile(&self) -> Option<&Profile> {
        self.trace.profile.as_ref()
    }
}
