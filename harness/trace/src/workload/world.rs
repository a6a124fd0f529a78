//! What the modelled games are built from: blocks with a purpose, vectors that grow, scopes, and
//! frees that fall due in a later frame.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::dice::Dice;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Align, Block, Lifetime, Name, Site, SiteId, Slot, ThreadId};

const FRAME_MS: u64 = 16;
const MAIN: ThreadId = ThreadId(0);

/// A place in the game's code that allocates.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    tag: &'static str,
    function: &'static str,
    align: u64,
    zeroed: bool,
    lifetime: Lifetime,
}

impl Purpose {
    pub(super) const fn new(tag: &'static str, function: &'static str) -> Self {
        Self { tag, function, align: 8, zeroed: false, lifetime: Lifetime::Heap }
    }

    pub(super) const fn aligned(self, align: u64) -> Self {
        Self { align, ..self }
    }

    pub(super) const fn zeroed(self) -> Self {
        Self { zeroed: true, ..self }
    }

    pub(super) const fn scoped(self) -> Self {
        Self { lifetime: Lifetime::Scope, ..self }
    }

    pub(super) const fn for_frames(self, frames: u16) -> Self {
        Self { lifetime: Lifetime::Frames(NonZeroU16::MIN.saturating_add(frames - 1)), ..self }
    }
}

/// A vector that doubles its capacity by realloc. It allocates when it first holds something.
pub(super) struct Vector {
    purpose: Purpose,
    element_bytes: u64,
    pub(super) length: u64,
    capacity: u64,
    pub(super) slot: Option<Slot>,
}

impl Vector {
    pub(super) fn new(purpose: Purpose, element_bytes: u64) -> Self {
        Self { purpose, element_bytes, length: 0, capacity: 0, slot: None }
    }
}

/// What lasts from frame to frame.
pub(super) struct Memory {
    dice: Dice,
    symbols: FxHashMap<&'static str, (Name, SiteId)>,
    /// Blocks that the main thread frees at the end of each coming frame.
    due: BTreeMap<u64, Vec<Slot>>,
}

impl Memory {
    pub(super) fn new(seed: u64) -> Self {
        Self { dice: Dice::new(seed), symbols: FxHashMap::default(), due: BTreeMap::new() }
    }
}

/// One frame in the making.
pub(super) struct World<'a> {
    pub(super) frame: u64,
    thread: ThreadId,
    memory: &'a mut Memory,
    ledger: &'a mut Ledger,
}

impl<'a> World<'a> {
    pub(super) fn begin_frame(
        frame: u64,
        memory: &'a mut Memory,
        ledger: &'a mut Ledger,
    ) -> Result<Self> {
        if frame == 0 {
            ledger.start_thread()?;
        }
        Ok(Self { frame, thread: MAIN, memory, ledger })
    }

    pub(super) fn end_frame(self) -> Result<()> {
        for slot in self.memory.due.remove(&self.frame).unwrap_or_default() {
            self.ledger.free(MAIN, slot)?;
        }
        self.ledger.set_time((self.frame + 1) * FRAME_MS);
        self.ledger.frame(MAIN)
    }

    pub(super) fn dice(&mut self) -> &mut Dice {
        &mut self.memory.dice
    }

    pub(super) fn start_thread(&mut self) -> Result<ThreadId> {
        self.ledger.start_thread()
    }

    /// Does some work on a thread other than the main one.
    pub(super) fn on<T>(&mut self, thread: ThreadId, work: impl FnOnce(&mut Self) -> T) -> T {
        self.thread = thread;
        let result = work(self);
        self.thread = MAIN;
        result
    }

    pub(super) fn alloc(&mut self, purpose: Purpose, size: u64) -> Result<Slot> {
        let Purpose { align, zeroed, lifetime, .. } = purpose;
        let (tag, site) = self.symbols(purpose);
        let (align, tag, site) = (Align::new(align), Some(tag), Some(site));
        self.ledger
            .alloc(self.thread, Block { align, zeroed, lifetime, site, tag, ..Block::of(size) })
    }

    /// Allocates a block that is more often small than large.
    pub(super) fn alloc_in(
        &mut self,
        purpose: Purpose,
        sizes: RangeInclusive<u64>,
    ) -> Result<Slot> {
        let size = self.dice().skewed(sizes).next_multiple_of(purpose.align);
        self.alloc(purpose, size)
    }

    pub(super) fn free(&mut self, slots: impl IntoIterator<Item = Slot>) -> Result<()> {
        slots.into_iter().try_for_each(|slot| self.ledger.free(self.thread, slot))
    }

    /// Has the main thread free blocks when they have lived `frames` frames, this one included.
    pub(super) fn free_after(&mut self, frames: u64, slots: impl IntoIterator<Item = Slot>) {
        self.memory.due.entry(self.frame + frames - 1).or_default().extend(slots);
    }

    pub(super) fn push(&mut self, vector: &mut Vector, elements: u64) -> Result<()> {
        vector.length += elements;
        while vector.capacity < vector.length {
            vector.capacity = (vector.capacity * 2).max(4);
            let size = vector.capacity * vector.element_bytes;
            match vector.slot {
                None => vector.slot = Some(self.alloc(vector.purpose, size)?),
                Some(slot) => {
                    let (_, site) = self.symbols(vector.purpose);
                    self.ledger.realloc(self.thread, slot, size, size, Some(site))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn begin_scope(&mut self) -> Result<()> {
        self.ledger.begin_scope(self.thread)
    }

    /// Frees a scope's blocks, last first as destructors would, and leaves it.
    pub(super) fn end_scope(&mut self, slots: Vec<Slot>) -> Result<()> {
        self.free(slots.into_iter().rev())?;
        self.ledger.end_scope(self.thread)
    }

    /// Formats a line of text from a few temporary strings.
    pub(super) fn format_text(&mut self, purpose: Purpose) -> Result<()> {
        self.begin_scope()?;
        let pieces = self.dice().uniform(2..=5);
        let strings =
            (0..pieces).map(|_| self.alloc_in(purpose, 16..=160)).collect::<Result<_>>()?;
        self.end_scope(strings)
    }

    /// Builds the frame's draw commands, which live until the next frame has been drawn.
    pub(super) fn draw(&mut self, objects: u64) -> Result<()> {
        const LIST: Purpose = Purpose::new("graphics", "build_draw_list").for_frames(2);
        const CONSTANTS: Purpose = Purpose::new("graphics", "bind").aligned(16).for_frames(2);
        let mut list = Vector::new(LIST, 32);
        for _ in 0..objects {
            self.push(&mut list, 1)?;
            let size = self.dice().pick(&[64, 64, 64, 128, 128, 256]);
            let constants = self.alloc(CONSTANTS, size)?;
            self.free_after(2, [constants]);
        }
        self.free_after(2, list.slot);
        Ok(())
    }

    fn symbols(&mut self, purpose: Purpose) -> (Name, SiteId) {
        let symbols = &mut self.ledger.symbols;
        *self.memory.symbols.entry(purpose.function).or_insert_with(|| {
            let function = Some(symbols.intern(purpose.function));
            (symbols.intern(purpose.tag), symbols.add_site(Site { function, ..Site::default() }))
        })
    }
}
