//! What all threads share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::ThreadHeap;
use crate::chunks::Chunks;
use crate::frames::RING;
use crate::general::General;
use crate::slabs::Slabs;

/// A heap that grows as needed. Each thread uses it through its own [`ThreadHeap`].
///
/// Every block dies with the heap.
pub struct Heap {
    shared: Mutex<Shared>,
    frame: AtomicUsize,
}

pub(crate) struct Shared {
    pub(crate) general: General,
    pub(crate) slabs: Slabs,
    /// The frame arenas' chunks, by their last frame modulo the ring's length.
    pub(crate) expiring: [Chunks; RING],
}

// SAFETY: its pointers lead only to memory that it owns, and nothing in it is tied to a thread.
unsafe impl Send for Shared {}

impl Heap {
    /// Reserves address space, or returns `None` if the system has not even 16 MiB of it.
    pub fn new() -> Option<Self> {
        let general = General::new()?;
        let shared =
            Shared { slabs: Slabs::new(&general)?, general, expiring: [Chunks::EMPTY; RING] };
        Some(Self { shared: Mutex::new(shared), frame: AtomicUsize::new(0) })
    }

    /// A handle for one thread. It holds that thread's arenas and cached blocks.
    pub fn thread(&self) -> ThreadHeap<'_> {
        ThreadHeap::new(self)
    }

    /// Ends the current frame, and with it the blocks whose last frame it was.
    /// It takes constant time for each chunk that they fill.
    pub fn end_frame(&self) {
        let Shared { expiring, general, .. } = &mut *self.lock();
        let ended = self.frame.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the heap holds this stack's only copy.
        unsafe { expiring[ended % RING].release_to(Chunks::EMPTY, general) };
    }

    /// Relaxed is enough: a game that relies on a block's frame orders its use with `end_frame`.
    #[inline]
    pub(crate) fn frame(&self) -> usize {
        self.frame.load(Ordering::Relaxed)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Shared> {
        // No user code runs under the lock, so a panic cannot have left the heap half-changed.
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Heap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Heap").field("frame", &self.frame()).finish_non_exhaustive()
    }
}
