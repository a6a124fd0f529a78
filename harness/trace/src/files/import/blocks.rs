//! Resolves a log's own names for blocks and threads, such as addresses, to a trace's numbers.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::warnings::{ImportWarning, ImportWarnings};
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Block, Slot, ThreadId};

/// Where an importer records what it reads.
pub(super) struct ImportOutput<'a> {
    pub(super) builder: &'a mut TraceBuilder,
    pub(super) warnings: &'a mut ImportWarnings,
    /// The thread that makes the call being read. A log that names threads sets it for each call.
    pub(super) thread: ThreadId,
}

impl ImportOutput<'_> {
    /// For a log that names no threads: starts thread 0 at the first call.
    #[inline]
    pub(super) fn start_sole_thread(&mut self) -> Result<()> {
        if self.builder.summary.started_threads == 0 {
            self.builder.start_thread()?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Blocks<K>(FxHashMap<K, Slot>);

impl<K: Hash + Eq> Blocks<K> {
    pub(super) fn slot(&self, key: &K) -> Option<Slot> {
        self.0.get(key).copied()
    }

    pub(super) fn alloc(&mut self, out: &mut ImportOutput<'_>, key: K, block: Block) -> Result<()> {
        self.place(out, key, |out| out.builder.alloc(out.thread, block))
    }

    /// Takes the size, touched bytes and site from `block`, or all of it if `old` is unknown.
    pub(super) fn realloc(
        &mut self,
        out: &mut ImportOutput<'_>,
        old: &K,
        new: K,
        block: Block,
    ) -> Result<()> {
        let Some(slot) = self.0.remove(old) else {
            out.warnings.note(ImportWarning::UnknownRealloc);
            return self.alloc(out, new, block);
        };
        self.place(out, new, |out| {
            out.builder.realloc(out.thread, slot, block.size, block.touched, block.site)?;
            Ok(slot)
        })
    }

    pub(super) fn free(&mut self, out: &mut ImportOutput<'_>, key: &K) -> Result<()> {
        match self.0.remove(key) {
            Some(slot) => return out.builder.free(out.thread, slot),
            None => out.warnings.note(ImportWarning::UnknownFree),
        }
        Ok(())
    }

    pub(super) fn touch(&self, out: &mut ImportOutput<'_>, key: &K, touched: u64) -> Result<()> {
        match self.0.get(key) {
            Some(&slot) => return out.builder.touch(out.thread, slot, touched),
            None => out.warnings.note(ImportWarning::UnknownTouch),
        }
        Ok(())
    }

    /// Frees every block, in an order that does not depend on the keys' hashes.
    pub(super) fn free_all(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        let mut slots: Vec<_> = self.0.drain().map(|(_, slot)| slot).collect();
        slots.sort_unstable_by_key(|slot| slot.index());
        slots.into_iter().try_for_each(|slot| out.builder.free(out.thread, slot))
    }

    /// A block that already has the name must have been freed without the log seeing it.
    fn place(
        &mut self,
        out: &mut ImportOutput<'_>,
        key: K,
        make: impl FnOnce(&mut ImportOutput<'_>) -> Result<Slot>,
    ) -> Result<()> {
        let entry = self.0.entry(key);
        if let Entry::Occupied(stale) = &entry {
            out.warnings.note(ImportWarning::AllocatedWhileLive);
            out.builder.free(out.thread, *stale.get())?;
        }
        entry.insert_entry(make(out)?);
        Ok(())
    }
}

impl Blocks<u64> {
    /// Whether an address that ends a log has all its digits, as a free gives it.
    pub(super) fn is_whole_old(&self, address: u64) -> bool {
        address == 0 || self.0.contains_key(&address)
    }

    /// The same as an allocation gives it. A cut one would be shorter than those of live blocks.
    pub(super) fn is_whole_new(&self, address: u64) -> bool {
        let is_as_long = |live: &u64| live.checked_ilog(16) == address.checked_ilog(16);
        address == 0 || !self.0.contains_key(&address) && self.0.keys().any(is_as_long)
    }
}

/// A thread starts when its name is first seen, and the name may be reused after it ends.
#[derive(Default)]
pub(super) struct Threads<K>(FxHashMap<K, ThreadId>);

impl<K: Hash + Eq + Clone> Threads<K> {
    pub(super) fn get(&mut self, key: &K, builder: &mut TraceBuilder) -> Result<ThreadId> {
        if let Some(&thread) = self.0.get(key) {
            return Ok(thread);
        }
        let thread = builder.start_thread()?;
        self.0.insert(key.clone(), thread);
        Ok(thread)
    }

    pub(super) fn end(&mut self, key: &K, builder: &mut TraceBuilder) -> Result<()> {
        self.0.remove(key).map_or(Ok(()), |thread| builder.end_thread(thread))
    }
}
