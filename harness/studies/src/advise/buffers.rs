//! Follows each buffer through a trace. A container that allocates a larger block, copies, and
//! frees the old one still has one buffer, just as if it had called realloc.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Event, Slot, ThreadId, Trace};

use super::group::{Container, Group, Grouping};
use crate::shared::leaks::is_growth;

/// Between a container's new block and the free of its old one, it may make this many other calls.
const CALLS_BETWEEN: u64 = 3;

/// A buffer, and what a visitor keeps about it.
pub(super) struct Buffer<T> {
    /// Where it was first allocated.
    pub(super) group: Group,
    /// Where its current block was allocated.
    latest: Container,
    pub(super) block: Block,
    pub(super) state: T,
}

/// How a buffer came by a new size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resize {
    Realloc,
    /// Into the block that was allocated in this slot.
    Copy(Slot),
}

/// Hears of each buffer's calls. The buffer's `block` is as it was before the call.
pub(super) trait BufferVisitor {
    type State;

    fn allocated(&mut self, thread: ThreadId, new: &NewBlock) -> Self::State;
    fn resize(
        &mut self,
        thread: ThreadId,
        buffer: &mut Buffer<Self::State>,
        to: &Block,
        how: Resize,
    );
    fn freed(&mut self, thread: ThreadId, buffer: Buffer<Self::State>);

    /// Hears of an event that is no call, once every new buffer before it has been told.
    fn mark(&mut self, _event: &Event, _buffers: &mut [Option<Buffer<Self::State>>]) {}

    /// A block was freed just after another was allocated, by a container that is not known to copy.
    fn replaced(&mut self, _successor: Container, _is_growth: bool) {}
}

/// A new block, which may yet prove to be an old one's successor.
#[derive(Clone, Copy)]
pub(super) struct NewBlock {
    pub(super) slot: Slot,
    pub(super) group: Group,
    pub(super) from: Container,
    pub(super) block: Block,
    /// Its thread's count of calls.
    call: u64,
    is_announced: bool,
}

#[derive(Default)]
struct RecentBlocks {
    calls: u64,
    /// Oldest first.
    recent: Vec<NewBlock>,
}

pub(super) struct BufferTracker<'a, R: BufferVisitor> {
    pub(super) visitor: R,
    /// By slot.
    pub(super) live: Vec<Option<Buffer<R::State>>>,
    grouping: &'a Grouping,
    threads: FxHashMap<ThreadId, RecentBlocks>,
    /// The thread that allocated each slot's block.
    allocating_threads: Vec<ThreadId>,
}

impl<'a, R: BufferVisitor> BufferTracker<'a, R> {
    pub(super) fn new(visitor: R, grouping: &'a Grouping) -> Self {
        let (live, threads, allocating_threads) = Default::default();
        Self { visitor, live, grouping, threads, allocating_threads }
    }

