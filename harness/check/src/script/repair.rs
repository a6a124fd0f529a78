//! Takes steps to the builder, and repairs those that it would refuse.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use unheap_trace::build::{Result, TraceBuilder};
use unheap_trace::{Align, Block, Lifetime, Slot, ThreadId};

use super::{ScriptAction, ScriptStep};
use crate::sizes::MAX_WRITTEN_BYTES;

/// Well within what a trace may have.
const MOST_THREADS: usize = 4000;
const MOST_SCOPES: usize = 60_000;

pub(super) struct StepRepairer<'a> {
    builder: &'a mut TraceBuilder,
    /// Those that were taken.
    pub(super) steps: Vec<ScriptStep>,
    threads: BTreeMap<u32, ScriptThread>,
    blocks: FxHashMap<u64, ScriptBlock>,
    /// Each declared block, after the last frame that it may see.
    due: BTreeSet<(u64, u64)>,
}

struct ScriptThread {
    id: ThreadId,
    /// The blocks that were declared in each open scope.
    scopes: Vec<Vec<u64>>,
}

#[derive(Clone, Copy)]
struct ScriptBlock {
    slot: Slot,
    align: u64,
    owner: u32,
}

impl<'a> StepRepairer<'a> {
    pub(super) fn after(steps: &[ScriptStep], builder: &'a mut TraceBuilder) -> Self {
        let mut repairer = Self {
            builder,
            steps: Vec::with_capacity(steps.len()),
            threads: BTreeMap::new(),
            blocks: FxHashMap::default(),
            due: BTreeSet::new(),
        };
        steps.iter().for_each(|&step| repairer.take(step));
        repairer
    }

    pub(super) fn free_the_rest(&mut self) {
        let mut blocks: Vec<_> = self.blocks.keys().copied().collect();
        blocks.sort_unstable();
        self.free_all(blocks);
    }

    fn take(&mut self, step: ScriptStep) {
        if let Some(step) = self.repair(step) {
            self.write(step).expect("a mended step is valid");
            self.steps.push(step);
        }
    }

    /// Returns the step as it can be taken, if it can, after any frees that must come first.
    fn repair(&mut self, mut step: ScriptStep) -> Option<ScriptStep> {
        let thread = self.threads.get(&step.thread);
        let scopes = thread.map_or(&[][..], |thread| &thread.scopes);
        let fits = |size: u64, align: u64| {
            size <= (1 << 63) - align && self.builder.summary.live_bytes.checked_add(size).is_some()
        };
        let (is_possible, dying) = match &mut step.action {
            _ if thread.is_none() && self.threads.len() == MOST_THREADS => (false, vec![]),
            ScriptAction::Alloc { block, size, align, lifetime, .. } => {
                if *lifetime == Lifetime::Scope && scopes.is_empty() {
                    *lifetime = Lifetime::Heap;
                }
                (fits(*size, *align) && !self.blocks.contains_key(block), vec![])
            }
            ScriptAction::Realloc { block, size } => {
                (self.blocks.get(block).is_some_and(|live| fits(*size, live.align)), vec![])
            }
            ScriptAction::Free { block } => (self.blocks.contains_key(block), vec![]),
            ScriptAction::Frame => {
                let later = self.due.split_off(&(self.builder.summary.frames + 1, 0));
                let due = std::mem::replace(&mut self.due, later);
                (true, due.into_iter().map(|(_, block)| block).collect())
            }
            ScriptAction::ScopeBegin => (scopes.len() < MOST_SCOPES, vec![]),
            ScriptAction::ScopeEnd => {
                (!scopes.is_empty(), scopes.last().cloned().unwrap_or_default())
            }
            ScriptAction::ThreadEnd => (thread.is_some(), scopes.concat()),
        };
        self.free_all(dying);
        is_possible.then_some(step)
    }

    /// Frees those that are live, each on its own thread if that is alive.
    fn free_all(&mut self, blocks: Vec<u64>) {
        for block in blocks {
            let Some(&ScriptBlock { owner, .. }) = self.blocks.get(&block) else { continue };
            let living = self.threads.get_key_value(&owner).or(self.threads.first_key_value());
            let thread = living.map_or(0, |(&thread, _)| thread);
            self.take(ScriptStep { thread, action: ScriptAction::Free { block } });
        }
    }

    fn write(&mut self, ScriptStep { thread: owner, action }: ScriptStep) -> Result<()> {
        let builder = &mut *self.builder;
        let thread = match self.threads.get_mut(&owner) {
            Some(thread) => thread,
            None => {
                let thread = ScriptThread { id: builder.start_thread()?, scopes: Vec::new() };
                self.threads.entry(owner).or_insert(thread)
            }
        };
        let id = thread.id;
        match action {
            ScriptAction::Alloc { block, size, align, zeroed, lifetime } => {
                let mut new = Block::default();
                (new.size, new.touched) = (size, touched(size));
                (new.align, new.zeroed, new.lifetime) = (Align::new(align), zeroed, lifetime);
                match (lifetime, thread.scopes.last_mut()) {
                    (Lifetime::Scope, Some(scope)) => scope.push(block),
                    (Lifetime::Frames(frames), _) => {
                        let last = builder.summary.frames + u64::from(frames.get()) - 1;
                        self.due.insert((last, block));
                    }
                    _ => {}
                }
                self.blocks
                    .insert(block, ScriptBlock { slot: builder.alloc(id, new)?, align, owner });
                Ok(())
            }
            ScriptAction::Realloc { block, size } => {
                builder.realloc(id, self.blocks[&block].slot, size, touched(size), None)
            }
            ScriptAction::Free { block } => {
                self.blocks.remove(&block).map_or(Ok(()), |live| builder.free(id, live.slot))
            }
            ScriptAction::Frame => builder.frame(id),
            ScriptAction::ScopeBegin => {
                thread.scopes.push(Vec::new());
                builder.begin_scope(id)
            }
            ScriptAction::ScopeEnd => {
                thread.scopes.pop();
                builder.end_scope(id)
            }
            ScriptAction::ThreadEnd => {
                self.threads.remove(&owner);
                builder.end_thread(id)
            }
        }
    }
}

/// So that no command which replays the trace writes all of a giant block.
fn touched(size: u64) -> u64 {
    if size <= MAX_WRITTEN_BYTES { size } else { 0 }
}
