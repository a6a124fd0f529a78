//! Address space from the operating system.

use std::ptr::{self, NonNull};

/// A range of addresses whose start is made usable as it is needed. New memory reads as zeros.
pub(crate) struct Reservation {
    start: NonNull<u8>,
    reserved: usize,
    committed: usize,
}

impl Reservation {
    /// A multiple of every page size.
    pub(crate) const STEP: usize = 64 << 10;

    pub(crate) fn new(reserved: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), reserved, libc::PROT_NONE, flags, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self { start, reserved, committed: 0 })
    }

    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved
    }

    pub(crate) fn committed(&self) -> usize {
        self.committed
    }

    /// Makes at least the first `length` bytes usable.
    pub(crate) fn commit(&mut self, length: usize) -> Option<()> {
        let length = length.checked_next_multiple_of(Self::STEP).filter(|&n| n <= self.reserved)?;
        if length > self.committed {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the range lies in this reservation, past all that is in use.
            let status = unsafe {
                let first = self.start.add(self.committed).as_ptr();
                libc::mprotect(first.cast(), length - self.committed, access)
            };
            self.committed = (status == 0).then_some(length)?;
        }
        Some(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and its blocks die with their heap.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.reserved) };
    }
}
