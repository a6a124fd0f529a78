//! Writes the trace that the game would have made, had some sites taken their advice.
//!
//! A frame arena's block declares a lifetime, and a pool's names its allocator. One on the stack
//! makes no call at all. No cure is offered if a block escapes its rule, and the count of escapes
//! here checks that.

use std::io::Write;
use std::num::NonZeroU16;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::build::{Cause, LiveWriter};
use unheap_trace::{Action, Block, Event, Lifetime, Slot, ThreadId};

use crate::advise::buffers::{Buffer, BufferVisitor, NewBlock, Resize};
use crate::advise::group::Group;
use crate::advise::nesting::{Nesting, NestingEntry};
use crate::advise::span::JudgedSpan;
use crate::advise::stats::ArenaCursor;

/// Where a group's buffers go.
#[derive(Clone, Copy)]
pub(super) enum AppliedCure {
    Reserve { bytes: u64 },
    Inline { bytes: u64 },
    FrameArena { bytes: u64 },
    Pool { bytes: u64, capacity: u64 },
}

#[derive(Clone, Copy)]
enum Allocator {
    Heap,
    FrameArena,
    Pool,
}

/// What a group did in the span.
#[derive(Clone, Copy, Default)]
pub(super) struct HeapTraffic {
    pub(super) heap_calls: u64,
    pub(super) heap_bytes: u64,
    pub(super) buffers: u64,
    /// Buffers that were too large, or found no room.
    pub(super) spills: u64,
    /// Buffers that lived too long.
    pub(super) escapes: u64,
}

#[derive(Default)]
struct MovedSite {
    traffic: HeapTraffic,
    arena: ArenaCursor,
    pooled: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    Heap(Slot),
    Reserved(Slot, u64),
    Stack,
    Arena(Slot),
    Pool(Slot),
    /// It could not be written.
    Lost,
}

pub(super) struct BufferPlacement {
    /// In the trace that is read.
    slot: Slot,
    placement: Placement,
    entry: Option<NestingEntry>,
}

pub(super) struct Rewriter<'a, W> {
    pub(super) span: JudgedSpan<'a>,
    pub(super) out: LiveWriter<W>,
    pub(super) refusal: Option<Cause>,
    moves: &'a FxHashMap<Group, AppliedCure>,
    sites: FxHashMap<Group, MovedSite>,
    nesting: Nesting,
    /// The slots of the buffers that must die in this frame.
    temporaries: FxHashSet<Slot>,
}

impl<'a, W: Write> Rewriter<'a, W> {
    pub(super) fn new(
        out: LiveWriter<W>,
        moves: &'a FxHashMap<Group, AppliedCure>,
        span: JudgedSpan<'a>,
    ) -> Self {
        let (sites, nesting, temporaries) = Default::default();
        Self { span, out, refusal: None, moves, sites, nesting, temporaries }
    }

    pub(super) fn traffic(&self) -> FxHashMap<Group, HeapTraffic> {
        self.sites.iter().map(|(&group, site)| (group, site.traffic)).collect()
    }

    pub(super) fn check<T>(&mut self, written: Result<T, Cause>) -> Option<T> {
        written.map_err(|cause| _ = self.refusal.get_or_insert(cause)).ok()
    }

    fn count(&mut self, group: Group, count: impl FnOnce(&mut HeapTraffic)) {
        if self.span.is_judged() {
            count(&mut self.sites.entry(group).or_default().traffic);
        }
    }

    fn count_heap_call(&mut self, group: Group, bytes: u64) {
        self.count(group, |it| {
            it.heap_calls += 1;
            it.heap_bytes = it.heap_bytes.saturating_add(bytes);
        });
    }

    fn alloc(&mut self, thread: ThreadId, mut block: Block, to: Allocator) -> Option<Slot> {
        // The old trace's names mean nothing in the new one.
        (block.site, block.tag, block.allocator, block.lifetime) =
            (None, None, None, Lifetime::Heap);
        match to {
            Allocator::Heap => {}
            Allocator::FrameArena => block.lifetime = Lifetime::Frames(NonZeroU16::MIN),
            Allocator::Pool => block.allocator = Some(self.out.builder.symbols.intern("pool")),
        }
        let slot = self.out.builder.alloc(thread, block);
        self.check(slot)
    }

    fn on_the_heap(&mut self, thread: ThreadId, group: Group, block: &Block) -> Placement {
        self.count_heap_call(group, block.size);
        self.alloc(thread, *block, Allocator::Heap).map_or(Placement::Lost, Placement::Heap)
    }

