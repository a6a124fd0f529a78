//! Pools: arenas whose freed blocks are used again.

mod classes;
mod typed;

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

pub use classes::SizeClassPool;
pub use typed::{Pool, Pooled};

use crate::{Allocator, Arena, Usage, asan};

/// Free slots of one layout, linked through their first bytes.
struct FreeList(Cell<Option<NonNull<FreeList>>>);

impl FreeList {
    const fn new() -> Self {
        Self(Cell::new(None))
    }
}

/// Cuts slots from an arena, and keeps the freed ones.
struct Slots<'buf, P: Allocator> {
    arena: Arena<'buf, P>,
    free_bytes: Cell<usize>,
}

impl<'buf, P: Allocator> Slots<'buf, P> {
    fn new(arena: Arena<'buf, P>) -> Self {
        Self { arena, free_bytes: Cell::new(0) }
    }

    /// The list must hold only slots of this layout, which must suit a link.
    #[inline]
    fn take(&self, list: &FreeList, slot: Layout) -> Option<NonNull<u8>> {
        let Some(first) = list.0.get() else { return self.arena.block(slot) };
        asan::unpoison(first.as_ptr().cast(), slot.size());
        // SAFETY: `put` left a link in the slot.
        list.0.set(unsafe { first.as_ref() }.0.get());
        self.free_bytes.set(self.free_bytes.get() - slot.size());
        Some(first.cast())
    }

    /// # Safety
    /// The block must be from `take`, with this list and layout, and no longer used.
    #[inline]
    unsafe fn put(&self, list: &FreeList, slot: Layout, block: NonNull<u8>) {
        asan::unpoison(block.as_ptr(), slot.size());
        // SAFETY: the slot is no longer used, and its layout holds a link.
        unsafe { block.cast().write(FreeList(Cell::new(list.0.replace(Some(block.cast()))))) };
        asan::poison(block.as_ptr(), slot.size());
        self.free_bytes.set(self.free_bytes.get() + slot.size());
    }

    fn usage(&self) -> Usage {
        let usage = self.arena.usage();
        Usage { used: usage.used - self.free_bytes.get(), ..usage }
    }
}
