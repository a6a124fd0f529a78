//! What each call stack asked for, and how far out its blocks were seen to live.

use unheap_trace::{Action, Event, Slot, Symbols};

use super::tree::{CallTree, StackFrame};
use crate::shared::walk::entry;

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
    /// The stack that last followed it. Stacks come in a pattern, so this spares most walks of the tree.
    successor: usize,
}

impl Requests {
    /// Whether some block was alive after this frame of its stack had returned.
    pub(super) fn outlive(&self, frame: &StackFrame) -> bool {
        self.stays_within < frame.caller
    }
}

#[derive(Clone, Copy)]
struct LatestBlock {
    slot: Slot,
    stack: usize,
}

#[derive(Default)]
pub(crate) struct StackSurvey {
    pub(super) tree: CallTree,
    /// By innermost frame.
    requests: Vec<Option<Requests>>,
    /// By thread, until the block is freed.
    latest: Vec<Option<LatestBlock>>,
    /// Who made each live block. The first thread made those beyond its end.
    allocating_threads: Vec<u32>,
}

impl StackSurvey {
    #[inline]
    pub(crate) fn add(&mut self, &Event { thread, action, .. }: &Event, symbols: &Symbols) {
        if let Action::Realloc(slot, _) | Action::Free(slot) = action {
            let maker = self.allocating_threads.get(slot.index()).map_or(0, |&it| it as usize);
            self.latest.get_mut(maker).map(|latest| latest.take_if(|it| it.slot == slot));
        }
        let (Action::Alloc(slot, block) | Action::Realloc(slot, block)) = action else { return };
        let Some(site) = block.site else { return };
        let stack = self.tree.find(site).unwrap_or_else(|| self.tree.insert(site, symbols));
        let fresh = Requests { sizes: Sizes::NONE, stays_within: Some(stack), successor: stack };
        entry(&mut self.requests, stack).get_or_insert(fresh).sizes.absorb(Sizes::of(block.size));
        if thread.index() > 0 || slot.index() < self.allocating_threads.len() {
            *entry(&mut self.allocating_threads, slot.index()) = thread.index() as u32;
        }
        if let Some(earlier) =
            entry(&mut self.latest, thread.index()).replace(LatestBlock { slot, stack })
            && let Some(requests) = &mut self.requests[earlier.stack]
            && std::mem::replace(&mut requests.successor, stack) != stack
        {
            requests.stays_within =
                requests.stays_within.and_then(|it| self.tree.common_frame(it, stack));
        }
    }

    /// Each stack that allocates, by its innermost frame.
    pub(super) fn requests(&self) -> impl Iterator<Item = (usize, &Requests)> {
        self.requests.iter().enumerate().filter_map(|(stack, it)| Some((stack, it.as_ref()?)))
    }
}
