//! What a report lacks, and how to get it.

use super::Subject;
use crate::Document;
use crate::units::list as in_words;

/// Each pass, and what is drawn from it.
const PASSES: [(&str, &str); 3] = [
    ("time", "time per call"),
    ("latency", "latency tails and time per frame"),
    ("memory", "footprints, fragmentation and page maps"),
];

const NO_FRAMES: &str = "Figures per frame, since the trace has no frame marks. Record with \
    --frame-symbol FUNCTION or --frame-interval 16ms, call UNHEAP_FRAME() from the engine, or add \
    frame rows to a CSV trace.";

const NO_SITES: &str = "The code behind each allocation, since the trace has no call sites. Record \
    with --stacks, or add a site column to a CSV trace.";

pub(super) fn list(subject: &Subject<'_>, document: &mut Document) {
    let Subject { trace, entries, options } = subject;
    let mut missing = Vec::new();
    if trace.stat.frames == 0 && trace.stat.events > 0 {
        missing.push(NO_FRAMES.to_owned());
    }
    if trace.stat.gaps.iter().any(|gap| gap.missing == "call sites") {
        missing.push(NO_SITES.to_owned());
    }
    let has_run = |pass: &str| {
        let is_implied = pass == "memory" && options.budget_bytes.is_some();
        is_implied || options.passes.iter().any(|run| run == pass)
    };
    for (pass, figures) in PASSES.into_iter().filter(|(pass, _)| !has_run(pass)) {
        if !options.passes.is_empty() {
            missing.push(format!("The {pass} pass, which gives {figures}. Add it to --pass."));
        }
    }
    let failed = entries.iter().filter(|entry| entry.row.failure.is_some());
    let failed = in_words(failed.map(|entry| &entry.label), "and");
    if !failed.is_empty() {
        missing.push(format!("Figures for {failed}, which did not get through the trace."));
    }
    if trace.profile.is_none() {
        let words = "Some charts, whose data the saved result lacks. Run the comparison again.";
        missing.push(words.to_owned());
    }
    document.list("Not in this report", missing);
}
