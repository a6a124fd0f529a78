//! A comparison as CSV: a row for each result, and a column for each of its main figures.

use std::iter::repeat_n;

use serde_json::Value;

use super::Comparison;
use crate::printable;

/// Each column is named after its path in a result's JSON, with `_` for `/`.
const COLUMNS: [&str; 46] = [
    "trace",
    "backend",
    "status",
    "ns_per_op",
    "ns_per_op_spread/low",
    "ns_per_op_spread/high",
    "ns_per_op_touched",
    "ns_per_op_touched_spread/low",
    "ns_per_op_touched_spread/high",
    "peak_live_bytes",
    "peak_touched_bytes",
    "peak_footprint_bytes",
    "end_footprint_bytes",
    "purged_footprint_bytes",
    "peak_committed_bytes",
    "page_faults",
    "fragmentation",
    "fragmentation_split/touched_bytes",
    "fragmentation_split/rounding_bytes",
    "fragmentation_split/hole_bytes",
    "fragmentation_split/rest_bytes",
    "latency_ns/p50",
    "latency_ns/p99",
    "latency_ns/p999",
    "latency_ns/p9999",
    "latency_ns/max",
    "frame_time/p50_ns",
    "frame_time/p99_ns",
    "frame_time/worst/0/ns",
    "frame_time/over_budget",
    "oom/outcome",
    "oom/delivered",
    "oom/recovered",
    "oom/cap_bytes",
    "fits",
    "thread_safe",
    "fixed_heap_bytes",
    "version",
    "ns_per_frame",
    "share_of_game_time",
    "loading_ns",
    "latency_touched_ns/max",
    "frame_time_touched/worst/0/ns",
    "frame_time_touched/hitches",
    "contention_ns_per_op",
    "oom/can_play_on",
];

/// The same for every row, and repeated in each so that sheets can be joined.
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

impl Comparison {
    /// The results as CSV. A figure that was not measured is an empty cell.
    pub fn csv(&self) -> String {
        let all = serde_json::to_value(self).expect("results have only string keys");
        let names = COLUMNS
            .iter()
            .chain(&SHARED_COLUMNS)
            .map(|path| path.replace("/0", "").replace('/', "_"));
        let last_names = ["unheap_version", "is_partial", "partial_reasons"].map(String::from);
        let mut rows = vec![names.chain(last_names).collect::<Vec<_>>()];
        let traces = self.by_trace();
        let coverages =
            traces.iter().flat_map(|(it, rows)| repeat_n(&it.stat.coverage, rows.len()));
        for (result, coverage) in all["results"].as_array().into_iter().flatten().zip(coverages) {
            let own = COLUMNS.iter().map(|path| cell(result, path));
            let shared = SHARED_COLUMNS.iter().map(|path| cell(&all, path));
            let last = [
                env!("CARGO_PKG_VERSION").to_owned(),
                coverage.is_partial.to_string(),
                text_cell(&coverage.caveat().join(" ")),
            ];
            rows.push(own.chain(shared).chain(last).collect());
        }
        let mut bytes = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut bytes);
        rows.iter().try_for_each(|row| writer.write_record(row)).expect("the rows have one length");
        drop(writer);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn cell(value: &Value, path: &str) -> String {
    match value.pointer(&format!("/{path}")) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text_cell(text),
        Some(other) => other.to_string(),
    }
}

/// In many countries a spreadsheet begins a new cell at a semicolon.
fn text_cell(text: &str) -> String {
    printable(text).split_inclusive(';').map(inert).collect()
}

/// Text that a spreadsheet will not run as a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
