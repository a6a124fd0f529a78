//! The harness's own memory in a worker. All of it is mapped *shared*, which the kernel counts
//! neither as anonymous memory nor against the data limit. So none of it is in a footprint.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{self, NonNull};

use rustix::mm::{MprotectFlags, mprotect};

use super::page_bytes;

pub(crate) struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: it only hands out its address.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps a file. Unless it `is_prefaulted`, its pages appear as they are touched.
    pub(crate) fn of_file(
        file: BorrowedFd<'_>,
        length: usize,
        is_prefaulted: bool,
    ) -> io::Result<Self> {
        Self::new(length, if is_prefaulted { libc::MAP_POPULATE } else { 0 }, file.as_raw_fd())
    }

    /// Maps zeros, with every page present.
    pub(crate) fn zeros(length: usize) -> io::Result<Self> {
        Self::new(length.max(1), libc::MAP_ANONYMOUS | libc::MAP_POPULATE, -1)
    }

    /// Maps zeros, whose pages appear as they are touched.
    pub(crate) fn sparse(length: usize) -> io::Result<Self> {
        Self::new(length.max(1), libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)
    }

    /// Maps `count` stacks, each with a guard page at the bottom and its top pages present.
    pub(crate) fn stacks(count: usize, each: usize) -> io::Result<Self> {
        const PRESENT: usize = 64 << 10;
        let stacks = Self::sparse(count * each)?;
        for index in 0..count {
            // SAFETY: both ranges lie in this stack, which nothing uses yet.
            unsafe {
                let bottom = stacks.start.add(index * each);
                mprotect(bottom.as_ptr().cast(), page_bytes(), MprotectFlags::empty())?;
                bottom.add(each - PRESENT).write_bytes(0, PRESENT);
            }
        }
        Ok(stacks)
    }

    fn new(length: usize, flags: i32, file: i32) -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_SHARED);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, file, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        start.map(|start| Self { start, length }).ok_or_else(io::Error::last_os_error)
    }

    pub(crate) fn start<T>(&self) -> NonNull<T> {
        self.start.cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and its users hold it while they use it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
    }
}
