//! The live blocks, by address. Each is counted once, whichever allocators it passed through.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::build::{PoolMemory, Result, TraceBuilder};
use unheap_trace::{Block, Name, SiteId, Slot, ThreadId};

use crate::events::touches::Touches;
use crate::memory::{MemoryOwner, OwnerMap};
use crate::protocol::{UNKNOWN, flag};
use crate::ring::RingEntry;

/// No address has its top bit set, so that tells an engine's blocks from all others.
const ENGINE_KEY: u64 = 1 << 63;
/// The flags of a block that may lie inside another.
const SUBALLOCATED: u8 = flag::SOURCE | flag::ENGINE;
/// A smaller block is taken to back another only if the engine reports that one next.
const LEAST_BACKING: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct BlockEntry {
    slot: Slot,
    flags: u8,
    /// How far below it the block that it wraps begins, or 0.
    header: u16,
}

struct LargeBlock {
    key: u64,
    end: u64,
}

/// The block of a realloc under way.
pub(super) struct Resizing {
    live: BlockEntry,
    key: u64,
    touched: u64,
    allocator: Option<Name>,
}

/// Signs that calls were missed, or reported wrongly.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mismatches {
    pub(crate) unknown_frees: u64,
    /// Blocks whose address was handed out again, though no free was seen.
    pub(crate) unseen_frees: u64,
}

/// What is needed to add an event.
pub(super) struct EventSink<'a> {
    pub(super) thread: ThreadId,
    /// The address of the thread's previous new block.
    pub(super) previous: u64,
    pub(super) builder: &'a mut TraceBuilder,
    pub(super) owners: &'a mut OwnerMap,
}

#[derive(Default)]
pub(crate) struct BlockTracker {
    pub(crate) touches: Touches,
    pub(crate) of_heap: Mismatches,
    pub(crate) of_engine: Mismatches,
    /// The count of blocks from allocators other than a `malloc`.
    pub(crate) suballocated: u64,
    /// Blocks that turned out to back an allocator are freed at once. These are those frees' numbers.
    pub(crate) backing_frees: Vec<u64>,
    pub(crate) pools: PoolMemory,
    live: FxHashMap<u64, BlockEntry>,
    /// From the address of a block that another wraps, to the outer one's.
    aliases: FxHashMap<u64, u64>,
    /// By key, the backing blocks that the game has yet to free, and whether each counts in `pools`.
    backing: FxHashMap<u64, bool>,
    /// The large blocks, by address. This is kept from the first suballocated block on.
    large: Option<BTreeMap<u64, LargeBlock>>,
    allocator_of: FxHashMap<u64, Name>,
    by_allocator: FxHashMap<Name, FxHashSet<u64>>,
}

fn key_of(entry: &RingEntry) -> u64 {
    entry.values[0] | if entry.flags & flag::ENGINE != 0 { ENGINE_KEY } else { 0 }
}

impl BlockTracker {
    /// `allocator` is the name that the engine gave, by which it may reset the block.
    #[inline(always)]
    pub(super) fn alloc(
        &mut self,
        entry: &RingEntry,
        block: Block,
        allocator: Option<Name>,
        to: &mut EventSink<'_>,
    ) -> Result<()> {
        if entry.flags & SUBALLOCATED != 0 {
            self.suballocated += 1;
            self.remove_backing(entry, allocator, to)?;
        }
        self.place(entry, allocator, to, |to| to.builder.alloc(to.thread, block))
    }

    #[inline(always)]
    pub(super) fn free(&mut self, entry: &RingEntry, to: &mut EventSink<'_>) -> Result<()> {
        match self.take_named_by(entry) {
            Some((live, _)) => self.release(live, entry.values[1], to),
            None => Ok(()),
        }
    }

    pub(super) fn begin_resize(&mut self, entry: &RingEntry) -> Option<Resizing> {
        let allocator = self.allocator_of.get(&key_of(entry)).copied();
        let (live, key) = self.take_named_by(entry)?;
        if live.flags & flag::TRACKED != 0 {
            self.touches.set_moving(live.slot, true);
        }
        Some(Resizing { live, key, touched: entry.values[1], allocator })
    }

