//! A range of a trace's frames, as a valid trace of its own.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::builder::TraceBuilder;
use crate::error::{Result, invalid};
use crate::limits::TableLimits;
use crate::source::Source;
use crate::{Action, Block, Event, Lifetime, Name, Phase, Slot, ThreadId};

/// Reads a whole source, and passes on the events of some frames.
pub(crate) struct Excerpt {
    source: Box<dyn Source>,
    has_more: bool,
    /// The source's own builder, which numbers blocks and threads as the whole trace does.
    whole: TraceBuilder,
    limits: TableLimits,
    frames: Range<u64>,
    frame: u64,
    /// What the range inherits, until it begins.
    lead_in: Option<LeadIn>,
    start_ms: u32,
    /// The excerpt's slot for each live one of the source.
    slots: Vec<Slot>,
    /// The same for threads, by index.
    threads: BTreeMap<usize, ThreadId>,
}

/// The state that the frames before the range leave behind.
#[derive(Default)]
struct LeadIn {
    /// By slot.
    blocks: Vec<Option<Inherited>>,
    allocations: u64,
    /// The live threads, by index, each with its count of open scopes.
    open_scopes: BTreeMap<usize, usize>,
    level: Option<Name>,
    is_loading: bool,
}

#[derive(Clone, Copy)]
struct Inherited {
    /// Its place in the order of allocation.
    order: u64,
    slot: Slot,
    thread: ThreadId,
    block: Block,
}

impl Excerpt {
    pub(crate) fn new(source: Box<dyn Source>, limits: TableLimits, frames: Range<u64>) -> Self {
        Self {
            source,
            has_more: true,
            whole: TraceBuilder::default(),
            limits,
            lead_in: (frames.start > 0).then(LeadIn::default),
            frames,
            frame: 0,
            start_ms: 0,
            slots: Vec::new(),
            threads: BTreeMap::new(),
        }
    }

    fn take(&mut self, event: &Event, builder: &mut TraceBuilder) -> Result<()> {
        match &mut self.lead_in {
            Some(lead_in) => lead_in.note(event),
            None if self.frame < self.frames.end => self.copy(event, builder)?,
            None => {}
        }
        self.frame += u64::from(event.action == Action::Frame);
        match self.lead_in.take_if(|_| self.frame == self.frames.start) {
            Some(lead_in) => self.begin(lead_in, event, builder),
            None => Ok(()),
        }
    }

    /// Rebuilds the state at the frame mark with which the range begins.
    fn begin(&mut self, lead_in: LeadIn, mark: &Event, builder: &mut TraceBuilder) -> Result<()> {
        self.start_ms = mark.time_ms;
        lead_in.open_scopes.keys().try_for_each(|&thread| self.start_thread(thread, builder))?;
        // CSV numbers threads by their first rows, so the oldest thread must have the first.
        let marker = self.threads.values().next().copied().unwrap_or(mark.thread);
        if let Some(level) = lead_in.level {
            builder.begin_phase(marker, Phase::Level(level))?;
        }
        builder.begin_phase(marker, Phase::Loading)?;
        let mut blocks = Vec::from_iter(lead_in.blocks.into_iter().flatten());
        blocks.sort_unstable_by_key(|inherited| inherited.order);
        for Inherited { slot, thread, block, .. } in blocks {
            let owner = self.threads.get(&thread.index()).copied().unwrap_or(marker);
            // Its declaration counted from a frame or a scope that the excerpt lacks.
            self.renumber(slot, builder.alloc(owner, Block { lifetime: Lifetime::Heap, ..block })?);
        }
        // A frame with any loading in it would not be judged as play.
        builder.frame(marker)?;
        for (thread, &open) in &lead_in.open_scopes {
            (0..open).try_for_each(|_| builder.begin_scope(self.threads[thread]))?;
        }
        if lead_in.is_loading { Ok(()) } else { builder.begin_phase(marker, Phase::Play) }
    }

