//! Virtual memory on Windows.

use core::ptr::{self, NonNull};
use core::time::Duration;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_NOACCESS, PAGE_READWRITE,
    VirtualAlloc, VirtualFree, VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, GetTickCount64, SYSTEM_INFO};

use super::SystemMemory;
use crate::heap::memory::VirtualMemory;
use crate::lock::keeping_errno;

// SAFETY: committed pages are private and start as zeros. Reset pages stay usable.
unsafe impl VirtualMemory for SystemMemory {
    fn page_size(&self) -> usize {
        let mut system = SYSTEM_INFO::default();
        // SAFETY: it only fills in the struct.
        unsafe { GetSystemInfo(&raw mut system) };
        system.dwPageSize as usize
    }

    fn reserve(&self, length: usize) -> Option<NonNull<u8>> {
        // SAFETY: a new reservation at an address of the system's choice disturbs nothing.
        let reserve = || unsafe { VirtualAlloc(ptr::null(), length, MEM_RESERVE, PAGE_NOACCESS) };
        NonNull::new(keeping_errno(reserve).cast())
    }

    unsafe fn release(&self, range: NonNull<[u8]>) {
        // SAFETY: the range is a whole reservation, and is never used again.
        unsafe { VirtualFree(range.as_ptr().cast(), 0, MEM_RELEASE) };
    }

    unsafe fn commit(&self, range: NonNull<[u8]>) -> bool {
        let start = range.as_ptr().cast();
        // SAFETY: the pages are reserved for the heap.
        keeping_errno(|| unsafe {
            !VirtualAlloc(start, range.len(), MEM_COMMIT, PAGE_READWRITE).is_null()
        })
    }

    unsafe fn decommit(&self, range: NonNull<[u8]>) -> bool {
        // SAFETY: the pages are the heap's and hold nothing of value.
        keeping_errno(|| unsafe {
            VirtualFree(range.as_ptr().cast(), range.len(), MEM_DECOMMIT) != 0
        })
    }

    /// Decommitting would also lower the commit charge, but committing again could then fail.
    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool {
        let start = range.as_ptr().cast();
        // SAFETY: the pages hold nothing of value, so their content may be lost.
        keeping_errno(|| unsafe {
            let is_reset = !VirtualAlloc(start, range.len(), MEM_RESET, PAGE_READWRITE).is_null();
            // Unlocking pages that are not locked takes them out of the working set.
            VirtualUnlock(start, range.len());
            is_reset
        })
    }

    fn discard_zeroes(&self) -> bool {
        false
    }

    fn now(&self) -> Option<Duration> {
        // SAFETY: it only reads the clock.
        Some(Duration::from_millis(unsafe { GetTickCount64() }))
    }
}
