//! A pool of one type.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::{FreeList, Slots, with_whole_slot};
use crate::overflow::{debug_as_usage, or_panic};
use crate::{AllocError, Allocator, Arena, Refuse, Usage, raw};

/// Slots for values of one type, which come and go in any order, in constant time and with no
/// fragmentation.
///
/// ```
/// use unheap_arenas::Pool;
///
/// let bullets = Pool::<[f32; 4]>::with_capacity(2);
/// let first = bullets.alloc([0.0; 4]);
/// let _second = bullets.alloc([1.0; 4]);
/// assert!(bullets.try_alloc([2.0; 4]).is_err());
/// drop(first);
/// assert_eq!(*bullets.alloc([2.0; 4]), [2.0; 4]);
/// ```
///
/// `&Pool` is also an [`Allocator`], for any block that fits a slot.
pub struct Pool<'buf, T, P: Allocator = Refuse> {
    slots: Slots<'buf, P>,
    free: FreeList,
    of: PhantomData<fn() -> T>,
}

// SAFETY: the list leads only into the arena. It holds no values, since each `Pooled` borrows it.
unsafe impl<T, P: Allocator + Send> Send for Pool<'_, T, P> {}

impl<'buf, T> Pool<'buf, T> {
    /// A pool over a borrowed buffer, which holds a value in each [`SLOT_BYTES`](Self::SLOT_BYTES).
    pub fn new(buffer: &'buf mut [MaybeUninit<u8>]) -> Self {
        Self::over(Arena::new(buffer))
    }

    /// Spills to a parent when all slots are taken. The new slots stay until the pool is dropped.
    pub fn spill_to<P: Allocator>(self, parent: P) -> Pool<'buf, T, P> {
        Pool::over(self.slots.arena.spill_to(parent))
    }
}

#[cfg(feature = "alloc")]
impl<T> Pool<'static, T> {
    /// A pool with so many slots, from the global allocator.
    ///
    /// # Panics
    /// If there is no memory for them.
    #[track_caller]
    pub fn with_capacity(slots: usize) -> Self {
        Self::try_with_capacity(slots).expect("no memory for the pool's buffer")
    }

    /// As [`with_capacity`](Self::with_capacity), but returns an error.
    pub fn try_with_capacity(slots: usize) -> Result<Self, AllocError> {
        Self::arena_for(slots).map(Self::over)
    }

    pub(super) fn arena_for(slots: usize) -> Result<Arena<'static>, AllocError> {
        let padding = Self::SLOT.align().saturating_sub(crate::buffer::ALIGN);
        let bytes = slots.saturating_mul(Self::SLOT_BYTES).saturating_add(padding);
        Arena::try_with_capacity(bytes)
    }
}

impl<'buf, T, P: Allocator> Pool<'buf, T, P> {
    /// The size of a slot: that of a `T`, rounded up to hold a pointer.
    pub const SLOT_BYTES: usize = Self::SLOT.size();
    pub(super) const SLOT: Layout = Layout::new::<SlotLayout<T>>();

    fn over(arena: Arena<'buf, P>) -> Self {
        Self { slots: Slots::new(arena), free: FreeList::new(), of: PhantomData }
    }

    /// Moves a value into a slot, until the result is dropped.
    ///
    /// # Panics
    /// If the pool refuses.
    #[inline]
    #[track_caller]
    pub fn alloc(&self, value: T) -> Pooled<'_, T, P> {
        or_panic(self.try_alloc(value), || self.usage())
    }

    /// As [`alloc`](Self::alloc), but returns an error.
    #[inline]
    pub fn try_alloc(&self, value: T) -> Result<Pooled<'_, T, P>, AllocError> {
        let slot = self.allocate(Layout::new::<T>())?.cast();
        // SAFETY: the slot is new, and suits a `T`.
        unsafe { slot.write(value) };
        Ok(Pooled { slot, pool: self, owns: PhantomData })
    }

    /// Counts its bytes and spills.
    pub fn usage(&self) -> Usage {
        self.slots.usage()
    }

    #[inline]
    fn fits(layout: Layout) -> bool {
        layout.size() <= Self::SLOT.size() && layout.align() <= Self::SLOT.align()
    }

    #[inline]
    fn resize(&self, block: NonNull<u8>, _: Layout, new: Layout) -> Option<NonNull<u8>> {
        Self::fits(new).then(|| with_whole_slot(block))
    }
}

/// Only its layout is used.
#[repr(C)]
union SlotLayout<T> {
    _value: ManuallyDrop<T>,
    _link: ManuallyDrop<FreeList>,
}

// SAFETY: a slot lives until the pool is dropped, and is in the list only while it is free.
unsafe impl<T, P: Allocator> Allocator for &Pool<'_, T, P> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Pool::<T, P>::fits(layout).then_some(()).ok_or(AllocError)?;
        raw::sized(self.slots.take(&self.free, Pool::<T, P>::SLOT), layout)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, _: Layout) {
        // SAFETY: every block of this pool is a slot from `take`, with this list and layout.
        unsafe { self.slots.put(&self.free, Pool::<T, P>::SLOT, with_whole_slot(block)) }
    }

    raw::resize_methods!();
}

debug_as_usage!(Pool, impl<T, P: Allocator> for Pool<'_, T, P>);

/// Owns a value in a [`Pool`], and frees its slot when dropped.
pub struct Pooled<'pool, T, P: Allocator = Refuse> {
    slot: NonNull<T>,
    pool: &'pool Pool<'pool, T, P>,
    owns: PhantomData<T>,
}

impl<T, P: Allocator> Deref for Pooled<'_, T, P> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the slot holds a value, which this owns.
        unsafe { self.slot.as_ref() }
    }
}

impl<T, P: Allocator> DerefMut for Pooled<'_, T, P> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the slot holds a value, which this owns.
        unsafe { self.slot.as_mut() }
    }
}

impl<T, P: Allocator> Drop for Pooled<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value is moved out of its slot, so the slot comes back even if dropping the
        // value panics.
        let _value = unsafe {
            let value = self.slot.read();
            self.pool.slots.put(&self.pool.free, Pool::<T, P>::SLOT, self.slot.cast());
            value
        };
    }
}

impl<T: fmt::Debug, P: Allocator> fmt::Debug for Pooled<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
