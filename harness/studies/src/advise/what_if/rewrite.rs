//! Writes the trace that the game would have made, had some sites taken their advice.
//!
//! A block that declares a lifetime goes to the arenas, and one on the stack makes no call at all.
//! No cure is offered if a block escapes its rule, and the count of escapes here checks that.

use std::io::{Write};
use std::num::{NonZeroU16};

use unheap_trace::live::{Cause, LiveWriter};
use unheap_trace::{Action, Block, Event, Lifetime, Slot, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::advise::habits::{bump};
use crate::advise::nesting::{Nesting, Ticket};
use crate::advise::lives::{Birth, Life, Reader, Resize};
use crate::advise::span::{Span};
use crate::advise::group::{Group};

/// A pool's block has no lifetime, so it declares one that is too long for a frame arena, and renews
/// that before it runs out.
const POOLED: NonZeroU16 = NonZeroU16::new(60_000).expect("it is not 0");

/// Where a group's buffers go.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Reserve { bytes: u64 },
    Inline { bytes: u64 },
    FrameArena { bytes: u64 },
    Pool { bytes: u64, capacity: u64 },
}

/// What a group did in the span.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub(super) heap_calls: u64,
    pub(super) heap_bytes: u64,
    pub(super) buffers: u64,
    /// Buffers that were too large, or found no room.
    pub(super) spills: u64,
    /// Buffers that lived too long.
    pub(super) escapes: u64,
}

#[derive(Default)]
struct Site {
    traffic: Traffic,
    /// A frame, and the arena's cursor in it.
    bumped: (u64, u64),
    pooled: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Heap(Slot),
    Reserved(Slot, u64),
    Stack,
    Arena(Slot),
    Pool(Slot),
    /// It could not be written.
    Lost,
}

pub(super) struct Notes {
    /// In the trace that is read.
    slot: Slot,
    home: Home,
    ticket: Option<Ticket>,
}

pub(super) struct Rewriter<'a, W> {
    pub(super) span: Span<'a>,
    pub(super) out: LiveWriter<W>,
    pub(super) refusal: Option<Cause>,
    moves: &'a FxHashMap<Group, Move>,
    sites: FxHashMap<Group, Site>,
    nesting: Nesting,
    /// The slots of the buffers that must die in this frame.
    temporaries: FxHashSet<Slot>,
}

impl<'a, W: Write> Rewriter<'a, W> {
    pub(super) fn new(
        out: LiveWriter<W>,
        moves: &'a FxHashMap<Group, Move>,
        span: Span<'a>,
    ) -> Self {
        let (sites, nesting, temporaries) = Default::default();
        Self { span, out, refusal: None, moves, sites, nesting, temporaries }
    }

    pub(super) fn traffic(&self) -> FxHashMap<Group, Traffic> {
        self.sites.iter().map(|(&group, site)| (group, site.traffic)).collect()
    }

    pub(super) fn check<T>(&mut self, written: Result<T, Cause>) -> Option<T> {
        written.map_err(|cause| _ = self.refusal.get_or_insert(cause)).ok()
    }

    fn count(&mut self, group: Group, count: impl FnOnce(&mut Traffic)) {
        if self.span.is_judged() {
            count(&mut self.sites.entry(group).or_default().traffic);
        }
    }

    fn count_heap_call(&mut self, group: Group, bytes: u64) {
        self.count(group, |it| {
            (it.heap_calls, it.heap_bytes) =
                (it.heap_calls + 1, it.heap_bytes.saturating_add(bytes));
        });
    }

    fn alloc(&mut self, thread: ThreadId, mut block: Block, lifetime: Lifetime) -> Option<Slot> {
        // The new trace has no names.
        (block.site, block.tag, block.allocator) = (None, None, None);
        block.lifetime = lifetime;
        let slot = self.out.ledger.alloc(thread, block);
        self.check(slot)
    }

    fn on_the_heap(&mut self, thread: ThreadId, group: Group, block: &Block) -> Home {
        self.count_heap_call(group, block.size);
        self.alloc(thread, *block, Lifetime::Heap).map_or(Home::Lost, Home::Heap)
    }

    /// Finds a block the home that its group's move gives it, if there is room.
    fn house(&mut self, thread: ThreadId, group: Group, block: &Block) -> Home {
        let Some(&to) = self.moves.get(&group) else {
            return self.on_the_heap(thread, group, block);
        };
        let (site, frame) = (self.sites.entry(group).or_default(), self.span.frame());
        let cursor = bump(if site.bumped.0 == frame { site.bumped.1 } else { 0 }, block);
        let home = match to {
            Move::Inline { bytes } if block.size <= bytes => Some(Home::Stack),
            Move::FrameArena { bytes } if cursor <= bytes => {
                site.bumped = (frame, cursor);
                self.alloc(thread, *block, Lifetime::Frames(NonZeroU16::MIN)).map(Home::Arena)
            }
            Move::Pool { bytes, capacity } if block.size <= bytes && site.pooled < capacity => {
                site.pooled += 1;
                self.alloc(thread, *block, Lifetime::Frames(POOLED)).map(Home::Pool)
            }
            Move::Reserve { bytes } if block.size <= bytes => {
                let mut whole = *block;
                (whole.size, whole.touched) = (bytes, bytes);
                self.count_heap_call(group, bytes);
                self.alloc(thread, whole, Lifetime::Heap).map(|slot| Home::Reserved(slot, bytes))
            }
            _ => {
                self.count(group, |it| it.spills += 1);
                Some(self.on_the_heap(thread, group, block))
            }
        };
        home.unwrap_or(Home::Lost)
    }

