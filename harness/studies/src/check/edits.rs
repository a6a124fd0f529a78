//! Changes to a whole trace, which a search or a shrinker tries.

use std::mem::discriminant;

use unheap_check::editable::{EditableTrace, Step, StepAction};

use super::step_log::StepLog;

/// The same calls several times over, each time in a frame of their own.
pub(super) fn repeated(trace: &EditableTrace, times: u64) -> EditableTrace {
    let mut log = StepLog::default();
    for _ in 0..times {
        trace.events().iter().for_each(|event| _ = log.add(event));
        log.push(StepAction::Frame.on(0));
    }
    log.into_trace()
}

/// The same calls, with every block of this size.
pub(super) fn with_sizes_of(trace: &EditableTrace, bytes: u64) -> EditableTrace {
    let mut steps = trace.steps().to_vec();
    steps.iter_mut().filter_map(Step::size_mut).for_each(|size| *size = bytes);
    EditableTrace::new(steps)
}

/// The same without an event, counted from 1, and without the calls that are likely to meet the
/// same fault: every realloc, or the blocks that share its size or its unusual alignment.
pub(super) fn without_calls_like(trace: &EditableTrace, event: u64) -> Option<EditableTrace> {
    let index = event.checked_sub(1)? as usize % trace.steps().len().max(1);
    let faulty = trace.steps().get(index)?.action;
    let layout = trace.steps().iter().find_map(|step| match (step.action, faulty) {
        (
            StepAction::Alloc { block: own, size, align, .. },
            StepAction::Alloc { block, .. } | StepAction::Free { block },
        ) if own == block => Some((size, align)),
        _ => None,
    });
    let is_alike = |action: StepAction| match (action, layout) {
        (StepAction::Alloc { align, .. }, Some((_, its @ Some(32..)))) => align >= its,
        (StepAction::Alloc { size, .. }, Some((its, _))) => size == its,
        (_, Some(_)) => false,
        (_, None) => discriminant(&action) == discriminant(&faulty),
    };
    Some(EditableTrace::new(trace.steps().iter().copied().filter(|step| !is_alike(step.action))))
}
