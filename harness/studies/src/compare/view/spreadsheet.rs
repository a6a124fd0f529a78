//! A comparison as CSV: a row for each result, and a column for each of its main figures.

use std::iter::repeat_n;

use serde_json::Value;
use unheap_report::Sheet;

use crate::compare::result::Comparison;
use crate::shared::result::Coverage;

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

pub(super) fn sheet(comparison: &Comparison) -> Sheet {
    let names =
        COLUMNS.iter().chain(&SHARED_COLUMNS).map(|it| it.replace("/0", "").replace('/', "_"));
    let header = names.chain(["unheap_version", "is_partial", "partial_reasons"].map(String::from));
    let all = serde_json::to_value(comparison).expect("results have only string keys");
    let cell = |json: &Value, path| json.pointer(&format!("/{path}")).cloned().unwrap_or_default();
    let row = |(result, coverage): (&Value, &Coverage)| {
        let own = COLUMNS.iter().map(|path| cell(result, path));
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
