//! Calls in a form that can be edited. Any list of steps makes a valid trace, so neither the
//! generator nor the shrinker can break the allocator's contract.

mod edges;
mod listing;
mod races;
mod repair;
mod transcript;

use std::mem::discriminant;

use unheap_trace::build::TraceBuilder;
use unheap_trace::{Action, Event, Gap, Lifetime, Origin, Symbols, Trace};

use crate::sizes::IMPOSSIBLE_BYTES;
use repair::StepRepairer;
pub use transcript::Transcript;

/// One call by one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ScriptStep {
    pub(crate) thread: u32,
    pub(crate) action: ScriptAction,
}

/// A block's number is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScriptAction {
    Alloc { block: u64, size: u64, align: u64, zeroed: bool, lifetime: Lifetime },
    Realloc { block: u64, size: u64 },
    Free { block: u64 },
    Frame,
    ScopeBegin,
    ScopeEnd,
    ThreadEnd,
}

/// A valid trace that is short enough to hold in memory.
#[derive(Clone, Debug)]
pub struct EditableTrace {
    /// A step for each event.
    pub(crate) steps: Vec<ScriptStep>,
    events: Vec<Event>,
    /// How many steps come before those that were added to free what was left.
    pub(crate) body: usize,
}

impl EditableTrace {
    /// Leaves out each step that cannot be taken, and frees each block before it must die, or else
    /// at the end.
    pub(crate) fn new(steps: &[ScriptStep]) -> Self {
        let mut builder = TraceBuilder::default();
        let mut repairer = StepRepairer::after(steps, &mut builder);
        let body = repairer.steps.len();
        repairer.free_the_rest();
        let steps = repairer.steps;
        let events = builder.pending().iter().filter(|event| event.action != Action::ThreadStart);
        Self { steps, events: events.copied().collect(), body }
    }

    /// Blocks of one size, allocated and then freed.
    pub fn of_blocks(size: u64, count: u64) -> Self {
        let action = |block| ScriptAction::Alloc {
            block,
            size,
            align: 8,
            zeroed: false,
            lifetime: Lifetime::Heap,
        };
        Self::new(&Vec::from_iter(
            (0..count).map(|block| ScriptStep { thread: 0, action: action(block) }),
        ))
    }

    /// Its events, without the starts of threads.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Drops all that follows an event, which is counted from 1.
    pub fn end_at(&mut self, event: u64) {
        self.steps.truncate(event as usize);
        self.events.truncate(event as usize);
        self.body = self.body.min(self.steps.len());
    }

    /// The same calls several times over, each time in a frame of their own.
    #[must_use]
    pub fn repeated(&self, times: u64) -> Self {
        let mut transcript = Transcript::default();
        for _ in 0..times {
            transcript.extend(&self.events);
            transcript.push(ScriptStep { thread: 0, action: ScriptAction::Frame });
        }
        transcript.script()
    }

    /// The same calls, with every block of this size.
    #[must_use]
    pub fn with_sizes_of(&self, bytes: u64) -> Self {
        let mut steps = self.steps.clone();
        for step in &mut steps {
            if let ScriptAction::Alloc { size, .. } | ScriptAction::Realloc { size, .. } =
                &mut step.action
            {
                *size = bytes;
            }
        }
        Self::new(&steps)
    }

    /// The same without an event, counted from 1, and without the calls that are likely to meet the
    /// same fault: every realloc, or the blocks that share its size or its unusual alignment.
    pub fn without_calls_like(&self, event: u64) -> Option<Self> {
        let index = event.checked_sub(1)? as usize % self.steps.len().max(1);
        let faulty = self.steps.get(index)?.action;
        let layout = self.steps.iter().find_map(|step| match (step.action, faulty) {
            (
                ScriptAction::Alloc { block: own, size, align, .. },
                ScriptAction::Alloc { block, .. } | ScriptAction::Free { block },
            ) if own == block => Some((size, align)),
            _ => None,
        });
        let is_alike = |action: ScriptAction| match (action, layout) {
            (ScriptAction::Alloc { align, .. }, Some((_, its @ 32..))) => align >= its,
            (ScriptAction::Alloc { size, .. }, Some((its, _))) => size == its,
            (_, Some(_)) => false,
            (_, None) => discriminant(&action) == discriminant(&faulty),
        };
        Some(Self::new(&Vec::from_iter(self.steps.iter().copied().filter(|s| !is_alike(s.action)))))
    }

    /// Whether more than one thread calls.
    pub fn is_threaded(&self) -> bool {
        self.events.iter().any(|event| event.thread.index() > 0)
    }

    /// The most bytes that any allocator could have live at once, with their padding.
    pub fn peak_bytes(&self) -> u64 {
        let (mut by_slot, mut live, mut peak) = (Vec::new(), 0, 0);
        for event in &self.events {
            let (slot, bytes) = match event.action {
                Action::Alloc(slot, block) | Action::Realloc(slot, block) => {
                    (slot.index(), block.size + block.align_or_natural().bytes())
                }
                Action::Free(slot) => (slot.index(), 0),
                _ => continue,
            };
            if bytes < IMPOSSIBLE_BYTES {
                by_slot.resize(by_slot.len().max(slot + 1), 0);
                live += u128::from(bytes);
                live -= u128::from(std::mem::replace(&mut by_slot[slot], bytes));
                peak = peak.max(live);
            }
        }
        peak.try_into().unwrap_or(u64::MAX)
    }

    /// The script as a trace that every command can take.
    pub fn trace(&self, name: &str, format: &str) -> Result<Trace, unheap_trace::Error> {
        self.trace_with_names(name, format, &Symbols::default())
    }

    /// The same, with its threads named as in the trace that it was transcribed from.
    pub fn trace_with_names(
        &self,
        name: &str,
        format: &str,
        names: &Symbols,
    ) -> Result<Trace, unheap_trace::Error> {
        let mut origin = Origin::default();
        (origin.format, origin.gaps) = (format.to_owned(), vec![Gap::Time, Gap::Sites]);
        let mut builder = TraceBuilder::default();
        StepRepairer::after(&self.steps, &mut builder);
        let mut unseen = 0;
        for (step, event) in self.steps.iter().zip(&self.events) {
            if event.thread.index() == unseen {
                unseen += 1;
                if let Some(name) = names.thread_name(step.thread as usize) {
                    let name = builder.symbols.intern(name);
                    builder.symbols.name_thread(event.thread, name);
                }
            }
        }
        builder.into_trace(name, origin)
    }
}
