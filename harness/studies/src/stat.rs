//! What does a trace hold?

use std::sync::Arc;

use unheap_report::{Coverage, Gap, Stat};
use unheap_trace::Trace;

use crate::{Error, Progress, open};

/// Reads a trace, and sums it up.
pub fn stat(name: &str, progress: &Arc<dyn Progress>) -> Result<Stat, Error> {
    let mut trace = open(name, progress)?;
    trace.read_to_end()?;
    Ok(sum_up(name, &trace, &**progress))
}

/// Sums up a trace that has been read to its end, and passes on its warnings.
pub(crate) fn sum_up(name: &str, trace: &Trace, progress: &dyn Progress) -> Stat {
    let (origin, summary) = (trace.origin(), trace.summary());
    trace.warnings().iter().for_each(|warning| progress.warn(&format!("{name}: {warning}")));
    let has_clock = !origin.gaps.contains(&unheap_trace::Gap::Time);
    let gaps = origin.gaps.iter().map(|gap| Gap {
        missing: gap.name().to_owned(),
        consequence: gap.consequence().to_owned(),
    });
    Stat {
        trace: name.to_owned(),
        format: origin.format.clone(),
        command: origin.command.clone(),
        events: summary.events,
        allocations: summary.allocations,
        reallocs: summary.reallocs,
        declared: summary.declared,
        frees: summary.frees,
        peak_live_bytes: summary.peak_live_bytes,
        peak_touched_bytes: summary.peak_touched_bytes,
        end_live_bytes: summary.live_bytes,
        peak_live_blocks: summary.peak_live_blocks,
        largest_block_bytes: summary.largest_block_bytes,
        threads: summary.threads,
        frames: summary.frames,
        duration_ns: has_clock.then(|| u64::from(summary.duration_ms) * 1_000_000),
        knows_touches: !origin.gaps.contains(&unheap_trace::Gap::Touches),
        gaps: gaps.collect(),
        warnings: trace.warnings().to_vec(),
        coverage: Coverage::new(trace.partial_reasons()),
    }
}
