//! Judges whether enough of a log was read: by its own totals, and by the calls that were lost.

use super::blocks::ImportOutput;
use crate::builder::TraceBuilder;

/// One total, as the log states it and as it was read.
pub(super) struct Total {
    /// What is counted, in the plural.
    pub(super) unit: &'static str,
    pub(super) stated: u64,
    pub(super) read: u64,
    /// The figure that a difference would distort, and so is measured against.
    pub(super) scale: u64,
}

/// Whether an error is too large to judge by: more than 1% of the figure.
fn is_material(error: u64, scale: u64) -> bool {
    error > scale / 100
}

/// Warns of small differences, and marks the trace partial for a material one, with `advice`.
pub(super) fn check(builder: &mut TraceBuilder, source: &str, totals: &[Total], advice: &str) {
    let differing = totals.iter().filter(|total| total.stated != total.read);
    let describe = |it: &Total| format!("{} {} where {} were read", it.stated, it.unit, it.read);
    let figures = Vec::from_iter(differing.map(describe));
    if figures.is_empty() {
        return;
    }
    let difference = format!("{source} counts {}", figures.join(", and "));
    if totals.iter().any(|total| is_material(total.stated.abs_diff(total.read), total.scale)) {
        builder.partial_reasons.push(format!("{difference}; {advice}"));
    } else {
        builder.warnings.push(format!("{difference}; the difference is at most 1%"));
    }
}

/// Marks the trace partial if a material share of the log's calls was lost.
pub(super) fn check_lost_calls(out: &mut ImportOutput<'_>, remedy: &str) {
    let (lost, read) = (out.warnings.lost_calls(), out.builder.summary.calls());
    if is_material(lost, lost + read) {
        out.builder.partial_reasons.push(format!(
            "{lost} call(s) in the log could not be read for certain, against {read} that were read \
             (the warnings give the lines); {remedy}"
        ));
    }
}
