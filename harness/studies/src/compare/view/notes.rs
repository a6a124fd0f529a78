//! What a reader needs in order to trust or repeat a comparison.

use unheap_report::units::{bytes, counted, list};

use crate::compare::labels::Labelled;
use crate::compare::result::{Comparison, TraceResult};
use crate::shared::api;
use crate::shared::result::{Machine, Pass, Status, background_thread_note};

pub(super) const DEBUG_BUILD: &str =
    "This is a debug build, so its times mean little. Build with --release.";

/// The machine and the back ends, and what could not be measured.
pub(super) fn setting(
    all: &Comparison,
    trace: &TraceResult,
    entries: &[Labelled<'_>],
) -> Vec<String> {
    let backends: Vec<_> = entries.iter().filter_map(identity).collect();
    let mut notes = vec![machine(&all.machine, all.options.huge_pages)];
    if !backends.is_empty() {
        notes.push(format!("Back ends: {}.", backends.join("; ")));
    }
    let gaps = trace.stat.gaps.iter();
    notes.extend(gaps.map(|gap| format!("No {}: {}.", gap.missing, gap.consequence)));
    for Labelled { label, row } in entries {
        let was_tried = row.status == Status::Ok && all.options.passes.contains(&Pass::Oom);
        if was_tried && row.oom.is_none() && !row.is_floor {
            notes.push(format!("{label} has no out-of-memory result: no cap holds its memory."));
        }
    }
    notes
}

/// What bears on the verdict.
pub(super) fn limits(all: &Comparison, trace: &TraceResult) -> Vec<String> {
    let backends = all.results.iter().map(|row| &row.backend);
    let mut notes =
        Vec::from_iter(api::describe(trace.stat.api.as_deref(), backends).map(String::from));
    if all.options.pace {
        notes.push("The latency and memory passes kept to the recorded speed.".into());
    }
    let rows = || all.results.iter().filter(|row| row.trace == trace.stat.trace);
    let paced = rows().filter(|row| row.has_background_thread);
    notes.extend(paced.map(|row| background_thread_note(&row.backend)));
    let cores = all.machine.cores;
    if let Some(threads) = rows().filter_map(|row| row.busy_threads).max().filter(|&it| it > cores)
    {
        notes.push(format!(
            "The trace has {threads} threads that allocate at once, and this machine has {}. On more \
             cores, contention would be higher.",
            counted(cores, "core")
        ));
    }
    if !all.machine.environment.is_empty() {
        let variables =
            all.machine.environment.iter().map(|(name, value)| format!("{name}={value}"));
        notes.push(format!("Every back end inherited {}.", list(variables, "and")));
    }
    if trace.stat.frames == 0 && all.options.frame_budget_ns.is_some() {
        notes.push("The frame budget was not checked, since the trace has no frame marks.".into());
    }
    notes
}

fn identity(Labelled { label, row }: &Labelled<'_>) -> Option<String> {
    let typed = if *label == row.backend { String::new() } else { format!("{}, ", row.backend) };
    let heap = row.fixed_heap_bytes.map_or(String::new(), |size| format!(" in {}", bytes(size)));
    let what = format!("{typed}{}{heap}", row.version.as_ref()?);
    Some(if what.starts_with(label) { what } else { format!("{label} is {what}") })
}

fn machine(machine: &Machine, huge_pages_allowed: bool) -> String {
    let huge_pages = match huge_pages_allowed {
        true => machine.transparent_huge_pages.as_deref(),
        false => Some("switched off"),
    };
    let facts = [
        machine.cpu.clone(),
        Some(counted(machine.cores, "core")),
        machine.memory_bytes.map(bytes),
        machine.kernel.as_ref().map(|release| format!("Linux {release}")),
        huge_pages.map(|setting| format!("huge pages {setting}")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    format!("Measured by unheap {} on {}.", env!("CARGO_PKG_VERSION"), facts.join(", "))
}
