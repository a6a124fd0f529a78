//! The least that two threads can do and still race.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use unheap_check::editable::{EditableTrace, StepAction};

const LAYOUTS: usize = 4;

/// For each block, who allocates it and who frees it.
const PATTERNS: [&[(u32, u32)]; 3] =
    [&[(0, 0), (1, 1)], &[(0, 1), (1, 0)], &[(0, 0), (0, 1), (0, 0), (1, 1), (1, 0), (1, 1)]];

/// Short traces over this one's commonest layouts. A race shows so rarely in a long trace
/// that trying these is quicker than shrinking it.
pub(super) fn small_races(trace: &EditableTrace) -> Vec<EditableTrace> {
    let mut counts = BTreeMap::new();
    for step in trace.steps() {
        if let StepAction::Alloc { size, align, .. } = step.action {
            *counts.entry((size, align)).or_insert(0_u32) += 1;
        }
    }
    let mut layouts = Vec::from_iter(counts);
    layouts.sort_by_key(|&(_, count)| Reverse(count));
    layouts.truncate(LAYOUTS);
    let with_each = |pattern| layouts.iter().map(move |&(layout, _)| race(pattern, layout));
    PATTERNS.into_iter().flat_map(with_each).collect()
}

fn race(pattern: &[(u32, u32)], (size, align): (u64, Option<u64>)) -> EditableTrace {
    let blocks = || (0..).zip(pattern);
    let allocs =
        blocks().map(|(block, &(maker, _))| StepAction::alloc(block, size, align).on(maker));
    let frees = blocks().map(|(block, &(_, freer))| StepAction::Free { block }.on(freer));
    EditableTrace::new(allocs.chain(frees))
}
