//! A diff as a document: the verdict, the figures, and the sites that changed most.

use std::cmp::Ordering;

use unheap_report::{Cell, Document, Table, Unit, cells};

use super::charts;
use super::result::{Diff, Judgement, SiteChange};
use crate::shared::filter;
use crate::shared::report::Report;
use crate::shared::result::HolderKind;

const RISES_SHOWN: usize = 10;
const FALLS_SHOWN: usize = 5;

impl Report for Diff {
    fn kind(&self) -> &'static str {
        "diff"
    }

    fn has_findings(&self) -> bool {
        self.changes.iter().any(|change| change.outcome == Judgement::Regression)
    }

    fn document(&self) -> Document {
        let mut document = self.brief();
        document.list("Warnings", self.warnings.clone());
        document
    }

    fn summary(&self) -> Vec<String> {
        self.verdict.clone()
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn brief(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("From {} to {}", self.old, self.new));
        self.compared.iter().for_each(|compared| document.paragraph(compared));
        self.filter.iter().for_each(|flags| document.paragraph(filter::describe(flags)));
        document.list("Verdict", self.verdict.clone());
        for changes in self.changes.chunk_by(|a, b| a.trace == b.trace) {
            document.heading(changes[0].trace.as_deref().unwrap_or("Figures"), "");
            let skipped = usize::from(changes.iter().all(|change| change.backend.is_none()));
            let header = ["back end", "figure", "old", "new", "change", "result"];
            let mut table = Table::grouped(&header[skipped..], 2 - skipped).decided_by("result");
            for change in changes {
                let text =
                    cells![change.backend.clone().unwrap_or_default(), change.figure.clone()];
                let mark = ["WORSE", "better", "noise", ""][change.outcome as usize].into();
                table.row(text.into_iter().skip(skipped).chain(change.shown()).chain([mark]));
            }
            document.table(table);
        }

        let (libraries, own): (Vec<_>, Vec<_>) =
            self.sites.iter().partition(|site| site.kind == HolderKind::Library);
        let (mut falls, rises): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|site| site.has_fallen());
        falls.sort_by(|a, b| a.added().partial_cmp(&b.added()).unwrap_or(Ordering::Equal));
        let columns = match self.frames {
            Some(_) => ["allocations a frame", "bytes a frame", "live at the peak"],
            None => ["allocations", "bytes allocated", "live at the peak"],
        };
        for (heading, sites, most) in [
            ("Sites that rose", rises, RISES_SHOWN),
            ("Sites that fell", falls, FALLS_SHOWN),
            ("In drivers and system libraries", libraries, FALLS_SHOWN),
        ] {
            document.first_rows(heading, site_table(&sites, &columns, most), sites.len() as u64);
        }
        document
    }

    fn with_charts(&self) -> Document {
        charts::document(self)
    }
}

impl SiteChange {
    /// Allocations, their bytes, and bytes at the peak.
    fn added(&self) -> [f64; 3] {
        let at_peak = self.new_peak_bytes.unwrap_or(0.0) - self.old_peak_bytes.unwrap_or(0.0);
        [self.added_allocations(), self.new_bytes - self.old_bytes, at_peak]
    }

    fn has_fallen(&self) -> bool {
        self.added() < [0.0; 3]
    }
}

fn site_table(sites: &[&SiteChange], columns: &[&str], most: usize) -> Table {
    let mut table = Table::new(&[&["kind", "name"], columns].concat(), 2);
    for site in sites.iter().take(most) {
        let pair = |unit: Unit, old: f64, new: f64| match old == new {
            true => Cell::figure(unit.show(old), 0.0),
            false => Cell::figure(format!("{} to {}", unit.show(old), unit.show(new)), new - old),
        };
        let at_peak = site.old_peak_bytes.zip(site.new_peak_bytes);
        table.row(cells![
            site.kind.name(),
            &site.name,
            pair(Unit::Count, site.old_allocations, site.new_allocations),
            pair(Unit::Bytes, site.old_bytes, site.new_bytes),
            at_peak.map(|(old, new)| pair(Unit::Bytes, old, new)),
        ]);
    }
    table
}
