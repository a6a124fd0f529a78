//! Pools: arenas whose freed blocks are used again.

mod classes;
#[cfg(feature = "std")]
mod shared;
mod typed;

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

pub use classes::SizeClassPool;
#[cfg(feature = "std")]
pub use shared::{SharedPool, SharedPooled};
pub use typed::{Pool, Pooled};

use crate::{Allocator, Arena, Usage, asan};

/// Free slots of one size, linked through their first bytes.
struct FreeList(Cell<Option<NonNull<FreeList>>>);

impl FreeList {
    const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline]
    fn pop(&self, slot_bytes: usize) -> Option<NonNull<u8>> {
        let first = self.0.get()?;
        asan::unpoison(first.as_ptr().cast(), slot_bytes);
        // SAFETY: `push` left a link in the slot.
        self.0.set(unsafe { first.as_ref() }.0.get());
        Some(first.cast())
    }

    /// # Safety
    /// The slot must be unused, suit a link, and outlive its stay in the list. Its pointer must
    /// reach all of it.
    #[inline]
    unsafe fn push(&self, slot: NonNull<u8>, slot_bytes: usize) {
        asan::unpoison(slot.as_ptr(), slot_bytes);
        // SAFETY: the slot is unused, and suits a link.
        unsafe { slot.cast().write(Self(Cell::new(self.0.replace(Some(slot.cast()))))) };
        asan::poison(slot.as_ptr(), slot_bytes);
    }
}

/// A pointer to a block that reaches the whole of its slot. The caller's own may reach only the
/// bytes that it asked for.
///
/// A pool that has spilled has no one pointer that reaches every slot, and to search its chunks
/// would not take constant time. So [`Slots::take`] exposes each slot's provenance.
#[inline]
fn with_whole_slot(block: NonNull<u8>) -> NonNull<u8> {
    NonNull::with_exposed_provenance(block.addr())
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
        let Some(reused) = list.pop(slot.size()) else {
            return self.arena.block(slot).inspect(|new| _ = new.expose_provenance());
        };
        self.free_bytes.set(self.free_bytes.get() - slot.size());
        Some(reused)
    }

    /// # Safety
    /// The block must be from `take`, with this list and layout, and no longer used. Its pointer
    /// must reach the whole slot.
    #[inline]
    unsafe fn put(&self, list: &FreeList, slot: Layout, block: NonNull<u8>) {
        // SAFETY: the slot is no longer used, suits a link, and lives as long as the arena.
        unsafe { list.push(block, slot.size()) };
        self.free_bytes.set(self.free_bytes.get() + slot.size());
    }

    fn usage(&self) -> Usage {
        let usage = self.arena.usage();
        Usage { used: usage.used - self.free_bytes.get(), ..usage }
    }
}
