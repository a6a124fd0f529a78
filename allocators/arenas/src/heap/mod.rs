//! The general heap.
//!
//! From the top: a thread's `cache` serves most `calls`. Behind one lock, `central` sends small
//! blocks to `slabs`, and takes slabs and larger blocks from a `zone`, which keeps its `holes` in
//! `records` beside the blocks. `retention` says when `pages` go back to the system, and `huge`
//! where they are huge. Blocks with a lifetime come from `scopes` and `frames`, in `chunks`.

mod area;
mod cache;
mod calls;
mod central;
mod chunks;
mod class;
mod frames;
mod global;
mod holes;
mod huge;
mod memory;
#[cfg(all(feature = "std", target_os = "linux"))]
mod os;
mod pages;
mod records;
mod retention;
mod scopes;
mod slabs;
mod space;
mod spill;
mod thread;
mod zone;

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use calls::{Calls, allocator_by_calls};
use central::Central;
pub use global::GlobalHeap;
pub use memory::VirtualMemory;
pub use spill::SpillingHeap;
pub use thread::{Lifetime, ThreadHeap};

use crate::lock::{Guard, Lock};

/// A thread-safe heap for blocks of any size and lifetime, over a fixed region or growing.
///
/// `&Heap` is an [`Allocator`](crate::Allocator) that takes the heap's lock at each call. For
/// speed, give each thread a [`ThreadHeap`], or make it the global allocator with [`GlobalHeap`].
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
    source: Source,
    central: Lock<Central>,
    /// Relaxed is enough: a game that relies on a block's frame orders its use with `end_frame`.
    frame: AtomicUsize,
    region: PhantomData<&'m mut [MaybeUninit<u8>]>,
}

enum Source {
    Fixed(NonNull<[u8]>),
    Growing { memory: &'static dyn VirtualMemory, huge_pages: bool },
}

// SAFETY: its pointers lead only to memory that it has to itself, and nothing is tied to a thread.
unsafe impl Send for Heap<'_> {}
// SAFETY: all that changes is atomic or behind a lock.
unsafe impl Sync for Heap<'_> {}

/// A [`Heap`]'s bytes. Slabs and threads' caches count as used, whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUsage {
    /// In use now.
    pub used: usize,
    /// The most that were ever in use.
    pub peak: usize,
    /// The rest of a fixed region, or of a growing heap's address space.
    pub free: usize,
    /// The longest run of free bytes. Far below `free`, it shows fragmentation.
    pub largest_hole: usize,
    /// Free, but not given back to the system. In a fixed region, 0.
    pub retained: usize,
}

#[cfg(all(feature = "std", target_os = "linux"))]
impl Heap<'static> {
    /// A heap that takes pages from Linux as it needs them.
    pub const fn new() -> Self {
        Self::growing(&os::Linux)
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
        Self::over(Source::Fixed(NonNull::slice_from_raw_parts(start, region.len())))
    }

    /// A heap that takes pages from a platform of your own.
    pub const fn growing(memory: &'static dyn VirtualMemory) -> Self {
        Self::over(Source::Growing { memory, huge_pages: true })
    }

    const fn over(source: Source) -> Self {
        Self {
            source,
            central: Lock::new(Central::new()),
            frame: AtomicUsize::new(0),
            region: PhantomData,
        }
    }

    /// The same heap, which will never ask for huge pages. It then takes many more page faults. But
    /// a first write no longer stalls for about 0.2 ms, and unwritten parts of blocks cost nothing.
    #[must_use]
    pub const fn without_huge_pages(mut self) -> Self {
        if let Source::Growing { huge_pages, .. } = &mut self.source {
            *huge_pages = false;
        }
        self
    }

    /// A handle for one thread, with a cache that makes most calls lock-free.
    pub fn thread(&self) -> ThreadHeap<'_> {
        ThreadHeap::new(self)
    }

    /// Ends the current frame, and with it the blocks whose [`Lifetime`] ran to it. It also gives
    /// back a few MiB at most of the pages that have long been free.
    pub fn end_frame(&self) {
        let central = &mut *self.lock();
        central.end_frame(self.frame.fetch_add(1, Ordering::Relaxed));
    }

    /// Gives all free pages back, as a game might after unloading a level. This takes time in
    /// proportion to them, but lets other threads in between steps.
    pub fn purge(&self) {
        const STEP: usize = 4 << 20;
        for which in 0..2 {
            // Other threads may go on freeing, so it takes no more steps than there is work for
            // now.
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
    fn frame_after(&self, frames: usize) -> usize {
        self.frame.load(Ordering::Relaxed).wrapping_add(frames)
    }

    #[inline]
    fn lock(&self) -> Guard<'_, Central> {
        let mut central = self.central.lock();
        // SAFETY: the heap borrows its region for `'m`.
        unsafe { central.open(&self.source) };
        central
    }

    #[inline]
    fn calls(&self) -> Calls<'_> {
        Calls { heap: self, cache: None }
    }
}

allocator_by_calls!(Heap<'_>);

impl fmt::Debug for Heap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Heap").field(&self.usage()).finish()
    }
}
