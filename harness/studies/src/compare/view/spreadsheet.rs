//! A comparison as CSV: a row for each result, and a column for each of its main figures.

use std::iter::repeat_n;

use serde_json::Value;
use unheap_report::Sheet;

use crate::compare::result::{CSV_COLUMNS, Comparison};
use crate::shared::result::Coverage;

/// These are the same for every row, and are repeated in each so that sheets can be joined.
const SHARED_COLUMNS: [&str; 10] = [
    "options/pace",
    "options/first_frame",
    "options/end_frame",
    "options/budget_bytes",
    "options/frame_budget_ns",
    "options/huge_pages",
    "machine/cpu",
    "machine/cores",
    "machine/kernel",
    "machine/transparent_huge_pages",
];

pub(super) fn sheet(comparison: &Comparison) -> Sheet {
    let names =
        CSV_COLUMNS.iter().chain(&SHARED_COLUMNS).map(|it| it.replace("/0", "").replace('/', "_"));
    let header = names.chain(["unheap_version", "is_partial", "partial_reasons"].map(String::from));
    let all = serde_json::to_value(comparison).expect("results have only string keys");
    let cell = |json: &Value, path| json.pointer(&format!("/{path}")).cloned().unwrap_or_default();
    let row = |(result, coverage): (&Value, &Coverage)| {
        let own = CSV_COLUMNS.iter().map(|path| cell(result, path));
        let shared = SHARED_COLUMNS.iter().map(|path| cell(&all, path));
        let (version, caveat) = (env!("CARGO_PKG_VERSION"), coverage.caveat().join(" "));
        own.chain(shared)
            .chain([version.into(), coverage.is_partial.into(), caveat.into()])
            .collect()
    };
    let traces = comparison.by_trace();
    let coverages = traces.iter().flat_map(|(it, rows)| repeat_n(&it.stat.coverage, rows.len()));
    let results = all["results"].as_array().into_iter().flatten();
    Sheet { header: header.collect(), rows: results.zip(coverages).map(row).collect() }
}
