//! What a report lacks, and how to get it.

use unheap_report::Document;
use unheap_report::units::list as in_words;
use unheap_trace::Gap;

use super::TraceSection;
use crate::shared::result::Pass;

/// Each pass, and what is drawn from it.
const PASSES: [(Pass, &str); 3] = [
    (Pass::Time, "time per call"),
    (Pass::Latency, "latency tails and time per frame"),
    (Pass::Memory, "footprints, fragmentation and page maps"),
];

const NO_FRAMES: &str = "Figures per frame, since the trace has no frame marks. Record with \
    --frame-symbol FUNCTION or --frame-interval 16ms, call UNHEAP_FRAME() from the engine, or add \
    frame rows to a CSV trace.";

const NO_SITES: &str = "The code behind each allocation, since the trace has no call sites. Record \
    with --stacks, or add a site column to a CSV trace.";

pub(super) fn list(section: &TraceSection<'_>, document: &mut Document) {
    let TraceSection { trace, entries, settings } = section;
    let mut missing = Vec::new();
    if trace.stat.frames == 0 && trace.stat.events > 0 {
        missing.push(NO_FRAMES.to_owned());
    }
    if trace.stat.lacks(Gap::Sites) {
        missing.push(NO_SITES.to_owned());
    }
    let has_run = |pass| {
        settings.passes.contains(&pass) || pass == Pass::Memory && settings.budget_bytes.is_some()
    };
    for (pass, figures) in PASSES.into_iter().filter(|&(pass, _)| !has_run(pass)) {
        missing.push(format!("The {} pass, which gives {figures}. Add it to --pass.", pass.name()));
    }
    let failed = entries.iter().filter(|entry| entry.row.failure.is_some());
    let failed = in_words(failed.map(|entry| &entry.label), "and");
    if !failed.is_empty() {
        missing.push(format!("Figures for {failed}, which did not get through the trace."));
    }
    document.list("Not in this report", missing);
}