    /// Puts a block where its group's cure says, if there is room.
    fn place(&mut self, thread: ThreadId, group: Group, block: &Block) -> Placement {
        let Some(&to) = self.moves.get(&group) else {
            return self.on_the_heap(thread, group, block);
        };
        let (site, frame) = (self.sites.entry(group).or_default(), self.span.frame());
        let cursor = site.arena.after(block, frame);
        let placement = match to {
            AppliedCure::Inline { bytes } if block.size <= bytes => Some(Placement::Stack),
            AppliedCure::FrameArena { bytes } if cursor.bytes <= bytes => {
                site.arena = cursor;
                self.alloc(thread, *block, Allocator::FrameArena).map(Placement::Arena)
            }
            AppliedCure::Pool { bytes, capacity }
                if block.size <= bytes && site.pooled < capacity =>
            {
                site.pooled += 1;
                self.alloc(thread, *block, Allocator::Pool).map(Placement::Pool)
            }
            AppliedCure::Reserve { bytes } if block.size <= bytes => {
                let mut whole = *block;
                (whole.size, whole.touched) = (bytes, bytes);
                self.count_heap_call(group, bytes);
                self.alloc(thread, whole, Allocator::Heap)
                    .map(|slot| Placement::Reserved(slot, bytes))
            }
            _ => {
                self.count(group, |it| it.spills += 1);
                Some(self.on_the_heap(thread, group, block))
            }
        };
        placement.unwrap_or(Placement::Lost)
    }

    fn release(&mut self, thread: ThreadId, group: Group, placement: Placement) {
        let slot = match placement {
            Placement::Stack | Placement::Lost => return,
            Placement::Arena(slot) => slot,
            Placement::Pool(slot) => {
                self.sites.entry(group).or_default().pooled -= 1;
                slot
            }
            Placement::Heap(slot) | Placement::Reserved(slot, _) => {
                self.count_heap_call(group, 0);
                slot
            }
        };
        let freed = self.out.builder.free(thread, slot);
        self.check(freed);
    }

    fn track(&mut self, state: &BufferPlacement) {
        if matches!(state.placement, Placement::Stack | Placement::Arena(_)) {
            self.temporaries.insert(state.slot);
        }
    }

    fn end_frame(&mut self, thread: ThreadId, buffers: &mut [Option<Buffer<BufferPlacement>>]) {
        for slot in std::mem::take(&mut self.temporaries) {
            let Some(Buffer { group, block, state, .. }) = &mut buffers[slot.index()] else {
                continue;
            };
            self.count(*group, |it| it.escapes += 1);
            self.release(thread, *group, state.placement);
            state.placement = self.on_the_heap(thread, *group, block);
        }
    }
}

impl<W: Write> BufferVisitor for Rewriter<'_, W> {
    type State = BufferPlacement;

    fn allocated(&mut self, thread: ThreadId, new: &NewBlock) -> BufferPlacement {
        let &NewBlock { slot, group, from, ref block, .. } = new;
        self.count(group, |it| it.buffers += 1);
        let is_inline = matches!(self.moves.get(&group), Some(AppliedCure::Inline { .. }));
        let entry = is_inline.then(|| self.nesting.enter(thread, from));
        let state = BufferPlacement { slot, placement: self.place(thread, group, block), entry };
        self.track(&state);
        state
    }

    fn resize(
        &mut self,
        thread: ThreadId,
        buffer: &mut Buffer<BufferPlacement>,
        to: &Block,
        how: Resize,
    ) {
        let Buffer { group, state, .. } = buffer;
        let (group, old) = (*group, state.placement);
        self.temporaries.remove(&state.slot);
        if let Resize::Copy(slot) = how {
            state.slot = slot;
        }
        match old {
            Placement::Reserved(_, bytes) if to.size <= bytes => {}
            Placement::Heap(slot) | Placement::Reserved(slot, _) => {
                self.count(group, |it| it.spills += u64::from(old != Placement::Heap(slot)));
                if how == Resize::Realloc {
                    self.count_heap_call(group, to.size);
                    let resized = self.out.builder.realloc(thread, slot, to.size, to.touched, None);
                    state.placement =
                        self.check(resized).map_or(Placement::Lost, |()| Placement::Heap(slot));
                } else {
                    state.placement = self.on_the_heap(thread, group, to);
                    self.release(thread, group, old);
                }
            }
            _ => {
                self.release(thread, group, old);
                state.placement = self.place(thread, group, to);
            }
        }
        self.track(state);
    }

    fn freed(&mut self, thread: ThreadId, buffer: Buffer<BufferPlacement>) {
        let Buffer { group, block, mut state, .. } = buffer;
        self.temporaries.remove(&state.slot);
        let is_in_order = state.entry.is_none_or(|it| self.nesting.leave(thread, it));
        if state.placement == Placement::Stack && !is_in_order {
            self.count(group, |it| it.escapes += 1);
            state.placement = self.on_the_heap(thread, group, &block);
        }
        self.release(thread, group, state.placement);
    }

    fn mark(&mut self, event: &Event, buffers: &mut [Option<Buffer<BufferPlacement>>]) {
        let Event { thread, action, .. } = *event;
        let written = match action {
            Action::Touch(slot, touched) => {
                let Some(Some(buffer)) = buffers.get(slot.index()) else { return };
                match buffer.state.placement {
                    Placement::Heap(slot) | Placement::Arena(slot) | Placement::Pool(slot) => {
                        self.out.builder.touch(thread, slot, touched)
                    }
                    _ => Ok(()),
                }
            }
            Action::ThreadStart => self.out.builder.start_thread().map(drop),
            Action::ThreadEnd => {
                self.nesting.end_thread(thread);
                self.out.builder.end_thread(thread)
            }
            Action::Frame => {
                self.end_frame(thread, buffers);
                self.out.builder.frame(thread)
            }
            _ => Ok(()),
        };
        self.check(written);
    }
}