    pub(super) fn end_resize(
        &mut self,
        Resizing { live, key, touched, allocator }: Resizing,
        entry: &RingEntry,
        site: Option<SiteId>,
        to: &mut EventSink<'_>,
    ) -> Result<()> {
        match entry.values {
            [0, 0] => self.release(live, touched, to),
            // It failed, and the old block stays.
            [0, _] => {
                let size = to.builder.size_of(live.slot).unwrap_or(0);
                self.touches.set_moving(live.slot, false);
                self.live.insert(key, live);
                self.index(key, size, allocator);
                Ok(())
            }
            [_, size] => {
                self.settle(live, touched, to)?;
                self.place(entry, allocator, to, |to| {
                    to.builder.realloc(to.thread, live.slot, size, size, site).map(|()| live.slot)
                })
            }
        }
    }

    pub(super) fn add_alias(&mut self, inner: u64, outer: u64) {
        if let Some(live) = self.live.get_mut(&outer) {
            live.header = outer.wrapping_sub(inner) as u16;
            self.aliases.insert(inner, outer);
        }
    }

    /// Frees all of an engine allocator's blocks.
    pub(super) fn reset(&mut self, allocator: Name, to: &mut EventSink<'_>) -> Result<()> {
        self.pools.reset(allocator);
        let mut keys = Vec::from_iter(self.by_allocator.remove(&allocator).unwrap_or_default());
        keys.sort_unstable();
        for key in keys {
            if let Some(live) = self.remove(key) {
                self.release(live, UNKNOWN, to)?;
            }
        }
        Ok(())
    }

