//! The live blocks, by address. Each is counted once, whichever allocators it passed through.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::build::{TraceBuilder, Result};
use unheap_trace::{Block, Name, SiteId, Slot, ThreadId};

use crate::events::touches::Touches;
use crate::memory::{Owner, Owners};
use crate::protocol::{UNKNOWN, flag};
use crate::ring::Entry;

/// No address has its top bit set, so that tells an engine's blocks from all others.
const ENGINE_KEY: u64 = 1 << 63;
/// The flags of a block that may have been carved from another.
const CARVED: u8 = flag::SOURCE | flag::ENGINE;
/// A smaller block is taken to back another only if the engine reports that one next.
const LEAST_BACKING: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct Live {
    slot: Slot,
    flags: u8,
    /// How far below it the block that it wraps begins, or 0.
    header: u16,
}

/// The block of a realloc under way.
pub(super) struct Resizing {
    live: Live,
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
pub(super) struct Writing<'a> {
    pub(super) thread: ThreadId,
    /// The address of the thread's previous new block.
    pub(super) previous: u64,
    pub(super) ledger: &'a mut TraceBuilder,
    pub(super) owners: &'a mut Owners,
}

#[derive(Default)]
pub(crate) struct Blocks {
    pub(crate) touches: Touches,
    pub(crate) of_heap: Mismatches,
    pub(crate) of_engine: Mismatches,
    /// The count of blocks from allocators other than a `malloc`.
    pub(crate) carved: u64,
    /// Blocks that turned out to back an allocator are freed at once. These are those frees' numbers.
    pub(crate) backing_frees: Vec<u64>,
    live: FxHashMap<u64, Live>,
    /// From the address of a block that another wraps, to the outer one's.
    aliases: FxHashMap<u64, u64>,
    /// The keys of backing blocks that the game has yet to free.
    backing: FxHashSet<u64>,
    /// Each large block's key and end, by address. It is kept from the first carved block on.
    large: Option<BTreeMap<u64, (u64, u64)>>,
    allocator_of: FxHashMap<u64, Name>,
    by_allocator: FxHashMap<Name, FxHashSet<u64>>,
}

fn key_of(entry: &Entry) -> u64 {
    entry.values[0] | if entry.flags & flag::ENGINE != 0 { ENGINE_KEY } else { 0 }
}

impl Blocks {
    /// `allocator` is the name that the engine gave, by which it may reset the block.
    #[inline(always)]
    pub(super) fn alloc(
        &mut self,
        entry: &Entry,
        block: Block,
        allocator: Option<Name>,
        to: &mut Writing<'_>,
    ) -> Result<()> {
        if entry.flags & CARVED != 0 {
            self.carved += 1;
            self.take_out_backing(entry, allocator, to)?;
        }
        self.place(entry, allocator, to, |to| to.ledger.alloc(to.thread, block))
    }

    #[inline(always)]
    pub(super) fn free(&mut self, entry: &Entry, to: &mut Writing<'_>) -> Result<()> {
        match self.take_named_by(entry) {
            Some((live, _)) => self.release(live, entry.values[1], to),
            None => Ok(()),
        }
    }

