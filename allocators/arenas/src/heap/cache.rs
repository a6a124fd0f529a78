//! A thread's stacks of free blocks, one for each class. A block joins the cache of whichever
//! thread frees it, so no free needs to know who allocated.
//!
//! A bin starts with no capacity, and grows with its misses. All bins share one byte limit. At that
//! limit, a bin grows by halving another, chosen round-robin.
//!
//! A thread starts on the common shard, with short bins. Once it has proved busy, it gets a shard
//! of its own and long bins. So a program's many idle threads cost little.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use super::extents::{COMMON, ClassMap, OwnerId};
use super::open::OpenHeap;
use super::shard::{FreshBlock, LockedShard};
use super::size_class::SizeClass;
use super::slots::{CachedBlock, SlotArray};

/// The bins hold at most this many bytes, and at most 1/`HEAP_SHARE` of a fixed heap.
const CACHE_BYTES: usize = 512 << 10;
const HEAP_SHARE: usize = 64;
/// The most blocks taken from another bin at once. Their records have long left the CPU's caches.
const COLD_BLOCKS: u32 = 16;
const MISSES_TO_GROW: u16 = 2;
/// A thread is busy once it has gone to a shard so many times.
const BUSY_VISITS: u32 = 256;

/// Every method must be given the same heap, until [`release`](Self::release).
pub(super) struct ThreadCache {
    bins: [Bin; SizeClass::COUNT],
    /// Empty until a bin has capacity.
    pub(super) map: Cell<ClassMap>,
    home: Cell<OwnerId>,
    visits: Cell<u32>,
    /// The bytes that the bins hold when all are full.
    capacity: Cell<usize>,
    next_victim: Cell<usize>,
    /// A bin moves to the long slots when it next grows.
    short_slots: Cell<Option<SlotArray>>,
    long_slots: Cell<Option<SlotArray>>,
}

struct Bin {
    /// Part of a [`SlotArray`], whose first `count` slots are filled. The slot before them holds an
    /// address that is cheap to prefetch.
    slots: Cell<NonNull<CachedBlock>>,
    count: Cell<u32>,
    capacity: Cell<u16>,
    misses: Cell<u16>,
}

impl ThreadCache {
    pub(super) const fn new() -> Self {
        Self {
            bins: [const { Bin::new() }; _],
            map: Cell::new(ClassMap::EMPTY),
            home: Cell::new(COMMON),
            visits: Cell::new(0),
            capacity: Cell::new(0),
            next_victim: Cell::new(0),
            short_slots: Cell::new(None),
            long_slots: Cell::new(None),
        }
    }

    #[inline]
    pub(super) fn pop(&self, class: SizeClass) -> Option<NonNull<u8>> {
        let bin = &self.bins[class.index()];
        let count = bin.count.get().checked_sub(1)?;
        bin.count.set(count);
        // SAFETY: that slot is filled, and so is the one before it.
        unsafe {
            let top = bin.slots.get().add(count as usize);
            prefetch(top.sub(1).read());
            Some(top.read())
        }
    }

    /// Returns `false` if there is no room.
    ///
    /// # Safety
    /// The block must be the heap's, of this class, and no longer used.
    #[inline]
    pub(super) unsafe fn push(&self, class: SizeClass, block: NonNull<u8>) -> bool {
        let bin = &self.bins[class.index()];
        let count = bin.count.get();
        let has_room = count < bin.capacity.get().into();
        if has_room {
            // SAFETY: that slot is in the array.
            unsafe { bin.slots.get().add(count as usize).write(self.map.get().own_pointer(block)) };
            bin.count.set(count + 1);
        }
        has_room
    }

    /// The shard for the thread's next miss. No shard may be locked.
    #[inline]
    pub(super) fn visit(&self, heap: &OpenHeap) -> OwnerId {
        if self.visits.get() < BUSY_VISITS {
            self.visits.set(self.visits.get() + 1);
            if self.visits.get() == BUSY_VISITS {
                self.home.set(heap.shards.join());
            }
        }
        self.home.get()
    }

    /// Allocates when the class's bin is empty, and half fills it.
    #[inline]
    pub(super) fn refill(
        &self,
        shard: &mut LockedShard<'_>,
        class: SizeClass,
        layout: Layout,
    ) -> Option<FreshBlock> {
        let bin = &self.bins[class.index()];
        self.missed(shard, class);
        let batch = usize::from(bin.capacity.get()) / 2;
        if batch < 2 || !class.has_slabs() {
            return shard.alloc(layout);
        }
        // SAFETY: the bin is empty, and its array holds twice as many.
        let slots =
            unsafe { NonNull::slice_from_raw_parts(bin.slots.get().cast(), batch).as_mut() };
        let taken = shard.take_blocks(class, slots);
        // So that they leave in rising order of address.
        slots[..taken].reverse();
        bin.count.set(taken as u32);
        Some(FreshBlock { block: self.pop(class)?, dirty: 0..layout.size() })
    }

