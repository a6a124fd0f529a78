//! An allocator that fails when the input says so, and checks what is given back to it.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use unheap_arenas::{AllocError, Allocator, Global};

use crate::unwinding::unwind;

const LARGEST_BLOCK: usize = 1 << 16;

/// Its blocks are dirty, and longer than was asked. Dropping it with one live is a fault.
#[derive(Default)]
pub(crate) struct FailingParent(Mutex<ParentState>);

#[derive(Default)]
struct ParentState {
    live: BTreeMap<usize, Layout>,
    failures: u8,
    unwinds: bool,
    refusals: u64,
}

impl FailingParent {
    /// Each request takes the next bit of `pattern`, round and round, and fails if that is set.
    pub(crate) fn fail_at(&self, pattern: u8) {
        self.state().failures = pattern;
    }

    /// Makes its failures panics.
    pub(crate) fn fail_by_unwinding(&self, unwinds: bool) {
        self.state().unwinds = unwinds;
    }

    pub(crate) fn refusals(&self) -> u64 {
        self.state().refusals
    }

    pub(crate) fn live_blocks(&self) -> usize {
        self.state().live.len()
    }

    fn state(&self) -> MutexGuard<'_, ParentState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size() + 3, layout.align()).expect("no block is huge")
}

// SAFETY: every block is `Global`'s, and goes back to it with the layout that it was made with.
unsafe impl Allocator for FailingParent {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let mut state = self.state();
        let fails = state.failures & 1 == 1 || layout.size() > LARGEST_BLOCK;
        state.failures = state.failures.rotate_right(1);
        if fails {
            state.refusals += 1;
            return if state.unwinds { unwind() } else { Err(AllocError) };
        }
        let block = Global.allocate(padded(layout))?;
        // SAFETY: the block is new, and that long.
        unsafe { block.cast::<u8>().write_bytes(0xa5, block.len()) };
        state.live.insert(block.addr().get(), layout);
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let asked = self.state().live.remove(&block.addr().get()).expect("the block is live");
        let fits = (asked.size()..=padded(asked).size()).contains(&layout.size());
        assert!(fits && layout.align() == asked.align(), "{asked:?} is freed as {layout:?}");
        // SAFETY: `allocate` made it so, and it was still live.
        unsafe { Global.deallocate(block, padded(asked)) };
    }
}

impl Drop for FailingParent {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.live_blocks() == 0, "a block has leaked");
    }
}
