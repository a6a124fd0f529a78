//! Virtual memory on Linux.

use core::ptr::{self, NonNull};

use super::memory::VirtualMemory;

pub(super) struct Linux;

// SAFETY: these are private anonymous mappings, whose new or dropped pages read as zeros.
unsafe impl VirtualMemory for Linux {
    fn page_size(&self) -> usize {
        // SAFETY: it only reads a setting.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn reserve(&self, length: usize) -> Option<NonNull<u8>> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        // Some systems give huge pages unasked, and the heap knows better where they pay.
        // SAFETY: this advice changes no content.
        unsafe { advise(NonNull::slice_from_raw_parts(start, length), libc::MADV_NOHUGEPAGE) };
        Some(start)
    }

    unsafe fn release(&self, range: NonNull<[u8]>) {
        // SAFETY: the range is a whole mapping from `reserve`, and is never used again.
        unsafe { libc::munmap(range.as_ptr().cast(), range.len()) };
    }

    unsafe fn commit(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: adding access to reserved pages changes no content.
        unsafe { protect(range, libc::PROT_READ | libc::PROT_WRITE) }
    }

    unsafe fn decommit(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: the pages are the heap's and hold nothing of value, so nothing reads them again.
        unsafe { self.discard(range) && protect(range, libc::PROT_NONE) }
    }

    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: the pages hold nothing of value, so they may become zeros.
        unsafe { advise(range, libc::MADV_DONTNEED) }
    }

    /// `mprotect` waits for other threads' page faults, so it should be seldom.
    fn commit_ahead(&self) -> usize {
        14 << 20
    }

    fn advise_huge_pages(&self, range: NonNull<[u8]>) {
        // SAFETY: this advice changes no content.
        unsafe { advise(range, libc::MADV_HUGEPAGE) };
    }

    fn resident_bytes(&self, range: NonNull<[u8]>) -> usize {
        let mut pages = [0u8; 512];
        let length = range.len().min(pages.len() * self.page_size());
        // SAFETY: the array has a byte for each page. After a failure they are still zeros.
        unsafe { libc::mincore(range.as_ptr().cast(), length, pages.as_mut_ptr()) };
        pages.iter().filter(|&&page| page & 1 == 1).count() * self.page_size()
    }
}

/// # Safety
/// If the advice drops pages, the range must hold nothing of value.
unsafe fn advise(range: NonNull<[u8]>, advice: i32) -> bool {
    // SAFETY: no content that is still needed is lost.
    unsafe { libc::madvise(range.as_ptr().cast(), range.len(), advice) == 0 }
}

/// # Safety
/// Nothing may use the range in a way that `access` forbids.
unsafe fn protect(range: NonNull<[u8]>, access: i32) -> bool {
    // SAFETY: no access that is still needed is taken away.
    unsafe { libc::mprotect(range.as_ptr().cast(), range.len(), access) == 0 }
}
