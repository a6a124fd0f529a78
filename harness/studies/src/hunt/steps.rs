//! Keeps a candidate's steps within the limits on live bytes. Blocks are numbered from 0, in order.

use std::ops::Range;

use unheap_check::editable::{self, EditableTrace, Step, StepAction};
use unheap_trace::{Error, Trace};

/// The block that a step allocates, resizes or frees.
pub(super) fn block(step: &Step) -> Option<usize> {
    match step.action {
        StepAction::Alloc { block, .. }
        | StepAction::Realloc { block, .. }
        | StepAction::Free { block } => Some(block as usize),
        _ => None,
    }
}

/// The bytes that a step asks for, or 0.
pub(super) fn request(step: &Step) -> u64 {
    match step.action {
        StepAction::Alloc { size, .. } | StepAction::Realloc { size, .. } => size,
        _ => 0,
    }
}

/// One more than the highest block number.
pub(super) fn block_count(steps: &[Step]) -> usize {
    steps.iter().filter_map(block).max().map_or(0, |block| block + 1)
}

/// The bytes that are live after the last step.
pub(super) fn live_bytes(steps: &[Step]) -> u64 {
    let mut sizes = vec![0; block_count(steps)];
    for step in steps {
        if let Some(block) = block(step) {
            sizes[block] = request(step);
        }
    }
    sizes.iter().sum()
}

/// Allocates blocks of `filler` bytes until `least_live` are live.
pub(super) fn top_up(steps: &mut Vec<Step>, least_live: u64, filler: u64) {
    let thread = steps.first().map_or(0, |step| step.thread);
    let (mut lacking, mut block) =
        (least_live.saturating_sub(live_bytes(steps)), block_count(steps) as u64);
    while lacking > 0 {
        let size = filler.min(lacking);
        steps.push(StepAction::alloc(block, size, None).on(thread));
        (lacking, block) = (lacking - size, block + 1);
    }
}

/// Leaves out whatever begins within a range of steps: each mark, and each block with all its
/// later calls. So live bytes can only fall. What is left begins with an allocation.
pub(super) fn without(steps: &[Step], range: Range<usize>) -> Vec<Step> {
    let kept = steps.iter().enumerate().filter(|(index, step)| {
        !range.contains(index)
            || matches!(step.action, StepAction::Realloc { .. } | StepAction::Free { .. })
    });
    let kept = kept
        .map(|(_, &step)| step)
        .skip_while(|step| !matches!(step.action, StepAction::Alloc { .. }));
    EditableTrace::new(kept).body().to_vec()
}

pub(super) fn to_trace(steps: &[Step], name: &str) -> Result<Trace, Error> {
    editable::to_trace(steps, name, "hunt")
}
