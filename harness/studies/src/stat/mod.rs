//! What does a trace hold?

mod names;
mod range;

use std::sync::Arc;

use unheap_replay::Script;
use unheap_report::{Coverage, Gap, MemoryParts, PhaseMark, RecordedProcess, Stat, Stretch};
use unheap_trace::{Action, Phase, ProcessMemory, Symbols, Trace};

use crate::load::{attach_phases, check_frames};
use crate::phases::PhaseFinder;
use crate::{Error, FrameChoice, Progress, open};
use names::NameTotals;

/// One name can be in every mark, so without these a tiny file could fill the memory.
const MOST_PHASES: usize = 10_000;
const LONGEST_LEVEL_NAME: usize = 1024;

/// Reads a trace, and sums it up: all of it, unless a range of frames is given.
pub fn stat(name: &str, frames: FrameChoice, progress: &Arc<dyn Progress>) -> Result<Stat, Error> {
    let mut trace = open(name, progress)?;
    if !matches!(frames, FrameChoice::Range { .. }) {
        return sum_up_in_full(name, trace, frames, &**progress);
    }
    // A range takes two readings, and a pipe allows one.
    let script = Script::new(&mut trace)?;
    let stat = sum_up_in_full(name, script.open()?, frames, &**progress)?;
    check_frames(&stat, frames)?;
    let play = stat.play.clone().unwrap_or_default();
    let events = play.longest().map_or(0..0, Stretch::event_range);
    Ok(range::narrow(Stat { duration_ns: play.duration_ns(), ..stat }, script.open()?, events)?)
}

fn sum_up_in_full(
    name: &str,
    mut trace: Trace,
    frames: FrameChoice,
    progress: &dyn Progress,
) -> Result<Stat, Error> {
    let mut finder = PhaseFinder::new(frames);
    let (mut tags, mut allocators) = (NameTotals::default(), NameTotals::default());
    let (mut phases, mut number, mut frame) = (Vec::new(), 0, 0);
    // A walk would keep every live block, which most traces give no reason to.
    while let Some(batch) = trace.next_batch()? {
        for event in batch.events.iter().filter(|event| event.action != Action::ThreadStart) {
            number += 1;
            finder.add(event);
            tags.add(&event.action, |block| block.tag);
            allocators.add(&event.action, |block| block.allocator);
            match event.action {
                Action::Frame => frame += 1,
                Action::Phase(phase) if phases.len() < MOST_PHASES => {
                    let (phase, name) =
                        (phase_name(phase).into(), level_name(phase, batch.symbols));
                    phases.push(PhaseMark { phase, name, frame: Some(frame), event: number });
                }
                _ => {}
            }
        }
    }
    if frame == 0 {
        phases.iter_mut().for_each(|mark| mark.frame = None);
    }
    let [tags, allocators] = [tags, allocators].map(|it| Some(it.largest_first(trace.symbols())));
    let mut stat =
        Stat { phases: Some(phases), tags, allocators, ..sum_up(name, &trace, progress) };
    attach_phases(&mut stat, &finder.finish(&trace), progress);
    Ok(stat)
}

fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Loading => "loading",
        Phase::Play => "play",
        Phase::Level(_) => "level",
        _ => "other",
    }
}

fn level_name(phase: Phase, symbols: &Symbols) -> Option<String> {
    let Phase::Level(name) = phase else { return None };
    Some(symbols.text(name).chars().take(LONGEST_LEVEL_NAME).collect())
}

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
        play_frames: None,
        play: None,
        phase_marks: summary.phase_marks,
        phases: None,
        tags: None,
        allocators: None,
    }
}