    fn copy(&mut self, event: &Event, builder: &mut TraceBuilder) -> Result<()> {
        builder.set_time((event.time_ms - self.start_ms).into());
        let Some(&thread) = self.threads.get(&event.thread.index()) else {
            return self.start_thread(event.thread.index(), builder);
        };
        match event.action {
            Action::Alloc(slot, block) => {
                builder.alloc(thread, block).map(|new| self.renumber(slot, new))
            }
            Action::Realloc(slot, Block { size, touched, site, .. }) => {
                builder.realloc(thread, self.slots[slot.index()], size, touched, site)
            }
            Action::Free(slot) => builder.free(thread, self.slots[slot.index()]),
            Action::Touch(slot, touched) => {
                builder.touch(thread, self.slots[slot.index()], touched)
            }
            Action::ThreadStart => Ok(()),
            Action::ThreadEnd => {
                self.threads.remove(&event.thread.index());
                builder.end_thread(thread)
            }
            Action::Frame => builder.frame(thread),
            Action::ScopeBegin => builder.begin_scope(thread),
            Action::ScopeEnd => builder.end_scope(thread),
            Action::Phase(phase) => builder.begin_phase(thread, phase),
        }
    }

    fn start_thread(&mut self, index: usize, builder: &mut TraceBuilder) -> Result<()> {
        let thread = builder.start_thread()?;
        self.threads.insert(index, thread);
        if let Some(name) = self.whole.symbols.name_of_thread(index) {
            builder.symbols.name_thread(thread, name);
        }
        Ok(())
    }

    fn renumber(&mut self, old: Slot, new: Slot) {
        self.slots.resize(self.slots.len().max(old.index() + 1), new);
        self.slots[old.index()] = new;
    }

    fn finish(&mut self, builder: &mut TraceBuilder) -> Result<()> {
        builder.warnings = std::mem::take(&mut self.whole.warnings);
        builder.partial_reasons = std::mem::take(&mut self.whole.partial_reasons);
        match self.frame {
            0 => Err(invalid!("it has no frame marks; leave out --frames")),
            last if last < self.frames.start => {
                Err(invalid!("it has only frames 0 to {last}; choose among those"))
            }
            _ => Ok(()),
        }
    }
}

impl Source for Excerpt {
    /// The source is read to its end, where it says whether it is partial.
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        self.has_more = self.source.advance(&mut self.whole)?;
        self.limits.check(&self.whole, &*self.source)?;
        builder.symbols.catch_up_with(&self.whole.symbols);
        let mut events = std::mem::take(&mut self.whole.events);
        events.drain(..).try_for_each(|event| self.take(&event, builder))?;
        self.whole.events = events;
        if self.has_more { Ok(true) } else { self.finish(builder).map(|()| false) }
    }

    fn progress(&self) -> f64 {
        self.source.progress()
    }

    fn line(&self) -> Option<u64> {
        self.source.line().filter(|_| self.has_more)
    }
}

impl LeadIn {
    fn note(&mut self, &Event { thread, action, .. }: &Event) {
        match action {
            Action::Alloc(slot, block) => {
                self.allocations += 1;
                self.blocks.resize(self.blocks.len().max(slot.index() + 1), None);
                self.blocks[slot.index()] =
                    Some(Inherited { order: self.allocations, slot, thread, block });
            }
            Action::Realloc(slot, block) => {
                self.blocks[slot.index()].iter_mut().for_each(|old| old.block = block);
            }
            Action::Free(slot) => self.blocks[slot.index()] = None,
            Action::Touch(slot, touched) => {
                self.blocks[slot.index()].iter_mut().for_each(|old| old.block.touched = touched);
            }
            Action::ThreadStart => _ = self.open_scopes.insert(thread.index(), 0),
            Action::ThreadEnd => _ = self.open_scopes.remove(&thread.index()),
            Action::ScopeBegin => *self.open_scopes.entry(thread.index()).or_default() += 1,
            Action::ScopeEnd => *self.open_scopes.entry(thread.index()).or_default() -= 1,
            Action::Phase(Phase::Level(name)) => self.level = Some(name),
            Action::Phase(phase) => self.is_loading = phase == Phase::Loading,
            Action::Frame => {}
        }
    }
}
