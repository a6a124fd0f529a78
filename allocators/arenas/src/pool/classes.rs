//! A pool for blocks of every size.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::{FreeList, Slots, with_whole_slot};
use crate::buffer::ALIGN;
use crate::overflow::debug_as_usage;
use crate::{AllocError, Allocator, Arena, Refuse, Usage, asan, raw};

const SPLIT_LOG2: u32 = 2;
const CLASSES: usize = class_of(isize::MAX as usize).0 + 1;

/// The index and size of the class for a size of 1 or more: steps of 16 up to 128, and then four to
/// each doubling.
#[inline]
const fn class_of(size: usize) -> (usize, usize) {
    let last = (size - 1) / ALIGN;
    let shift = (last | 1 << SPLIT_LOG2).ilog2() - SPLIT_LOG2;
    (((shift as usize) << SPLIT_LOG2) + (last >> shift), (((last >> shift) + 1) << shift) * ALIGN)
}

/// The class and the layout of a block's slot. A block that is aligned beyond 16 lies inside a larger
/// slot, just after a pointer to it.
#[inline]
fn slot_of(layout: Layout) -> Option<(usize, Layout)> {
    let padding = if layout.align() > ALIGN { layout.align() } else { 0 };
    let padded = Layout::from_size_align(layout.size().checked_add(padding)?.max(1), ALIGN).ok()?;
    let (class, size) = class_of(padded.size());
    Some((class, Layout::from_size_align(size, ALIGN).ok()?))
}

/// An [`Allocator`] for one thread's containers, which reuses each freed block for the next of
/// about its size, in constant time.
///
/// Sizes are rounded up to 16 bytes, and by at most a quarter. Memory never passes from one class
/// to another, so it suits a steady turnover. For sizes that drift, use a [`Heap`](crate::Heap).
///
/// ```
/// use unheap_arenas::collections::String;
/// use unheap_arenas::{Buffer, SizeClassPool};
///
/// let mut buffer = Buffer::<256>::new();
/// let pool = SizeClassPool::new(&mut buffer);
/// for _ in 0..1000 {
///     let chat = String::from_str_in("good game", &pool);
///     assert_eq!(&*chat, "good game");
/// }
/// assert_eq!(pool.usage().needed, 16);
/// ```
pub struct SizeClassPool<'buf, P: Allocator = Refuse> {
    slots: Slots<'buf, P>,
    free: [FreeList; CLASSES],
}

// SAFETY: the lists lead only into the arena.
unsafe impl<P: Allocator + Send> Send for SizeClassPool<'_, P> {}

impl<'buf> SizeClassPool<'buf> {
    /// A pool over a borrowed buffer.
    pub fn new(buffer: &'buf mut [MaybeUninit<u8>]) -> Self {
        Self::over(Arena::new(buffer))
    }

    /// How much of the buffer such a block takes. `None` if no block can be so large.
    pub fn slot_bytes(layout: Layout) -> Option<usize> {
        slot_of(layout).map(|(_, slot)| slot.size())
    }

    /// Spills to a parent when the buffer is used up. What it gets stays until the pool is dropped.
    pub fn spill_to<P: Allocator>(self, parent: P) -> SizeClassPool<'buf, P> {
        SizeClassPool::over(self.slots.arena.spill_to(parent))
    }
}

#[cfg(feature = "alloc")]
impl SizeClassPool<'static> {
    /// A pool with a buffer of its own, from the global allocator.
    ///
    /// # Panics
    /// If there is no memory for that.
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        Self::try_with_capacity(bytes).expect("no memory for the pool's buffer")
    }

    /// As [`with_capacity`](Self::with_capacity), but returns an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Arena::try_with_capacity(bytes).map(Self::over)
    }
}

impl<'buf, P: Allocator> SizeClassPool<'buf, P> {
    fn over(arena: Arena<'buf, P>) -> Self {
        Self { slots: Slots::new(arena), free: [const { FreeList::new() }; _] }
    }

    /// Counts its bytes and spills.
    pub fn usage(&self) -> Usage {
        self.slots.usage()
    }

    #[inline]
    fn slot_for(&self, layout: Layout) -> Option<(&FreeList, Layout)> {
        slot_of(layout).map(|(class, slot)| (&self.free[class], slot))
    }

    #[inline]
    fn alloc(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (list, slot_layout) = self.slot_for(layout)?;
        let slot = self.slots.take(list, slot_layout)?;
        let mut block = slot;
        if layout.align() > ALIGN {
            // SAFETY: the block begins from 16 bytes to a whole alignment into the padded slot.
            unsafe {
                block = slot.add(layout.align() - slot.addr().get() % layout.align());
                block.cast::<NonNull<u8>>().sub(1).write(slot);
            }
        }
        let room = slot_layout.size() - (block.addr().get() - slot.addr().get());
        asan::resize(block.as_ptr(), room, layout.size());
        Some(block)
    }

    /// # Safety
    /// The block must be live and this pool's, with the old layout.
    #[inline]
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>> {
        if old.align() == new.align() && self.slot_for(old)?.1 == self.slot_for(new)?.1 {
            asan::resize(block.as_ptr(), old.size(), new.size());
            return Some(with_whole_slot(block));
        }
        // SAFETY: the block is live and the pool's, with the old layout.
        Some(unsafe {
            raw::relocate((block, old), (self.alloc(new)?, new), || self.deallocate(block, old))
        })
    }
}

// SAFETY: a slot lives until the pool is dropped, and is in a list only while it is free.
unsafe impl<P: Allocator> Allocator for &SizeClassPool<'_, P> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        raw::sized(self.alloc(layout), layout)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let Some((list, slot_layout)) = self.slot_for(layout) else { return };
        let block = with_whole_slot(block);
        // SAFETY: the block came from `alloc`, with a layout that has this slot.
        unsafe {
            let is_inset = layout.align() > ALIGN;
            let slot = if is_inset { block.cast::<NonNull<u8>>().sub(1).read() } else { block };
            self.slots.put(list, slot_layout, slot);
        }
    }

    raw::resize_methods!();
}

debug_as_usage!(SizeClassPool, impl<P: Allocator> for SizeClassPool<'_, P>);
