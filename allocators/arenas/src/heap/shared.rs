//! The heap that all threads share, and the calls that need no thread's state.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use spin::Once;

use super::backing::Backing;
use super::memory::VirtualMemory;
use super::open::OpenHeap;
use super::usage::{HeapSharing, HeapUsage};
use crate::overflow::debug_as_usage;

/// A thread-safe heap for blocks of any size and lifetime, over a fixed region or growing.
///
/// `&Heap` is an [`Allocator`](crate::Allocator) that takes a shared lock at each call. For
/// speed, give each thread a [`ThreadHeap`](crate::ThreadHeap), or make it the global allocator
/// with [`GlobalHeap`](crate::GlobalHeap).
///
/// ```
/// use unheap_arenas::collections::Vec;
/// use unheap_arenas::{Buffer, Heap};
///
/// let mut region = Buffer::<65536>::new();
/// let heap = Heap::fixed(&mut region);
/// let mut scores = Vec::new_in(&heap);
/// scores.extend(0..1000u32);
/// assert!(scores.try_reserve(1 << 20).is_err());
/// ```
///
/// # Cost
/// No call searches, and its work does not grow with the heap. The most is to move 128 blocks
/// between a cache and their slabs, and to give back a few MiB of pages. Beyond that, work grows
/// only with what the call is about: zeroing or copying its block, giving back pages in its place,
/// or freeing a chunk for each 128 KiB that a scope or a frame held.
///
/// Before a call fails, it takes the time to empty its thread's cache, to gather the free memory of
/// all shards, and to give back the free pages at the heap's end. Other threads' caches stay as
/// they are.
///
/// # Threads
/// A thread that often misses its cache gets a shard: its own slabs and free extents, behind a lock
/// of their own. A shard keeps the free memory that its thread soon wants again, up to 32 MiB. So
/// steady work takes no lock that threads share, and freeing another thread's block never waits.
/// Only blocks of 1 MiB or more always take the shared lock. [`sharing`](Self::sharing) counts locks.
///
/// # Giving pages back
/// A growing heap gives free pages back:
///
/// - once they have been free for 256 frames. Until its first [`end_frame`](Self::end_frame), it
///   counts a frame for each 16 ms, whenever a call misses its thread's cache;
/// - until that first frame, also as blocks are freed, once over 32 MiB and over a fifth of it are
///   free;
/// - before its footprint would pass its own peak by 1/32, not counting its arenas' pages.
///
/// The last two stop if the pages keep being wanted again. Holes of under 64 KiB wait for a
/// [`purge`](Self::purge).
pub struct Heap<'m> {
    pub(super) backing: Backing,
    open: Once<OpenHeap>,
    frame: AtomicUsize,
    region: PhantomData<&'m mut [MaybeUninit<u8>]>,
}

// SAFETY: its pointers lead only to memory that it has to itself, and nothing is tied to a thread.
unsafe impl Send for Heap<'_> {}
// SAFETY: all that changes is atomic or behind a lock.
unsafe impl Sync for Heap<'_> {}

#[cfg(known_os)]
impl Heap<'static> {
    /// A heap that takes pages from Linux, Windows or macOS as it needs them.
    pub const fn new() -> Self {
        Self::growing(&super::os::SystemMemory)
    }
}

#[cfg(known_os)]
impl Default for Heap<'static> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'m> Heap<'m> {
    /// A heap that stays inside a region, and never calls the system. Its tables take 5% of that.
    pub const fn fixed(region: &'m mut [MaybeUninit<u8>]) -> Self {
        let start = NonNull::from_mut(region).cast();
        Self::over(Backing::Fixed(NonNull::slice_from_raw_parts(start, region.len())))
    }

    /// A heap that takes pages from a platform of your own.
    pub const fn growing(memory: &'static dyn VirtualMemory) -> Self {
        Self::over(Backing::Growing { memory, huge_pages: true })
    }

    const fn over(backing: Backing) -> Self {
        Self { backing, open: Once::new(), frame: AtomicUsize::new(0), region: PhantomData }
    }

    /// The same heap, which will never ask for huge pages. It then takes many more page faults. But
    /// a first write no longer stalls for about 0.2 ms, and unwritten parts of blocks cost nothing.
    #[must_use]
    pub const fn without_huge_pages(mut self) -> Self {
        if let Backing::Growing { huge_pages, .. } = &mut self.backing {
            *huge_pages = false;
        }
        self
    }

    /// Does the same to a heap that is already shared, from now on. Huge pages that it has stay.
    pub fn disable_huge_pages(&self) {
        self.open().shards.central().disable_huge_pages();
    }

    /// Ends the current frame, and with it the blocks whose [`Lifetime`](crate::Lifetime) ran to
    /// it. It also gives back a few MiB at most of the pages that have long been free.
    pub fn end_frame(&self) {
        self.open().end_frame(&self.frame);
    }

    /// Gives all free pages back, as a game might after unloading a level. This takes time in
    /// proportion to them, but lets other threads in between steps.
    pub fn purge(&self) {
        self.open().purge();
    }

    /// Counts the heap's bytes. Unlike the other calls, it visits every shard and may walk lists.
    pub fn usage(&self) -> HeapUsage {
        HeapUsage::of(&self.open().shards)
    }

    /// Counts what threads have had to share, since the heap was made.
    pub fn sharing(&self) -> HeapSharing {
        HeapSharing::of(&self.open().shards)
    }

    #[inline]
    pub(super) fn frame_after(&self, frames: usize) -> usize {
        self.frame.load(Ordering::Acquire).wrapping_add(frames)
    }

    #[inline]
    pub(super) fn open(&self) -> &OpenHeap {
        // SAFETY: this runs once, and the heap has the only borrow of its region.
        self.open.call_once(|| unsafe { OpenHeap::new(&self.backing) })
    }
}

debug_as_usage!(Heap, impl<> for Heap<'_>);
