//! Whichever `malloc` the process has.

use std::ptr::NonNull;

use crate::malloc::malloc_family;

pub(crate) struct Malloc;

malloc_family!(Malloc: libc::malloc, libc::calloc, libc::posix_memalign, libc::realloc, libc::free);

/// # Safety
/// The block must be live, and from the library that provides `malloc_usable_size`.
pub(crate) unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: the library is asked about a live block of its own.
    unsafe { libc::malloc_usable_size(block.as_ptr().cast()) }
}

/// Gives free memory back to the system.
pub(crate) fn trim() {
    // SAFETY: trimming releases only free memory.
    unsafe { libc::malloc_trim(0) };
}