    /// Reads until `before` breaks off at an event, or to the end.
    pub(super) fn read(
        &mut self,
        mut trace: Trace,
        mut before: impl FnMut(&mut Self, &Event) -> ControlFlow<()>,
    ) -> Result<(), unheap_trace::Error> {
        'trace: while let Some(batch) = trace.next_batch()? {
            for event in batch.events {
                if before(self, event).is_break() {
                    break 'trace;
                }
                self.add(event);
            }
        }
        self.flush();
        Ok(())
    }

    pub(super) fn add(&mut self, event: &Event) {
        let thread = event.thread;
        match event.action {
            Action::Alloc(slot, block) => self.alloc(thread, slot, block),
            Action::Realloc(slot, block) => {
                self.forget_through(slot);
                self.resize(thread, slot, slot, block, Resize::Realloc);
            }
            Action::Free(slot) => self.free(thread, slot),
            // It may come between the two calls that grow a buffer by copying.
            Action::Touch(..) => self.visitor.mark(event, &mut self.live),
            Action::ScopeBegin | Action::ScopeEnd | Action::Phase(_) => {}
            action => {
                self.flush();
                self.visitor.mark(event, &mut self.live);
                if action == Action::ThreadEnd {
                    self.threads.remove(&thread);
                }
            }
        }
    }

    /// Announces every new block that was held back.
    pub(super) fn flush(&mut self) {
        for (&id, thread) in &mut self.threads {
            for recent in thread.recent.drain(..) {
                announce(&mut self.visitor, &mut self.live, id, &recent);
            }
        }
    }

    fn alloc(&mut self, id: ThreadId, slot: Slot, block: Block) {
        if slot.index() >= self.live.len() {
            self.live.resize_with(slot.index() + 1, || None);
            self.allocating_threads.resize(slot.index() + 1, id);
        }
        self.allocating_threads[slot.index()] = id;
        // It gets no buffer, so its later calls are passed over too.
        if !self.grouping.heap.has(&block) {
            return;
        }
        let from = Container::of(&block, &self.grouping.owners);
        let (group, call) = (self.grouping.group(&block), self.count_call(id));
        let mut recent = NewBlock { slot, group, from, block, call, is_announced: false };
        if !self.grouping.copiers.contains(&from) {
            announce(&mut self.visitor, &mut self.live, id, &recent);
            recent.is_announced = true;
        }
        self.threads.entry(id).or_default().recent.push(recent);
    }

    fn free(&mut self, id: ThreadId, slot: Slot) {
        self.forget_through(slot);
        self.count_call(id);
        let Some(old) = &self.live[slot.index()] else { return };
        let recent = &mut self.threads.entry(id).or_default().recent;
        let is_growth = |new: &NewBlock| is_growth(old.block.size, new.block.size);
        let (from, group) = (old.latest, old.latest.group);
        let is_successor = |new: &NewBlock| match new.from.group == group {
            true => new.from == from,
            false if new.from.shares_a_grower_with(from) => is_growth(new),
            false if new.is_announced => false,
            false => new.from.group.may_share_a_container_with(group) && is_growth(new),
        };
        let successors = recent.iter().enumerate().filter(|(_, new)| is_successor(new));
        let likeliest = successors.min_by_key(|(_, new)| (!is_growth(new), new.from != from));
        match likeliest.map(|(at, &new)| (at, new)) {
            Some((at, new)) if new.is_announced => {
                recent.remove(at);
                // No container takes a third block before it has freed the first.
                let is_alone = recent[at..].iter().all(|later| later.from != new.from);
                self.visitor.replaced(new.from, is_alone && is_growth(&new));
            }
            Some((at, new)) if is_growth(&new) => {
                recent.remove(at);
                return self.resize(id, slot, new.slot, new.block, Resize::Copy(new.slot));
            }
            _ => {}
        }
        if let Some(buffer) = self.live[slot.index()].take() {
            self.visitor.freed(id, buffer);
        }
    }

    fn resize(&mut self, id: ThreadId, from: Slot, to: Slot, block: Block, how: Resize) {
        if let Some(mut buffer) = self.live[from.index()].take() {
            self.visitor.resize(id, &mut buffer, &block, how);
            let latest = Container::of(&block, &self.grouping.owners);
            self.live[to.index()] = Some(Buffer { latest, block, ..buffer });
        }
    }

    fn count_call(&mut self, id: ThreadId) -> u64 {
        let RecentBlocks { calls, recent } = self.threads.entry(id).or_default();
        *calls += 1;
        let stale = recent.iter().take_while(|it| it.call + CALLS_BETWEEN + 1 < *calls).count();
        recent.drain(..stale).for_each(|it| announce(&mut self.visitor, &mut self.live, id, &it));
        *calls
    }

    /// Neither a block that is used again, nor any before it, is that block's successor.
    fn forget_through(&mut self, slot: Slot) {
        let id = self.allocating_threads[slot.index()];
        let Some(RecentBlocks { recent, .. }) = self.threads.get_mut(&id) else { return };
        let Some(at) = recent.iter().position(|it| it.slot == slot) else { return };
        let used = recent[at];
        let is_settled = |it: &mut NewBlock| it.call <= used.call && it.from == used.from;
        for it in recent.extract_if(.., |it| it.slot == slot || is_settled(it)) {
            announce(&mut self.visitor, &mut self.live, id, &it);
        }
    }
}

fn announce<R: BufferVisitor>(
    visitor: &mut R,
    live: &mut [Option<Buffer<R::State>>],
    id: ThreadId,
    new: &NewBlock,
) {
    let &NewBlock { slot, group, from, block, is_announced, .. } = new;
    if !is_announced {
        let state = visitor.allocated(id, new);
        live[slot.index()] = Some(Buffer { group, latest: from, block, state });
    }
}
