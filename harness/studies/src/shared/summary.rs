//! A trace's totals, for any result.

use unheap_replay::api_of;
use unheap_trace::{ProcessMemory, Trace};

use crate::shared::progress::Progress;
use crate::shared::result::{Coverage, Gap, MemoryParts, RecordedProcess, Stat};

/// Says how much of a process's memory its trace explains, with no capital and no full stop.
pub fn describe_memory(memory: &ProcessMemory) -> String {
    recorded_process(memory).describe().unwrap_or_default()
}

fn recorded_process(ProcessMemory { peak_bytes, usage, .. }: &ProcessMemory) -> RecordedProcess {
    let parts = MemoryParts {
        total_bytes: usage.total_bytes(),
        heap_bytes: usage.heap_bytes,
        heap_share: usage.heap_share(),
        outside_heap_bytes: usage.outside_heap_bytes(),
        static_bytes: usage.static_bytes,
        stack_bytes: usage.stack_bytes,
        driver_and_jit_bytes: usage.driver_and_jit_bytes,
        unexplained_bytes: usage.unexplained_bytes,
    };
    // A process may end before it is looked at closely.
    let process_memory = (parts.total_bytes > 0).then_some(parts);
    RecordedProcess { process_peak_bytes: Some(*peak_bytes), process_memory }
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
        platform: origin.platform.clone(),
        api: Some(api_of(trace).name().to_owned()),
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
        process: trace.process_memory().map(recorded_process).unwrap_or_default(),
        phase_marks: summary.phase_marks,
        ..Stat::default()
    }
}
