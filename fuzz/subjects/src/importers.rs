//! The importers of text logs, and the unpacking and decoding in front of them.

use std::collections::HashMap;

use unheap_trace::{Action, Gap, ThreadId};

use crate::valid_trace::ValidTrace;

/// Whatever reads cleanly is a valid trace, and is the same after a trip through `.uht` or CSV.
pub fn run(data: &[u8]) {
    // The `uht` target has those, and their gaps need not be true, as a trip through CSV assumes.
    if data.starts_with(b"\x89UHT") {
        return;
    }
    let Some(valid) = ValidTrace::of(data) else { return };
    valid.assert_survives_uht(data);
    let copy = ValidTrace::of_converted(data, |trace, out| trace.write_csv(out));
    assert_eq!(copy.trace.warnings(), [""; 0]);
    assert_eq!(rows(&copy), rows(&valid));
}

/// What CSV keeps of an event.
#[derive(Debug, PartialEq)]
struct CsvRow {
    /// In the order of their first rows.
    thread: usize,
    /// Since the first row.
    time_ms: u32,
    /// With no site or tag, whose numbers change.
    action: Action,
    site_and_tag: [String; 2],
}

fn rows(ValidTrace { trace, events }: &ValidTrace) -> Vec<CsvRow> {
    let symbols = trace.symbols();
    let has_clock = !trace.origin().gaps.contains(&Gap::Time);
    let (mut threads, mut start_ms) = (HashMap::<ThreadId, usize>::new(), None);
    let events = events.iter().filter(|event| event.action != Action::ThreadStart);
    let rows = events.map(|event| {
        let (mut action, mut site_and_tag) = (event.action, <[String; 2]>::default());
        if let Action::Alloc(_, block) | Action::Realloc(_, block) = &mut action {
            let site = block.site.take().map(|site| symbols.label(site)).unwrap_or_default();
            let tag = block.tag.take().map_or("", |tag| symbols.text(tag));
            site_and_tag = [&site, tag].map(str::to_owned);
        }
        let next_thread = threads.len();
        let time_ms = if has_clock { event.time_ms } else { 0 };
        CsvRow {
            thread: *threads.entry(event.thread).or_insert(next_thread),
            time_ms: time_ms - *start_ms.get_or_insert(time_ms),
            action,
            site_and_tag,
        }
    });
    rows.collect()
}
