//! The memory of a back end that cannot grow.

use std::ops::Range;
use std::ptr::{self, NonNull};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::Error;
use crate::setup::error;

/// Untouched memory, aligned to 2 MiB.
pub(crate) struct FixedHeap {
    mapping: NonNull<[u8]>,
    pub(crate) memory: NonNull<[u8]>,
}

// SAFETY: it only names a range, and never reads or writes it.
unsafe impl Sync for FixedHeap {}

impl FixedHeap {
    const ALIGN: usize = 2 << 20;

    pub(crate) fn new(length: usize) -> Result<Self, Error> {
        Self::map(length).map_err(|reason| {
            error!("cannot map a heap of {length} bytes: {reason}; choose a smaller heap=SIZE")
        })
    }

    fn map(length: usize) -> rustix::io::Result<Self> {
        let padded = length.saturating_add(Self::ALIGN);
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing, and is never
        // null. The padding leaves room to align, so the heap lies in the mapping.
        unsafe {
            let start = mm::mmap_anonymous(ptr::null_mut(), padded, ProtFlags::empty(), flags)?;
            let start = NonNull::new_unchecked(start.cast::<u8>());
            let aligned = start.add(start.align_offset(Self::ALIGN));
            let mapping = NonNull::slice_from_raw_parts(start, padded);
            let heap = Self { mapping, memory: NonNull::slice_from_raw_parts(aligned, length) };
            let access = MprotectFlags::READ | MprotectFlags::WRITE;
            mm::mprotect(aligned.as_ptr().cast(), length, access).map(|()| heap)
        }
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        let start = self.memory.addr().get();
        start..start + self.memory.len()
    }
}

impl Drop for FixedHeap {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and its blocks die with their back end.
        let _ = unsafe { mm::munmap(self.mapping.as_ptr().cast(), self.mapping.len()) };
    }
}