    pub(super) fn begin_resize(&mut self, entry: &Entry) -> Option<Resizing> {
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
        entry: &Entry,
        site: Option<SiteId>,
        to: &mut Writing<'_>,
    ) -> Result<()> {
        match entry.values {
            [0, 0] => self.release(live, touched, to),
            // It failed, and the old block stays.
            [0, _] => {
                let size = to.ledger.size_of(live.slot).unwrap_or(0);
                self.touches.set_moving(live.slot, false);
                self.live.insert(key, live);
                self.index(key, size, allocator);
                Ok(())
            }
            [_, size] => {
                self.settle(live, touched, to)?;
                self.place(entry, allocator, to, |to| {
                    to.ledger.realloc(to.thread, live.slot, size, size, site).map(|()| live.slot)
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
    pub(super) fn reset(&mut self, allocator: Name, to: &mut Writing<'_>) -> Result<()> {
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
        entry: &Entry,
        allocator: Option<Name>,
        to: &mut Writing<'_>,
        add_event: impl FnOnce(&mut Writing<'_>) -> Result<Slot>,
    ) -> Result<()> {
        let (key, [address, size]) = (key_of(entry), entry.values);
        let slot = loop {
            match self.live.entry(key) {
                Occupied(_) => self.free_stale(key, to)?,
                Vacant(place) => {
                    let slot = add_event(to)?;
                    break place.insert(Live { slot, flags: entry.flags, header: 0 }).slot;
                }
            }
        };
        if entry.flags & flag::TRACKED != 0 {
            self.touches.track(slot, entry.values, to.ledger);
        }
        to.owners.add_block(address, size);
        if self.large.is_some() {
            self.index(key, size, allocator);
        }
        Ok(())
    }

    #[cold]
    fn free_stale(&mut self, key: u64, to: &mut Writing<'_>) -> Result<()> {
        self.mismatches(key).unseen_frees += 1;
        self.remove(key).map_or(Ok(()), |stale| self.release(stale, UNKNOWN, to))
    }

    /// If a new block lies in another allocator's, that one only holds memory for this allocator.
    #[inline(never)]
    fn take_out_backing(
        &mut self,
        entry: &Entry,
        allocator: Option<Name>,
        to: &mut Writing<'_>,
    ) -> Result<()> {
        let address = entry.values[0];
        let large = self.large.get_or_insert_with(|| {
            let place = |(&key, live): (&u64, &Live)| {
                let size = to.ledger.size_of(live.slot).filter(|&size| size >= LEAST_BACKING)?;
                Some((key & !ENGINE_KEY, (key, (key & !ENGINE_KEY) + size)))
            };
            self.live.iter().filter_map(place).collect()
        });
        let before = large.range(..=address).next_back().map(|(_, &key_and_end)| key_and_end);
        let around = before.filter(|&(_, end)| address < end).map(|(key, _)| key);
        let is_anothers = |key: &u64| {
            self.live.get(key).is_some_and(|live| {
                live.flags & CARVED != entry.flags & CARVED
                    || self.allocator_of.get(key).copied() != allocator
            })
        };
        let is_around = |&start: &u64| {
            let size = self.live.get(&start).and_then(|live| to.ledger.size_of(live.slot));
            size.is_some_and(|size| (start..start + size.max(1)).contains(&address))
        };
        let under_report =
            Some(to.previous).filter(|_| entry.flags & flag::ENGINE != 0).filter(is_around);
        let Some(key) = around.into_iter().chain(under_report).find(is_anothers) else {
            return Ok(());
        };
        let Some(live) = self.remove(key) else { return Ok(()) };
        let (start, size) = (key & !ENGINE_KEY, to.ledger.size_of(live.slot).unwrap_or(0));
        // From now on only the blocks within it explain its memory.
        if size >= LEAST_BACKING && size / 2 > entry.values[1] {
            to.owners.set(start..start + size, Owner::Unknown);
        }
        self.backing.insert(key);
        self.backing_frees.push(to.ledger.summary.frees);
        self.release(live, UNKNOWN, to)
    }

    /// Takes out the block that a free or a realloc names, with its key.
    #[inline(always)]
    fn take_named_by(&mut self, entry: &Entry) -> Option<(Live, u64)> {
        let key = key_of(entry);
        self.remove(key).map(|live| (live, key)).or_else(|| self.take_by_alias(key, entry.flags))
    }

    #[cold]
    fn take_by_alias(&mut self, key: u64, flags: u8) -> Option<(Live, u64)> {
        if let Some(outer) = self.aliases.remove(&key) {
            return Some((self.remove(outer)?, outer));
        }
        // A detoured function may go on to report the same free itself.
        let is_expected = self.backing.remove(&key)
            || flags & flag::NESTED != 0
            || self.live.contains_key(&(key | ENGINE_KEY));
        self.mismatches(key).unknown_frees += u64::from(!is_expected);
        None
    }

    fn mismatches(&mut self, key: u64) -> &mut Mismatches {
        if key & ENGINE_KEY != 0 { &mut self.of_engine } else { &mut self.of_heap }
    }

    /// Only a program that has carved blocks needs this.
    #[inline(never)]
    fn index(&mut self, key: u64, size: u64, allocator: Option<Name>) {
        if let Some(large) = self.large.as_mut().filter(|_| size >= LEAST_BACKING) {
            let address = key & !ENGINE_KEY;
            large.insert(address, (key, address.saturating_add(size)));
        }
        if let Some(allocator) = allocator {
            self.allocator_of.insert(key, allocator);
            self.by_allocator.entry(allocator).or_default().insert(key);
        }
    }

    #[inline(always)]
    fn remove(&mut self, key: u64) -> Option<Live> {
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
    fn release(&mut self, live: Live, touched: u64, to: &mut Writing<'_>) -> Result<()> {
        self.settle(live, touched, to)?;
        to.ledger.free(to.thread, live.slot)
    }

    #[inline(always)]
    fn settle(&mut self, live: Live, touched: u64, to: &mut Writing<'_>) -> Result<()> {
        if live.flags & flag::TRACKED == 0 {
            return Ok(());
        }
        self.touches.settle(live.slot, touched, to.thread, to.ledger)
    }
}