    fn vacate(&mut self, thread: ThreadId, group: Group, home: Home) {
        let slot = match home {
            Home::Stack | Home::Lost => return,
            Home::Arena(slot) => slot,
            Home::Pool(slot) => {
                self.sites.entry(group).or_default().pooled -= 1;
                slot
            }
            Home::Heap(slot) | Home::Reserved(slot, _) => {
                self.count_heap_call(group, 0);
                slot
            }
        };
        let freed = self.out.ledger.free(thread, slot);
        self.check(freed);
    }

    fn track(&mut self, notes: &Notes) {
        if matches!(notes.home, Home::Stack | Home::Arena(_)) {
            self.temporaries.insert(notes.slot);
        }
    }

    fn end_frame(&mut self, thread: ThreadId, lives: &mut [Option<Life<Notes>>]) {
        for slot in std::mem::take(&mut self.temporaries) {
            let Some(Life { group, block, notes, .. }) = &mut lives[slot.index()] else { continue };
            self.count(*group, |it| it.escapes += 1);
            self.vacate(thread, *group, notes.home);
            notes.home = self.on_the_heap(thread, *group, block);
        }
        if (self.span.frame() + 1).is_multiple_of(u64::from(POOLED.get()) - 1) {
            for Life { group, block, notes, .. } in lives.iter_mut().flatten() {
                if let Home::Pool(_) = notes.home {
                    self.vacate(thread, *group, notes.home);
                    notes.home = self.house(thread, *group, block);
                }
            }
        }
    }
}

impl<W: Write> Reader for Rewriter<'_, W> {
    type Notes = Notes;

    fn birth(&mut self, thread: ThreadId, new: &Birth) -> Notes {
        let &Birth { slot, group, from, ref block, .. } = new;
        self.count(group, |it| it.buffers += 1);
        let is_inline = matches!(self.moves.get(&group), Some(Move::Inline { .. }));
        let ticket = is_inline.then(|| self.nesting.enter(thread, from));
        let notes = Notes { slot, home: self.house(thread, group, block), ticket };
        self.track(&notes);
        notes
    }

    fn resize(&mut self, thread: ThreadId, life: &mut Life<Notes>, to: &Block, how: Resize) {
        let Life { group, notes, .. } = life;
        let (group, old) = (*group, notes.home);
        self.temporaries.remove(&notes.slot);
        if let Resize::Copy(slot) = how {
            notes.slot = slot;
        }
        match old {
            Home::Reserved(_, bytes) if to.size <= bytes => {}
            Home::Heap(slot) | Home::Reserved(slot, _) => {
                self.count(group, |it| it.spills += u64::from(old != Home::Heap(slot)));
                if how == Resize::Realloc {
                    self.count_heap_call(group, to.size);
                    let resized = self.out.ledger.realloc(thread, slot, to.size, to.touched, None);
                    notes.home = self.check(resized).map_or(Home::Lost, |()| Home::Heap(slot));
                } else {
                    notes.home = self.on_the_heap(thread, group, to);
                    self.vacate(thread, group, old);
                }
            }
            _ => {
                self.vacate(thread, group, old);
                notes.home = self.house(thread, group, to);
            }
        }
        self.track(notes);
    }

    fn death(&mut self, thread: ThreadId, Life { group, block, mut notes, .. }: Life<Notes>) {
        self.temporaries.remove(&notes.slot);
        let is_in_order = notes.ticket.is_none_or(|it| self.nesting.leave(thread, it));
        if notes.home == Home::Stack && !is_in_order {
            self.count(group, |it| it.escapes += 1);
            notes.home = self.on_the_heap(thread, group, &block);
        }
        self.vacate(thread, group, notes.home);
    }

    fn mark(&mut self, &Event { thread, action, .. }: &Event, lives: &mut [Option<Life<Notes>>]) {
        let written = match action {
            Action::Touch(slot, touched) => {
                match lives.get(slot.index()).and_then(Option::as_ref).map(|it| it.notes.home) {
                    Some(Home::Heap(slot) | Home::Arena(slot) | Home::Pool(slot)) => {
                        self.out.ledger.touch(thread, slot, touched)
                    }
                    _ => Ok(()),
                }
            }
            Action::ThreadStart => self.out.ledger.start_thread().map(drop),
            Action::ThreadEnd => {
                self.nesting.end_thread(thread);
                self.out.ledger.end_thread(thread)
            }
            Action::Frame => {
                self.end_frame(thread, lives);
                self.out.ledger.frame(thread)
            }
            _ => Ok(()),
        };
        self.check(written);
    }
}