    /// Adds a block's event, after freeing any block that was still at its address.
    #[inline(always)]
    fn place(
        &mut self,
        entry: &RingEntry,
        allocator: Option<Name>,
        to: &mut EventSink<'_>,
        add_event: impl FnOnce(&mut EventSink<'_>) -> Result<Slot>,
    ) -> Result<()> {
        let (key, [address, size]) = (key_of(entry), entry.values);
        let slot = loop {
            match self.live.entry(key) {
                Occupied(_) => self.free_stale(key, to)?,
                Vacant(place) => {
                    let slot = add_event(to)?;
                    break place.insert(BlockEntry { slot, flags: entry.flags, header: 0 }).slot;
                }
            }
        };
        if entry.flags & flag::TRACKED != 0 {
            self.touches.track(slot, address, size, to.builder);
        }
        to.owners.add_block(address, size);
        if self.large.is_some() {
            self.index(key, size, allocator);
        }
        Ok(())
    }

    #[cold]
    fn free_stale(&mut self, key: u64, to: &mut EventSink<'_>) -> Result<()> {
        self.mismatches(key).unseen_frees += 1;
        self.remove(key).map_or(Ok(()), |stale| self.release(stale, UNKNOWN, to))
    }

    /// If a new block lies in another allocator's, that one only holds memory for this allocator.
    #[inline(never)]
    fn remove_backing(
        &mut self,
        entry: &RingEntry,
        allocator: Option<Name>,
        to: &mut EventSink<'_>,
    ) -> Result<()> {
        let address = entry.values[0];
        let large = self.large.get_or_insert_with(|| {
            let place = |(&key, live): (&u64, &BlockEntry)| {
                let size = to.builder.size_of(live.slot).filter(|&size| size >= LEAST_BACKING)?;
                Some((key & !ENGINE_KEY, LargeBlock { key, end: (key & !ENGINE_KEY) + size }))
            };
            self.live.iter().filter_map(place).collect()
        });
        let before = large.range(..=address).next_back().map(|(_, block)| block);
        let around = before.filter(|block| address < block.end).map(|block| block.key);
        let is_other_allocators = |key: &u64| {
            self.live.get(key).is_some_and(|live| {
                live.flags & SUBALLOCATED != entry.flags & SUBALLOCATED
                    || self.allocator_of.get(key).copied() != allocator
            })
        };
        let is_around = |&start: &u64| {
            let size = self.live.get(&start).and_then(|live| to.builder.size_of(live.slot));
            size.is_some_and(|size| (start..start + size.max(1)).contains(&address))
        };
        let under_report =
            Some(to.previous).filter(|_| entry.flags & flag::ENGINE != 0).filter(is_around);
        let Some(key) = around.into_iter().chain(under_report).find(is_other_allocators) else {
            return Ok(());
        };
        let source = self.allocator_of.get(&key).copied();
        let Some(live) = self.remove(key) else { return Ok(()) };
        let (start, size) = (key & !ENGINE_KEY, to.builder.size_of(live.slot).unwrap_or(0));
        // From now on only the blocks within it explain its memory.
        if size >= LEAST_BACKING && size / 2 > entry.values[1] {
            to.owners.set(start..start + size, MemoryOwner::Unknown);
        }
        *self.backing.entry(key).or_default() |= self.pools.add(start, size, source);
        self.backing_frees.push(to.builder.summary.frees);
        self.release(live, UNKNOWN, to)
    }

    /// Takes out the block that a free or a realloc names, with its key.
    #[inline(always)]
    fn take_named_by(&mut self, entry: &RingEntry) -> Option<(BlockEntry, u64)> {
        let key = key_of(entry);
        self.remove(key).map(|live| (live, key)).or_else(|| self.take_by_alias(key, entry.flags))
    }

    #[cold]
    fn take_by_alias(&mut self, key: u64, flags: u8) -> Option<(BlockEntry, u64)> {
        if let Some(outer) = self.aliases.remove(&key) {
            return Some((self.remove(outer)?, outer));
        }
        let backing = self.backing.remove(&key);
        if backing == Some(true) {
            self.pools.remove(key & !ENGINE_KEY);
        }
        // A detoured function may go on to report the same free itself.
        let is_expected = backing.is_some()
            || flags & flag::NESTED != 0
            || self.live.contains_key(&(key | ENGINE_KEY));
        self.mismatches(key).unknown_frees += u64::from(!is_expected);
        None
    }

    fn mismatches(&mut self, key: u64) -> &mut Mismatches {
        if key & ENGINE_KEY != 0 { &mut self.of_engine } else { &mut self.of_heap }
    }

    /// Only a program that has suballocated blocks needs this.
    #[inline(never)]
    fn index(&mut self, key: u64, size: u64, allocator: Option<Name>) {
        if let Some(large) = self.large.as_mut().filter(|_| size >= LEAST_BACKING) {
            let address = key & !ENGINE_KEY;
            large.insert(address, LargeBlock { key, end: address.saturating_add(size) });
        }
        if let Some(allocator) = allocator {
            self.allocator_of.insert(key, allocator);
            self.by_allocator.entry(allocator).or_default().insert(key);
        }
    }

    #[inline(always)]
    fn remove(&mut self, key: u64) -> Option<BlockEntry> {
        let live = self.live.remove(&key)?;
        if live.header != 0 || self.large.is_some() {
            self.unindex(key, live.header);
        }
        Some(live)
    }

    #[inline(never)]
    fn unindex(&mut self, key: u64, header: u16) {
        if header != 0 {
            self.aliases.remove(&(key - u64::from(header)));
        }
        self.large.as_mut().map(|large| large.remove(&(key & !ENGINE_KEY)));
        if let Some(allocator) = self.allocator_of.remove(&key) {
            self.by_allocator.get_mut(&allocator).map(|keys| keys.remove(&key));
        }
    }

    #[inline(always)]
    fn release(&mut self, live: BlockEntry, touched: u64, to: &mut EventSink<'_>) -> Result<()> {
        self.settle(live, touched, to)?;
        to.builder.free(to.thread, live.slot)
    }

    #[inline(always)]
    fn settle(&mut self, live: BlockEntry, touched: u64, to: &mut EventSink<'_>) -> Result<()> {
        if live.flags & flag::TRACKED == 0 {
            return Ok(());
        }
        self.touches.settle(live.slot, touched, to.thread, to.builder)
    }
}
