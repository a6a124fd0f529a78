//! The recorded process's memory outside the heap, which no budget covers and no back end changes.

use unheap_report::units::{bytes, capacity, list};
use unheap_report::{Cell, Document, Table};

use crate::fit::result::{Fit, FitRow};

impl Fit {
    pub(super) fn describe_outside_heap(&self, document: &mut Document) {
        let Some(parts) = &self.process.process_memory else { return };
        let outside = parts.outside_heap().map(|it| format!("{} {}", it.name, bytes(it.bytes)));
        let total = capacity(parts.outside_heap_bytes);
        let caption = format!(
            "the recorded process also held {total}, which a budget does not cover: {}.",
            outside.join(", ")
        );
        document.heading("Outside the heap", caption);
        let budget = self.budget_bytes.map(|budget| format!("both in {}", bytes(budget)));
        let header = ["back end", "heap", "outside", "both"].into_iter().chain(budget.as_deref());
        let mut table = Table::new(&Vec::from_iter(header), 1);
        for row in &self.results {
            let sizes =
                [row.min_budget_bytes, Some(parts.outside_heap_bytes), row.min_process_bytes];
            let fits = row.process_fits.map(|fits| if fits { "yes" } else { "no" }.into());
            let cells = sizes.map(|size| size.map(Cell::capacity)).into_iter().chain([fits]);
            table.row([Some(Cell::from(&row.backend))].into_iter().chain(cells));
        }
        document.table(table);
        self.only_the_heap_fits().into_iter().for_each(|words| document.paragraph(words));
    }

    /// Names the back ends that pass, though the whole process would be over the budget.
    pub(super) fn only_the_heap_fits(&self) -> Option<String> {
        let outside = capacity(self.process.process_memory?.outside_heap_bytes);
        let budget = bytes(self.budget_bytes?);
        let is_misleading =
            |row: &&FitRow| row.fits == Some(true) && row.process_fits == Some(false);
        let names = list(self.results.iter().filter(is_misleading).map(|row| &row.backend), "and");
        (!names.is_empty()).then(|| {
            format!(
                "With {names} the heap fits in {budget}, but the heap plus the {outside} outside it \
                 would not."
            )
        })
    }
}
