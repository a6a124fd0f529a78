//! What each call stack asked for, and how far out its blocks were seen to live.

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Event, Slot, Symbols, ThreadId};

use super::tree::{CallTree, StackFrame};

/// Too few blocks to have a usual size.
const FEW: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub(super) count: u64,
    least: u64,
    most: u64,
    log_sum: u64,
}

impl Sizes {
    pub(super) const NONE: Self = Self { count: 0, least: u64::MAX, most: 0, log_sum: 0 };

    fn of(size: u64) -> Self {
        Self { count: 1, least: size, most: size, log_sum: size.max(1).ilog2().into() }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        (self.count, self.log_sum) = (self.count + other.count, self.log_sum + other.log_sum);
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
    }

    pub(super) fn is_one(&self) -> bool {
        self.least == self.most
    }

    pub(super) fn are_many(&self) -> bool {
        self.count >= FEW
    }

    /// Whether they cannot well be samples of the same thing.
    pub(super) fn differ_from(&self, other: &Self) -> bool {
        let mean_log = |sizes: &Self| sizes.log_sum as f64 / sizes.count as f64;
        let in_kind =
            self.is_one() != other.is_one() || (mean_log(self) - mean_log(other)).abs() >= 1.0;
        self.most < other.least
            || other.most < self.least
            || (self.are_many() && other.are_many() && in_kind)
    }
}

/// The blocks of one stack.
#[derive(Clone, Copy)]
pub(super) struct Requests {
    pub(super) sizes: Sizes,
    /// The innermost frame that was still on the stack at each block's successor, if it lived so long.
    stays_within: Option<usize>,
}

impl Requests {
    /// Whether some block was alive after this frame of its stack had returned.
    pub(super) fn outlive(&self, frame: &StackFrame) -> bool {
        self.stays_within < frame.caller
    }
}

#[derive(Default)]
pub(crate) struct StackSurvey {
    pub(super) tree: CallTree,
    /// By innermost frame.
    pub(super) requests: FxHashMap<usize, Requests>,
    /// Each thread's latest block and its stack, until the block is freed.
    latest: FxHashMap<ThreadId, (Slot, usize)>,
    /// Who made each live block.
    allocating_threads: Vec<ThreadId>,
}

impl StackSurvey {
    pub(crate) fn add(&mut self, &Event { thread, action, .. }: &Event, symbols: &Symbols) {
        if let Action::Realloc(slot, _) | Action::Free(slot) = action
            && let Some(maker) = self.allocating_threads.get(slot.index())
            && self.latest.get(maker).is_some_and(|&(latest, _)| latest == slot)
        {
            self.latest.remove(maker);
        }
        let (Action::Alloc(slot, block) | Action::Realloc(slot, block)) = action else { return };
        let Some(site) = block.site else { return };
        let stack = self.tree.insert(site, symbols);
        let fresh = Requests { sizes: Sizes::NONE, stays_within: Some(stack) };
        self.requests.entry(stack).or_insert(fresh).sizes.absorb(Sizes::of(block.size));
        self.allocating_threads.resize(self.allocating_threads.len().max(slot.index() + 1), thread);
        self.allocating_threads[slot.index()] = thread;
        if let Some((_, earlier)) = self.latest.insert(thread, (slot, stack))
            && let Some(requests) = self.requests.get_mut(&earlier)
        {
            requests.stays_within =
                requests.stays_within.min(self.tree.common_frame(earlier, stack));
        }
    }
}
