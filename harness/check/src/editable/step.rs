//! What an editable trace is made of.

use unheap_trace::Lifetime;

/// One event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Any number. A thread starts with its first step, and another may take its number after it.
    pub thread: u32,
    /// What the thread does.
    pub action: StepAction,
}

/// As a trace's [`Action`](unheap_trace::Action), but a block's number is never reused, so steps can
/// be removed. With no `align`, a block gets the alignment of `malloc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is as in `Action`")]
pub enum StepAction {
    Alloc { block: u64, size: u64, align: Option<u64>, zeroed: bool, lifetime: Lifetime },
    Realloc { block: u64, size: u64 },
    Free { block: u64 },
    Frame,
    ScopeBegin,
    ScopeEnd,
    ThreadEnd,
}

impl StepAction {
    /// Allocates a block that is not zeroed, and has no declared lifetime.
    pub fn alloc(block: u64, size: u64, align: Option<u64>) -> Self {
        Self::Alloc { block, size, align, zeroed: false, lifetime: Lifetime::Heap }
    }

    /// The step in which a thread does this.
    pub fn on(self, thread: u32) -> Step {
        Step { thread, action: self }
    }
}

impl Step {
    /// The size that it asks for, if it does.
    pub fn size_mut(&mut self) -> Option<&mut u64> {
        match &mut self.action {
            StepAction::Alloc { size, .. } | StepAction::Realloc { size, .. } => Some(size),
            _ => None,
        }
    }

    pub(super) fn align_mut(&mut self) -> Option<&mut u64> {
        if let StepAction::Alloc { align, .. } = &mut self.action { align.as_mut() } else { None }
    }
}
