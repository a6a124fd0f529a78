//! What the modelled games are built from: blocks with a purpose, vectors that grow, scopes, and
//! frees that fall due in a later frame.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::random::Random;
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Align, Block, Lifetime, Name, Site, SiteId, Slot, ThreadId};

const FRAME_MS: u64 = 16;
const MAIN: ThreadId = ThreadId(0);

/// A place in the game's code that allocates.
#[derive(Clone, Copy)]
pub(super) struct AllocSite {
    tag: &'static str,
    function: &'static str,
    align: u64,
    zeroed: bool,
    lifetime: Lifetime,
}

impl AllocSite {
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
    alloc_site: AllocSite,
    element_bytes: u64,
    pub(super) length: u64,
    capacity: u64,
    pub(super) slot: Option<Slot>,
}

impl Vector {
    pub(super) fn new(alloc_site: AllocSite, element_bytes: u64) -> Self {
        Self { alloc_site, element_bytes, length: 0, capacity: 0, slot: None }
    }
}

/// What lasts from frame to frame.
pub(super) struct GameState {
    random: Random,
    symbols: FxHashMap<&'static str, (Name, SiteId)>,
    /// Blocks that the main thread frees at the end of each coming frame.
    due: BTreeMap<u64, Vec<Slot>>,
}

impl GameState {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), symbols: FxHashMap::default(), due: BTreeMap::new() }
    }
}

/// One frame in the making.
pub(super) struct FrameBuilder<'a> {
    pub(super) number: u64,
    thread: ThreadId,
    state: &'a mut GameState,
    builder: &'a mut TraceBuilder,
}

impl<'a> FrameBuilder<'a> {
    pub(super) fn begin(state: &'a mut GameState, builder: &'a mut TraceBuilder) -> Result<Self> {
        let number = builder.summary.frames;
        if number == 0 {
            builder.start_thread()?;
        }
        Ok(Self { number, thread: MAIN, state, builder })
    }

    pub(super) fn end(self) -> Result<()> {
        for slot in self.state.due.remove(&self.number).unwrap_or_default() {
            self.builder.free(MAIN, slot)?;
        }
        self.builder.set_time((self.number + 1) * FRAME_MS);
        self.builder.frame(MAIN)
    }

    pub(super) fn random(&mut self) -> &mut Random {
        &mut self.state.random
    }

    pub(super) fn start_thread(&mut self) -> Result<ThreadId> {
        self.builder.start_thread()
    }

    /// Does some work on a thread other than the main one.
    pub(super) fn on<T>(&mut self, thread: ThreadId, work: impl FnOnce(&mut Self) -> T) -> T {
        self.thread = thread;
        let result = work(self);
        self.thread = MAIN;
        result
    }

    pub(super) fn alloc(&mut self, alloc_site: AllocSite, size: u64) -> Result<Slot> {
        let AllocSite { align, zeroed, lifetime, .. } = alloc_site;
        let (tag, site) = self.symbols(alloc_site);
        let (align, tag, site) = (Align::new(align), Some(tag), Some(site));
        self.builder
            .alloc(self.thread, Block { align, zeroed, lifetime, site, tag, ..Block::of(size) })
    }

    /// Allocates a block that is more often small than large.
    pub(super) fn alloc_in(
        &mut self,
        alloc_site: AllocSite,
        sizes: RangeInclusive<u64>,
    ) -> Result<Slot> {
        let size = self.random().skewed(sizes).next_multiple_of(alloc_site.align);
        self.alloc(alloc_site, size)
    }

    pub(super) fn free(&mut self, slots: impl IntoIterator<Item = Slot>) -> Result<()> {
        slots.into_iter().try_for_each(|slot| self.builder.free(self.thread, slot))
    }

    /// Has the main thread free blocks when they have lived `frames` frames, this one included.
    pub(super) fn free_after(&mut self, frames: u64, slots: impl IntoIterator<Item = Slot>) {
        self.state.due.entry(self.number + frames - 1).or_default().extend(slots);
    }

    pub(super) fn push(&mut self, vector: &mut Vector, elements: u64) -> Result<()> {
        vector.length += elements;
        while vector.capacity < vector.length {
            vector.capacity = (vector.capacity * 2).max(4);
            let size = vector.capacity * vector.element_bytes;
            match vector.slot {
                None => vector.slot = Some(self.alloc(vector.alloc_site, size)?),
                Some(slot) => {
                    let (_, site) = self.symbols(vector.alloc_site);
                    self.builder.realloc(self.thread, slot, size, size, Some(site))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn begin_scope(&mut self) -> Result<()> {
        self.builder.begin_scope(self.thread)
    }

    /// Frees a scope's blocks, last first as destructors would, and leaves it.
    pub(super) fn end_scope(&mut self, slots: Vec<Slot>) -> Result<()> {
        self.free(slots.into_iter().rev())?;
        self.builder.end_scope(self.thread)
    }

    /// Formats a line of text from a few temporary strings.
    pub(super) fn format_text(&mut self, alloc_site: AllocSite) -> Result<()> {
        self.begin_scope()?;
        let pieces = self.random().uniform(2..=5);
        let strings =
            (0..pieces).map(|_| self.alloc_in(alloc_site, 16..=160)).collect::<Result<_>>()?;
        self.end_scope(strings)
    }

    /// Builds the frame's draw commands, which live until the next frame has been drawn.
    pub(super) fn draw(&mut self, objects: u64) -> Result<()> {
        const LIST: AllocSite = AllocSite::new("graphics", "build_draw_list").for_frames(2);
        const CONSTANTS: AllocSite = AllocSite::new("graphics", "bind").aligned(16).for_frames(2);
        let mut list = Vector::new(LIST, 32);
        for _ in 0..objects {
            self.push(&mut list, 1)?;
            let size = self.random().pick(&[64, 64, 64, 128, 128, 256]);
            let constants = self.alloc(CONSTANTS, size)?;
            self.free_after(2, [constants]);
        }
        self.free_after(2, list.slot);
        Ok(())
    }

    fn symbols(&mut self, alloc_site: AllocSite) -> (Name, SiteId) {
        let symbols = &mut self.builder.symbols;
        *self.state.symbols.entry(alloc_site.function).or_insert_with(|| {
            let function = Some(symbols.intern(alloc_site.function));
            (symbols.intern(alloc_site.tag), symbols.add_site(Site { function, ..Site::default() }))
        })
    }
}
