//! Ranges of addresses that are committed from the start, as they are needed.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU32};

use super::memory::VirtualMemory;

pub(super) struct Area {
    start: NonNull<u8>,
    length: usize,
    committed: usize,
    step: usize,
    /// Or `None` in a fixed region, which is usable already but is not zeroed.
    memory: Option<&'static dyn VirtualMemory>,
}

impl Area {
    pub(super) const NONE: Self = Self {
        start: NonNull::<u64>::dangling().cast(),
        length: 0,
        committed: 0,
        step: 1,
        memory: None,
    };

    /// # Safety
    /// The range must be the area's alone. With `memory` it must be reserved from that, and it and
    /// `step` must be whole pages.
    pub(super) unsafe fn new(
        range: NonNull<[u8]>,
        step: usize,
        memory: Option<&'static dyn VirtualMemory>,
    ) -> Self {
        Self { start: range.cast(), length: range.len(), committed: 0, step, memory }
    }

    #[inline]
    pub(super) fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline]
    pub(super) fn length(&self) -> usize {
        self.length
    }

    #[inline]
    pub(super) fn committed(&self) -> usize {
        self.committed
    }

    #[inline]
    pub(super) fn part(&self, range: Range<usize>) -> NonNull<[u8]> {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range lies in the area.
        NonNull::slice_from_raw_parts(unsafe { self.start.add(range.start) }, range.len())
    }

    /// How many bytes will be committed after growing to `length`, if it can.
    pub(super) fn committed_for(&self, length: usize) -> Option<usize> {
        (length <= self.length).then(|| length.next_multiple_of(self.step).min(self.length))
    }

    /// Commits at least `length` bytes, which must be more than now. Returns the new bytes.
    pub(super) fn grow(&mut self, length: usize) -> Option<NonNull<[u8]>> {
        let committed = self.committed_for(length)?;
        let new = self.part(self.committed..committed);
        // SAFETY: these are whole pages, past all that are committed.
        self.memory.is_none_or(|memory| unsafe { memory.commit(new) }).then(|| {
            self.committed = committed;
            new
        })
    }

    /// Decommits the whole steps past `length`.
    ///
    /// # Safety
    /// They must hold nothing of value.
    pub(super) unsafe fn shrink(&mut self, length: usize) {
        let committed = length.min(self.committed).next_multiple_of(self.step);
        if let Some(memory) = self.memory.filter(|_| committed < self.committed) {
            let spare = self.part(committed..self.committed);
            // SAFETY: these are whole committed pages past `length`, which hold nothing of value.
            if unsafe { memory.decommit(spare) } {
                crate::asan::unpoison(spare.as_ptr().cast(), spare.len());
                self.committed = committed;
            }
        }
    }
}

/// # Safety
/// Zeros must be a valid value, and the alignment at most 8.
pub(super) unsafe trait Zeroable {}
// SAFETY: an integer.
unsafe impl Zeroable for AtomicU8 {}
// SAFETY: an integer.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: an integer.
unsafe impl Zeroable for u64 {}

/// An array that grows in place, with zeros.
pub(super) struct ZeroedTable<T>(Area, PhantomData<T>);

impl<T: Zeroable> ZeroedTable<T> {
    pub(super) const NONE: Self = Self(Area::NONE, PhantomData);

    pub(super) fn new(area: Area) -> Self {
        assert!(area.committed == 0 && area.start.cast::<T>().is_aligned());
        Self(area, PhantomData)
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        self.0.start
    }

    /// Makes it at least `count` long.
    #[inline]
    pub(super) fn reserve(&mut self, count: usize) -> Option<()> {
        if count <= self.0.committed / size_of::<T>() { Some(()) } else { self.grow(count) }
    }

    #[cold]
    fn grow(&mut self, count: usize) -> Option<()> {
        let new = self.0.grow(count.checked_mul(size_of::<T>())?)?;
        if self.0.memory.is_none() {
            // SAFETY: the bytes are the area's, and not yet in use.
            unsafe { new.cast::<u8>().write_bytes(0, new.len()) };
        }
        Some(())
    }

    /// Makes it at least `count` long if it can, and faults those values in by writing zeros.
    pub(super) fn prefault(&mut self, count: usize) {
        if self.reserve(count).is_some() {
            // SAFETY: there are so many, and zeros are valid.
            unsafe { self.0.start.cast::<T>().write_bytes(0, count) };
        }
    }

    /// Decommits what it can past the first `count` values.
    pub(super) fn shrink(&mut self, count: usize) {
        // SAFETY: the table ends with the committed bytes, so nothing will read past them.
        unsafe { self.0.shrink(count * size_of::<T>()) };
    }
}

impl Deref for ZeroedTable<u64> {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        let Area { start, committed, .. } = self.0;
        // SAFETY: the committed bytes are aligned and the table's alone, and began as valid zeros.
        unsafe {
            NonNull::slice_from_raw_parts(start.cast(), committed / size_of::<u64>()).as_ref()
        }
    }
}

impl DerefMut for ZeroedTable<u64> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        let Area { start, committed, .. } = self.0;
        // SAFETY: the committed bytes are aligned, valid values, borrowed only through `self`.
        unsafe {
            NonNull::slice_from_raw_parts(start.cast(), committed / size_of::<u64>()).as_mut()
        }
    }
}