    /// Frees when the class's bin is full, and gives its older half back.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    #[inline]
    pub(super) unsafe fn overflow(
        &self,
        shard: &mut LockedShard<'_>,
        class: SizeClass,
        block: NonNull<u8>,
    ) {
        let bin = &self.bins[class.index()];
        self.missed(shard, class);
        bin.keep_newest(shard, u32::from(bin.capacity.get()) / 2);
        // SAFETY: the block is an unused one of this class, and goes to just one of the two.
        unsafe {
            if !self.push(class, block) {
                shard.free_blocks(&[block]);
            }
        }
    }

    /// Gives every block back.
    pub(super) fn flush(&self, heap: &OpenHeap) {
        let arrays = [self.short_slots.take(), self.long_slots.take()];
        if arrays.iter().all(Option::is_none) {
            return;
        }
        heap.with_shard(self.home.get(), |shard| {
            for bin in &self.bins {
                bin.keep_newest(shard, 0);
                bin.capacity.set(0);
            }
            // SAFETY: no bin has capacity in them now, and the cache has let go of them.
            arrays.into_iter().flatten().for_each(|array| unsafe { array.free(shard) });
        });
        self.capacity.set(0);
    }

    /// Also gives up the thread's shard.
    pub(super) fn release(&self, heap: &OpenHeap) {
        self.flush(heap);
        heap.shards.leave(self.home.replace(COMMON));
    }

    #[inline]
    fn missed(&self, shard: &mut LockedShard<'_>, class: SizeClass) {
        let bin = &self.bins[class.index()];
        bin.misses.set(bin.misses.get() + 1);
        if bin.misses.get() == MISSES_TO_GROW {
            bin.misses.set(0);
            self.grow(shard, class);
        }
    }

    #[inline(never)]
    fn grow(&self, shard: &mut LockedShard<'_>, class: SizeClass) {
        let allowance = CACHE_BYTES.min(shard.capacity() / HEAP_SHARE);
        let Some(array) = self.slot_array(shard, allowance / 4) else { return };
        let (bin, slots) = (&self.bins[class.index()], array.slots_of(class));
        let old = usize::from(bin.capacity.get());
        let new = (old * 2).max(if class.has_slabs() { 4 } else { 1 }).min(slots.len());
        let fits = || self.capacity.get() + (new - old) * class.size() <= allowance;
        if new > old && !fits() {
            self.halve_another(shard, class);
        }
        if new > old && fits() {
            let old_slots = bin.slots.replace(slots.cast());
            // SAFETY: both parts have room for the filled slots, and have a slot before them.
            unsafe {
                bin.slots.get().copy_from(old_slots, bin.count.get() as usize);
                bin.slots.get().sub(1).write(slots.cast());
            }
            self.set_capacity(class, new);
        }
    }

    /// The array in which bins now grow.
    fn slot_array(&self, shard: &mut LockedShard<'_>, most_bytes: usize) -> Option<SlotArray> {
        let is_busy = self.visits.get() == BUSY_VISITS;
        let array = if is_busy { &self.long_slots } else { &self.short_slots };
        if array.get().is_none() {
            self.map.set(shard.extents().map);
            array.set(SlotArray::new(shard, is_busy, most_bytes));
        }
        array.get()
    }

    fn halve_another(&self, shard: &mut LockedShard<'_>, growing: SizeClass) {
        let capacity = |class: SizeClass| usize::from(self.bins[class.index()].capacity.get());
        let first = self.next_victim.get();
        let mut others = (first..first + SizeClass::COUNT).map(SizeClass::nth);
        if let Some(victim) = others.find(|&class| class != growing && capacity(class) > 0) {
            self.next_victim.set(victim.index() + 1);
            let bin = &self.bins[victim.index()];
            bin.keep_newest(shard, bin.count.get().saturating_sub(COLD_BLOCKS));
            if bin.count.get() as usize <= capacity(victim) / 2 {
                self.set_capacity(victim, capacity(victim) / 2);
            }
        }
    }

    fn set_capacity(&self, class: SizeClass, new: usize) {
        let old = usize::from(self.bins[class.index()].capacity.replace(new as u16));
        self.capacity.set(self.capacity.get() + new * class.size() - old * class.size());
    }
}

impl Bin {
    const fn new() -> Self {
        Self {
            slots: Cell::new(NonNull::dangling()),
            count: Cell::new(0),
            capacity: Cell::new(0),
            misses: Cell::new(0),
        }
    }

    fn keep_newest(&self, shard: &mut LockedShard<'_>, kept: u32) {
        if let Some(extra @ 1..) = self.count.get().checked_sub(kept) {
            let slots = self.slots.get();
            // SAFETY: the filled slots hold unused blocks.
            unsafe {
                shard.free_blocks(NonNull::slice_from_raw_parts(slots, extra as usize).as_ref());
                slots.copy_from(slots.add(extra as usize), kept as usize);
            }
            self.count.set(kept);
        }
    }
}

/// A block that comes from a slab is seldom in the CPU's caches, and the game will write to it.
#[inline(always)]
fn prefetch(_block: NonNull<u8>) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse", not(miri)))]
    // SAFETY: the target has SSE, and a prefetch of any address is harmless.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(
            _block.as_ptr().cast(),
        );
    }
}
