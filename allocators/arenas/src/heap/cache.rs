//! A thread's stacks of free blocks, one for each class. A block joins the cache of whichever
//! thread frees it, so no free needs to know who allocated.
//!
//! A bin starts with no capacity, and grows with its misses. All bins share one byte limit. At that
//! limit, a bin grows by halving another, chosen round-robin.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use super::central::{Central, FreshBlock};
use super::shared::Heap;
use super::size_class::SizeClass;
use crate::asan;

/// The bins hold at most this many bytes, and at most 1/`HEAP_SHARE` of a fixed heap.
const CACHE_BYTES: usize = 512 << 10;
const HEAP_SHARE: usize = 64;
/// The most bytes and blocks in one bin.
const BIN_BYTES: usize = 32 << 10;
const BIN_BLOCKS: usize = 256;
/// The most blocks taken from another bin at once. Their records have long left the CPU's caches.
const COLD_BLOCKS: u32 = 16;
const MISSES_TO_GROW: u16 = 2;

type CachedBlock = NonNull<u8>;

/// Every method must be given the same heap, until [`flush`](Self::flush).
pub(super) struct ThreadCache {
    bins: [Bin; SizeClass::COUNT],
    /// The bytes that the bins hold when all are full.
    capacity: Cell<usize>,
    next_victim: Cell<usize>,
}

struct Bin {
    /// An array from the heap, whose first `count` slots are filled.
    slots: Cell<NonNull<CachedBlock>>,
    count: Cell<u32>,
    capacity: Cell<u16>,
    misses: Cell<u16>,
}

impl ThreadCache {
    pub(super) const fn new() -> Self {
        Self { bins: [const { Bin::new() }; _], capacity: Cell::new(0), next_victim: Cell::new(0) }
    }

    #[inline]
    pub(super) fn pop(&self, class: SizeClass) -> Option<NonNull<u8>> {
        let bin = &self.bins[class.index()];
        let count = bin.count.get().checked_sub(1)?;
        bin.count.set(count);
        // SAFETY: that slot is filled.
        Some(unsafe { bin.slots.get().add(count as usize).read() })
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
            unsafe { bin.slots.get().add(count as usize).write(block) };
            bin.count.set(count + 1);
        }
        has_room
    }

    /// Allocates when the class's bin is empty, and half fills it.
    pub(super) fn refill(
        &self,
        heap: &Heap<'_>,
        class: SizeClass,
        layout: Layout,
    ) -> Option<FreshBlock> {
        let central = &mut *heap.lock();
        let bin = &self.bins[class.index()];
        self.missed(central, class);
        let batch = usize::from(bin.capacity.get()) / 2;
        if batch < 2 || !class.has_slabs() {
            return central.alloc(layout);
        }
        // SAFETY: the bin is empty, and its array holds twice as many.
        let slots =
            unsafe { NonNull::slice_from_raw_parts(bin.slots.get().cast(), batch).as_mut() };
        let taken = central.take(class, slots);
        // So that they leave in rising order of address.
        slots[..taken].reverse();
        bin.count.set(taken as u32);
        Some(FreshBlock { block: self.pop(class)?, dirty: 0..layout.size() })
    }

    /// Frees when the class's bin is full, and gives its older half back.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    pub(super) unsafe fn overflow(&self, heap: &Heap<'_>, class: SizeClass, block: NonNull<u8>) {
        let central = &mut *heap.lock();
        let bin = &self.bins[class.index()];
        self.missed(central, class);
        bin.keep_newest(central, class, u32::from(bin.capacity.get()) / 2);
        // SAFETY: the block is an unused one of this class, and goes to just one of the two.
        unsafe {
            if !self.push(class, block) {
                central.put(class, &[block]);
            }
        }
    }

    /// Gives everything back. Returns whether there was anything.
    pub(super) fn flush(&self, heap: &Heap<'_>) -> bool {
        let had_any = self.capacity.get() > 0;
        for class in (0..SizeClass::COUNT).map(SizeClass::nth) {
            if self.bins[class.index()].capacity.get() > 0 {
                self.set_capacity(&mut heap.lock(), class, 0);
            }
        }
        had_any
    }

    #[inline]
    fn missed(&self, central: &mut Central, class: SizeClass) {
        let bin = &self.bins[class.index()];
        bin.misses.set(bin.misses.get() + 1);
        if bin.misses.get() == MISSES_TO_GROW {
            bin.misses.set(0);
            self.grow(central, class);
        }
    }

    #[cold]
    fn grow(&self, central: &mut Central, class: SizeClass) {
        let old = usize::from(self.bins[class.index()].capacity.get());
        let most = (BIN_BYTES / class.size()).clamp(2, BIN_BLOCKS);
        let new = (old * 2).max(if class.has_slabs() { 4 } else { 1 }).min(most);
        let allowance = CACHE_BYTES.min(central.capacity() / HEAP_SHARE);
        let fits = || self.capacity.get() + (new - old) * class.size() <= allowance;
        if new > old && !fits() {
            self.halve_another(central, class);
        }
        if new > old && fits() {
            self.set_capacity(central, class, new);
        }
    }

    fn halve_another(&self, central: &mut Central, growing: SizeClass) {
        let capacity = |class: SizeClass| usize::from(self.bins[class.index()].capacity.get());
        let first = self.next_victim.get();
        let mut others = (first..first + SizeClass::COUNT).map(SizeClass::nth);
        if let Some(victim) = others.find(|&class| class != growing && capacity(class) > 0) {
            self.next_victim.set(victim.index() + 1);
            let bin = &self.bins[victim.index()];
            bin.keep_newest(central, victim, bin.count.get().saturating_sub(COLD_BLOCKS));
            if bin.count.get() as usize <= capacity(victim) / 2 {
                self.set_capacity(central, victim, capacity(victim) / 2);
            }
        }
    }

    /// Moves a bin to an array of another length, or leaves it if there is no memory for one.
    fn set_capacity(&self, central: &mut Central, class: SizeClass, new: usize) -> Option<()> {
        let bin = &self.bins[class.index()];
        let old = usize::from(bin.capacity.get());
        let (old_array, new_array) =
            (Layout::array::<CachedBlock>(old).ok()?, Layout::array::<CachedBlock>(new).ok()?);
        bin.keep_newest(central, class, new as u32);
        let slots: NonNull<CachedBlock> =
            if new == 0 { NonNull::dangling() } else { central.alloc_array(new_array)?.cast() };
        asan::unpoison(slots.as_ptr().cast(), new_array.size());
        let old_slots = bin.slots.replace(slots);
        if old > 0 {
            // SAFETY: both arrays hold the filled slots, and the old one came from the heap.
            unsafe {
                slots.copy_from_nonoverlapping(old_slots, bin.count.get() as usize);
                asan::poison(old_slots.as_ptr().cast(), old_array.size());
                central.free_array(old_slots.cast(), old_array);
            }
        }
        bin.capacity.set(new as u16);
        self.capacity.set(self.capacity.get() + new * class.size() - old * class.size());
        Some(())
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

    fn keep_newest(&self, central: &mut Central, class: SizeClass, kept: u32) {
        if let Some(extra @ 1..) = self.count.get().checked_sub(kept) {
            let slots = self.slots.get();
            // SAFETY: the filled slots hold unused blocks of this class.
            unsafe {
                central.put(class, NonNull::slice_from_raw_parts(slots, extra as usize).as_ref());
                slots.copy_from(slots.add(extra as usize), kept as usize);
            }
            self.count.set(kept);
        }
    }
}
