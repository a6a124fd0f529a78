//! Virtual memory on Linux and macOS.

use core::ptr::{self, NonNull};
use core::time::Duration;

use super::SystemMemory;
use crate::heap::memory::VirtualMemory;
use crate::lock::keeping_errno;

const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_ANON;
const USABLE: i32 = libc::PROT_READ | libc::PROT_WRITE;

// SAFETY: these are private anonymous mappings, whose new or dropped pages read as zeros.
unsafe impl VirtualMemory for SystemMemory {
    fn page_size(&self) -> usize {
        // SAFETY: it only reads a setting.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn reserve(&self, length: usize) -> Option<NonNull<u8>> {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it only fills in the struct.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
        // Threads' stacks and libraries need addresses too.
        (length as libc::rlim_t <= limit.rlim_cur / 4 * 3).then_some(())?;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let map =
            || unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, PRIVATE, -1, 0) };
        let start = keeping_errno(map);
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        // Some systems give huge pages unasked, and the heap knows better where they pay.
        #[cfg(target_os = "linux")]
        // SAFETY: this advice changes no content.
        unsafe {
            advise(NonNull::slice_from_raw_parts(start, length), libc::MADV_NOHUGEPAGE);
        }
        Some(start)
    }

    unsafe fn release(&self, range: NonNull<[u8]>) {
        // SAFETY: the range is a whole mapping from `reserve`, and is never used again.
        unsafe { libc::munmap(range.as_ptr().cast(), range.len()) };
    }

    unsafe fn commit(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: adding access to reserved pages changes no content.
        unsafe { protect(range, USABLE) }
    }

    unsafe fn decommit(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: the pages are the heap's and hold nothing of value, so nothing reads them again.
        unsafe { self.discard(range) && protect(range, libc::PROT_NONE) }
    }

    #[cfg(target_os = "linux")]
    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: the pages hold nothing of value, so they may become zeros.
        unsafe { advise(range, libc::MADV_DONTNEED) }
    }

    /// No advice makes pages read as zeros here, but a new mapping in their place does.
    #[cfg(not(target_os = "linux"))]
    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool {
        let (start, flags) = (range.as_ptr().cast(), PRIVATE | libc::MAP_FIXED);
        // SAFETY: the pages are the heap's and hold nothing of value, so they may be replaced.
        keeping_errno(|| unsafe { libc::mmap(start, range.len(), USABLE, flags, -1, 0) }) == start
    }

    fn now(&self) -> Option<Duration> {
        #[cfg(target_os = "linux")]
        const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_COARSE;
        #[cfg(not(target_os = "linux"))]
        const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW_APPROX;
        let mut time = core::mem::MaybeUninit::uninit();
        // SAFETY: a call that succeeds has filled in the time.
        let time = unsafe {
            (libc::clock_gettime(CLOCK, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
        };
        Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// `mprotect` waits for other threads' page faults, so it should be seldom.
    fn commit_ahead(&self) -> usize {
        14 << 20
    }

    #[cfg(target_os = "linux")]
    fn advise_huge_pages(&self, range: NonNull<[u8]>) {
        // SAFETY: this advice changes no content.
        unsafe { advise(range, libc::MADV_HUGEPAGE) };
    }

    #[cfg(target_os = "linux")]
    fn resident_bytes(&self, range: NonNull<[u8]>) -> usize {
        let mut pages = [0u8; 512];
        let length = range.len().min(pages.len() * self.page_size());
        // SAFETY: the array has a byte for each page. After a failure they are still zeros.
        keeping_errno(|| unsafe {
            libc::mincore(range.as_ptr().cast(), length, pages.as_mut_ptr())
        });
        pages.iter().filter(|&&page| page & 1 == 1).count() * self.page_size()
    }
}

/// # Safety
/// If the advice drops pages, the range must hold nothing of value.
#[cfg(target_os = "linux")]
unsafe fn advise(range: NonNull<[u8]>, advice: i32) -> bool {
    // SAFETY: no content that is still needed is lost.
    keeping_errno(|| unsafe { libc::madvise(range.as_ptr().cast(), range.len(), advice) == 0 })
}

/// # Safety
/// Nothing may use the range in a way that `access` forbids.
unsafe fn protect(range: NonNull<[u8]>, access: i32) -> bool {
    // SAFETY: no access that is still needed is taken away.
    keeping_errno(|| unsafe { libc::mprotect(range.as_ptr().cast(), range.len(), access) == 0 })
}
