//! What a growing heap asks of the platform.

use core::ptr::NonNull;
use core::time::Duration;

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Address space, and the pages behind it. Implement it to port [`Heap`](super::Heap) to another
/// system or a console.
///
/// Every range that the heap passes is a whole number of pages, inside one reservation.
///
/// # Safety
/// Each method must do what it says, and must neither unwind nor use the heap that calls it.
pub unsafe trait VirtualMemory: Sync {
    /// The size of a page: a power of two, from 512 bytes to 2 MiB.
    fn page_size(&self) -> usize;

    /// Sets aside addresses that start on a page. After a failure, the heap asks for fewer.
    fn reserve(&self, length: usize) -> Option<NonNull<u8>>;

    /// Ends a reservation.
    ///
    /// # Safety
    /// The range must be a whole reservation, which is never used again.
    unsafe fn release(&self, range: NonNull<[u8]>);

    /// Makes reserved pages readable and writable, and full of zeros. Returns whether it could.
    ///
    /// # Safety
    /// The pages must not be committed.
    unsafe fn commit(&self, range: NonNull<[u8]>) -> bool;

    /// Undoes [`commit`](Self::commit). If it cannot, it leaves them usable and returns `false`.
    ///
    /// # Safety
    /// The pages must be committed, and hold nothing of value.
    unsafe fn decommit(&self, range: NonNull<[u8]>) -> bool;

    /// Gives back the memory behind pages, which stay usable and then read as zeros. Returns
    /// whether it could. See also [`discard_zeroes`](Self::discard_zeroes).
    ///
    /// # Safety
    /// As for [`decommit`](Self::decommit).
    unsafe fn discard(&self, range: NonNull<[u8]>) -> bool;

    /// Return `false` if discarded pages may hold anything. The heap then clears them when needed.
    fn discard_zeroes(&self) -> bool {
        true
    }

    /// The time since any fixed moment, to within 20 ms or so. It must be quick to read. With it,
    /// a heap that is told of no frames gives back the pages that have long been free.
    fn now(&self) -> Option<Duration> {
        None
    }

    /// How many bytes to commit before they are needed, where they cost nothing until written.
    fn commit_ahead(&self) -> usize {
        0
    }

    /// Says that pages, committed or not, will be used densely, and would suit huge pages.
    fn advise_huge_pages(&self, range: NonNull<[u8]>) {
        let _ = range;
    }

    /// How much of up to 2 MiB of committed pages has been written, or 0 if that is unknown. Large
    /// blocks get huge pages only where earlier ones were written.
    fn resident_bytes(&self, range: NonNull<[u8]>) -> usize {
        let _ = range;
        0
    }
}
