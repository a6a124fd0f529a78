//! Writes a trace again, with the lifetimes that the engine declared and kept, and without the blocks
//! that only held memory for another allocator.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashSet;
use unheap_report::units::bytes;
use unheap_trace::build::{EventCopier, LiveWriter};
use unheap_trace::{Action, Block, Event, Lifetime, Name, Slot, Summary, Trace};

use crate::events::declarations::Declarations;

/// One allocator's blocks with one declared lifetime. If one outlives it, none is believed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DeclaredLifetime {
    allocator: Option<Name>,
    lifetime: Lifetime,
}

#[derive(Clone, Copy)]
struct DeclaredBlock {
    allocation: u64,
    size: u64,
    declaration: DeclaredLifetime,
    /// The count of frame marks by which it must be dead, or else its scope's number.
    due: u64,
}

/// What the first pass learns.
#[derive(Default)]
struct FirstPass {
    /// The allocations that made backing blocks.
    backing: FxHashSet<u64>,
    backing_bytes: u64,
    broken: FxHashSet<DeclaredLifetime>,
    live: Vec<Option<DeclaredBlock>>,
    frames: u64,
    /// Each thread's open scopes, by their numbers, which start at 1.
    scopes: Vec<Vec<u64>>,
    open_scopes: FxHashSet<u64>,
}

impl FirstPass {
    fn read(
        trace: &mut Trace,
        backing_frees: &[u64],
        mut lifetimes: impl Iterator<Item = Lifetime>,
    ) -> io::Result<Self> {
        let (mut all, mut backing_frees) = (Self::default(), backing_frees.iter().peekable());
        let (mut allocations, mut frees, mut scopes) = (0.., 0.., 1..);
        while let Some(batch) = trace.next_batch().map_err(io::Error::other)? {
            for &Event { thread, action, .. } in batch.events {
                match action {
                    Action::Alloc(slot, block) => {
                        let lifetime = lifetimes.next().unwrap_or_default();
                        let due = match lifetime {
                            Lifetime::Frames(frames) => all.frames + u64::from(frames.get()),
                            _ => all.scopes[thread.index()].last().copied().unwrap_or(0),
                        };
                        let allocation = allocations.next().unwrap_or_default();
                        let declaration = DeclaredLifetime { allocator: block.allocator, lifetime };
                        *slot_entry(&mut all.live, slot) =
                            Some(DeclaredBlock { allocation, size: block.size, declaration, due });
                    }
                    Action::Realloc(..) => drop((lifetimes.next(), allocations.next())),
                    Action::Free(slot) => {
                        let free = frees.next();
                        let Some(declared) = all.live[slot.index()].take() else { continue };
                        if backing_frees.next_if(|&&it| Some(it) == free).is_some() {
                            all.backing.insert(declared.allocation);
                            all.backing_bytes += declared.size;
                        } else {
                            all.check(declared);
                        }
                    }
                    Action::Frame => all.frames += 1,
                    Action::ThreadStart => all.scopes.push(Vec::new()),
                    Action::ScopeBegin => {
                        let scope = scopes.next();
                        all.scopes[thread.index()].extend(scope);
                        all.open_scopes.extend(scope);
                    }
                    Action::ScopeEnd | Action::ThreadEnd => {
                        let open = &mut all.scopes[thread.index()];
                        let first = if action == Action::ScopeEnd { open.len() - 1 } else { 0 };
                        open.drain(first..).for_each(|scope| _ = all.open_scopes.remove(&scope));
                    }
                    _ => {}
                }
            }
        }
        std::mem::take(&mut all.live).into_iter().flatten().for_each(|block| all.check(block));
        Ok(all)
    }

    /// Notes whether a block that is live now is overdue.
    fn check(&mut self, DeclaredBlock { declaration, due, .. }: DeclaredBlock) {
        let is_overdue = match declaration.lifetime {
            Lifetime::Scope => !self.open_scopes.contains(&due),
            Lifetime::Frames(_) => self.frames >= due,
            _ => false,
        };
        self.broken.extend(is_overdue.then_some(declaration));
    }

    fn warnings(&self, trace: &Trace) -> Vec<String> {
        const MOST_NAMED: usize = 10;
        let name = |it: &DeclaredLifetime| it.allocator.map_or("", |it| trace.symbols().text(it));
        let by_name = BTreeMap::from_iter(self.broken.iter().map(|it| (name(it), it.lifetime)));
        let outlived = by_name.into_iter().take(MOST_NAMED).map(|(name, lifetime)| {
            let lifetime = match lifetime {
                Lifetime::Frames(frames) => format!("{frames} frame(s)"),
                _ => "scope".to_owned(),
            };
            format!(
                "blocks of the allocator '{name}' outlived their declared {lifetime}, so that \
                 declaration is left out; free or reset them before the mark that ends it"
            )
        });
        let backing = (!self.backing.is_empty()).then(|| {
            format!(
                "{} block(s), {} in all, are left out, because they only hold another allocator's blocks",
                self.backing.len(),
                bytes(self.backing_bytes)
            )
        });
        outlived.chain(backing).collect()
    }
}

fn slot_entry<T: Clone>(table: &mut Vec<Option<T>>, slot: Slot) -> &mut Option<T> {
    table.resize(table.len().max(slot.index() + 1), None);
    &mut table[slot.index()]
}

/// Returns the new trace's totals and warnings. `backing_frees` are numbers of frees, in order.
pub(super) fn rewrite(
    old: &Path,
    new: impl Write,
    backing_frees: &[u64],
    declarations: &mut Declarations,
) -> io::Result<(Summary, Vec<String>)> {
    let open = || Trace::open(old).map_err(io::Error::other);
    let mut whole = open()?;
    let first_pass = FirstPass::read(&mut whole, backing_frees, declarations.read()?)?;
    let mut writer = LiveWriter::new(new, whole.origin())?;
    writer.builder.symbols = whole.symbols().clone();
    writer.builder.partial_reasons = whole.partial_reasons().to_vec();
    writer.builder.process_memory = whole.process_memory().cloned();
    writer.builder.pool_bytes = whole.pool_bytes();

    let (mut trace, mut lifetimes) = (open()?, (0..).zip(declarations.read()?));
    let (mut copier, mut left_out) = (EventCopier::default(), FxHashSet::default());
    while let Some(batch) = trace.next_batch().map_err(io::Error::other)? {
        for event in batch.events {
            let edit = |mut block: Block| {
                let (allocation, lifetime) = lifetimes.next().unwrap_or((u64::MAX, Lifetime::Heap));
                match event.action {
                    Action::Realloc(slot, _) if left_out.contains(&slot) => return None,
                    Action::Alloc(slot, _) if first_pass.backing.contains(&allocation) => {
                        left_out.insert(slot);
                        return None;
                    }
                    Action::Alloc(slot, _) => _ = left_out.remove(&slot),
                    _ => {}
                }
                let declaration = DeclaredLifetime { allocator: block.allocator, lifetime };
                if !first_pass.broken.contains(&declaration) {
                    block.lifetime = lifetime;
                }
                Some(block)
            };
            copier.copy(event, edit, &mut writer.builder).map_err(io::Error::other)?;
        }
        writer.write_pending()?;
    }
    let (summary, warnings) =
        (writer.builder.summary, [whole.warnings(), &first_pass.warnings(&whole)].concat());
    writer.finish(&warnings)?;
    Ok((summary, warnings))
}
