//! The heap that all threads share: its lock, and the calls that need no thread's state.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::central::{Backing, Central, HeapUsage};
use super::memory::VirtualMemory;
use super::zone::ZoneId;
use crate::lock::{Guard, Lock};
use crate::overflow::debug_as_usage;

/// A thread-safe heap for blocks of any size and lifetime, over a fixed region or growing.
///
/// `&Heap` is an [`Allocator`](crate::Allocator) that takes the heap's lock at each call. For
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
/// Before a call fails, it takes the time to empty its thread's cache, and to give back the free
/// pages at the heap's end. Other threads' caches stay as they are.
///
/// # Giving pages back
/// A growing heap gives free pages back:
///
/// - at [`end_frame`](Self::end_frame), once they have been free for 256 frames;
/// - until it has seen a frame, as blocks are freed, once over half of it and over 32 MiB are free;
/// - before its footprint would pass its own peak by a sixteenth, not counting its arenas' pages.
///
/// The last two stop if the pages keep being wanted again. Holes of under 64 KiB wait for a
/// [`purge`](Self::purge).
pub struct Heap<'m> {
    pub(super) backing: Backing,
    central: Lock<Central>,
    /// Relaxed is enough: a game that relies on a block's frame orders its use with `end_frame`.
    frame: AtomicUsize,
    region: PhantomData<&'m mut [MaybeUninit<u8>]>,
}

// SAFETY: its pointers lead only to memory that it has to itself, and nothing is tied to a thread.
unsafe impl Send for Heap<'_> {}
// SAFETY: all that changes is atomic or behind a lock.
unsafe impl Sync for Heap<'_> {}

#[cfg(all(feature = "std", target_os = "linux"))]
impl Heap<'static> {
    /// A heap that takes pages from Linux as it needs them.
    pub const fn new() -> Self {
        Self::growing(&super::os::Linux)
    }
}

#[cfg(all(feature = "std", target_os = "linux"))]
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
        let central = Lock::new(Central::new());
        Self { backing, central, frame: AtomicUsize::new(0), region: PhantomData }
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

    /// Ends the current frame, and with it the blocks whose [`Lifetime`](crate::Lifetime) ran to
    /// it. It also gives back a few MiB at most of the pages that have long been free.
    pub fn end_frame(&self) {
        let central = &mut *self.lock();
        central.end_frame(self.frame.fetch_add(1, Ordering::Relaxed));
    }

    /// Gives all free pages back, as a game might after unloading a level. This takes time in
    /// proportion to them, but lets other threads in between steps.
    pub fn purge(&self) {
        const STEP: usize = 4 << 20;
        for which in [ZoneId::Dense, ZoneId::Large] {
            // The count is fixed now, or threads that go on freeing could keep this loop running.
            let steps = self.lock().zone(which).purge_steps(STEP);
            for _ in (0..steps).take_while(|_| self.lock().zone(which).purge(STEP)) {
                #[cfg(feature = "std")]
                std::thread::yield_now();
            }
            self.lock().zone(which).trim();
        }
    }

    /// Counts the heap's bytes. Unlike the other calls, it may walk a list of holes.
    pub fn usage(&self) -> HeapUsage {
        self.lock().usage()
    }

    #[inline]
    pub(super) fn frame_after(&self, frames: usize) -> usize {
        self.frame.load(Ordering::Relaxed).wrapping_add(frames)
    }

    #[inline]
    pub(super) fn lock(&self) -> Guard<'_, Central> {
        let mut central = self.central.lock();
        if !central.is_open {
            // SAFETY: this is the first use, and the heap has the only borrow of its region.
            unsafe { central.open(&self.backing) };
        }
        central
    }
}

debug_as_usage!(Heap, impl<> for Heap<'_>);
