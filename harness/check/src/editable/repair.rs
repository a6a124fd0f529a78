//! Takes steps to the builder, and repairs those that it would refuse.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use unheap_trace::build::{Result, TraceBuilder};
use unheap_trace::{Align, Block, Error, Gap, Lifetime, Origin, Slot, Symbols, ThreadId, Trace};

use super::{Step, StepAction};

/// Well within what a trace may have.
const MOST_THREADS: usize = 4000;
const MOST_SCOPES: usize = 60_000;

pub(super) struct StepRepairer<'a> {
    pub(super) builder: TraceBuilder,
    /// A larger block has no touched bytes, so that no replay writes all of it.
    max_written_bytes: u64,
    thread_names: &'a Symbols,
    /// Those that were taken.
    pub(super) steps: Vec<Step>,
    threads: BTreeMap<u32, LiveThread>,
    blocks: FxHashMap<u64, StepBlock>,
    /// Each declared block, after the last frame that it may see.
    due: BTreeSet<(u64, u64)>,
}

struct LiveThread {
    id: ThreadId,
    /// The blocks that were declared in each open scope.
    scopes: Vec<Vec<u64>>,
}

#[derive(Clone, Copy)]
struct StepBlock {
    slot: Slot,
    align: Option<u64>,
    owner: u32,
}

impl<'a> StepRepairer<'a> {
    pub(super) fn after(
        wanted: impl IntoIterator<Item = Step>,
        max_written_bytes: u64,
        thread_names: &'a Symbols,
    ) -> Self {
        let (builder, steps, threads, blocks, due) = Default::default();
        let mut repairer =
            Self { builder, max_written_bytes, thread_names, steps, threads, blocks, due };
        wanted.into_iter().for_each(|step| repairer.take(step));
        repairer
    }

    pub(super) fn into_trace(self, name: &str, format: &str) -> Result<Trace, Error> {
        let mut origin = Origin::default();
        (origin.format, origin.gaps) = (format.to_owned(), vec![Gap::Time, Gap::Sites]);
        self.builder.into_trace(name, origin)
    }

    pub(super) fn free_the_rest(&mut self) {
        let mut blocks: Vec<_> = self.blocks.keys().copied().collect();
        blocks.sort_unstable();
        self.free_all(blocks);
    }

    fn take(&mut self, step: Step) {
        if let Some(step) = self.repair(step) {
            self.write(step).expect("a repaired step is valid");
            self.steps.push(step);
        }
    }

    /// Returns the step as it can be taken, if it can, after any frees that must come first.
    fn repair(&mut self, mut step: Step) -> Option<Step> {
        let thread = self.threads.get(&step.thread);
        let scopes = thread.map_or(&[][..], |thread| &thread.scopes);
        let fits = |size: u64, align: Option<u64>| {
            size.max(1) <= (1 << 63) - align.unwrap_or(16)
                && self.builder.summary.live_bytes.checked_add(size).is_some()
        };
        let (is_possible, dying) = match &mut step.action {
            _ if thread.is_none() && self.threads.len() == MOST_THREADS => (false, vec![]),
            StepAction::Alloc { block, size, align, lifetime, .. } => {
                *align = align.filter(|bytes| bytes.is_power_of_two());
                if *lifetime == Lifetime::Scope && scopes.is_empty() {
                    *lifetime = Lifetime::Heap;
                }
                (fits(*size, *align) && !self.blocks.contains_key(block), vec![])
            }
            StepAction::Realloc { block, size } => {
                (self.blocks.get(block).is_some_and(|live| fits(*size, live.align)), vec![])
            }
            StepAction::Free { block } => (self.blocks.contains_key(block), vec![]),
            StepAction::Frame => {
                let later = self.due.split_off(&(self.builder.summary.frames + 1, 0));
                let due = std::mem::replace(&mut self.due, later);
                (true, due.into_iter().map(|(_, block)| block).collect())
            }
            StepAction::ScopeBegin => (scopes.len() < MOST_SCOPES, vec![]),
            StepAction::ScopeEnd => {
                (!scopes.is_empty(), scopes.last().cloned().unwrap_or_default())
            }
            StepAction::ThreadEnd => (thread.is_some(), scopes.concat()),
        };
        self.free_all(dying);
        is_possible.then_some(step)
    }

    /// Frees those that are live, each on its own thread if that is alive.
    fn free_all(&mut self, blocks: Vec<u64>) {
        for block in blocks {
            let Some(&StepBlock { owner, .. }) = self.blocks.get(&block) else { continue };
            let living = self.threads.get_key_value(&owner).or(self.threads.first_key_value());
            let thread = living.map_or(0, |(&thread, _)| thread);
            self.take(StepAction::Free { block }.on(thread));
        }
    }

    fn write(&mut self, Step { thread: owner, action }: Step) -> Result<()> {
        let builder = &mut self.builder;
        let touched = |size| if size <= self.max_written_bytes { size } else { 0 };
        let thread = match self.threads.get_mut(&owner) {
            Some(thread) => thread,
            None => {
                let id = builder.start_thread()?;
                if let Some(name) = self.thread_names.thread_name(owner as usize) {
                    let name = builder.symbols.intern(name);
                    builder.symbols.name_thread(id, name);
                }
                self.threads.entry(owner).or_insert(LiveThread { id, scopes: Vec::new() })
            }
        };
        let id = thread.id;
        match action {
            StepAction::Alloc { block, size, align, zeroed, lifetime } => {
                let mut new = Block::default();
                (new.size, new.touched) = (size, touched(size));
                (new.align, new.zeroed, new.lifetime) =
                    (align.and_then(Align::new), zeroed, lifetime);
                match (lifetime, thread.scopes.last_mut()) {
                    (Lifetime::Scope, Some(scope)) => scope.push(block),
                    (Lifetime::Frames(frames), _) => {
                        let last = builder.summary.frames + u64::from(frames.get()) - 1;
                        self.due.insert((last, block));
                    }
                    _ => {}
                }
                self.blocks
                    .insert(block, StepBlock { slot: builder.alloc(id, new)?, align, owner });
                Ok(())
            }
            StepAction::Realloc { block, size } => {
                builder.realloc(id, self.blocks[&block].slot, size, touched(size), None)
            }
            StepAction::Free { block } => {
                self.blocks.remove(&block).map_or(Ok(()), |live| builder.free(id, live.slot))
            }
            StepAction::Frame => builder.frame(id),
            StepAction::ScopeBegin => {
                thread.scopes.push(Vec::new());
                builder.begin_scope(id)
            }
            StepAction::ScopeEnd => {
                thread.scopes.pop();
                builder.end_scope(id)
            }
            StepAction::ThreadEnd => {
                self.threads.remove(&owner);
                builder.end_thread(id)
            }
        }
    }
}
