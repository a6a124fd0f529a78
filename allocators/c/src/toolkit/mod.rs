//! The functions behind `unheap_arenas.h`.
//!
//! Each is unsafe in the same way. C must pass pointers that are valid for their types, tools that
//! it has made and has neither moved nor destroyed, and blocks with the size and alignment that it
//! asked for. The headers say so to their readers.
//!
//! A name that ends in `_` is called only by the header's inline functions. Those set `errno`, which
//! each platform keeps in a place of its own.

mod arena;
mod blocks;
mod budget;
#[cfg(feature = "std")]
mod guard;
mod header;
mod heap;
mod parent;
mod pool;
mod ring;
#[cfg(feature = "std")]
mod scratch;
mod system;

use core::mem::MaybeUninit;

/// `unheap_usage`.
#[repr(C)]
struct Usage {
    capacity: usize,
    used: usize,
    needed: usize,
    spills: u64,
    refusals: u64,
}

impl From<unheap_arenas::Usage> for Usage {
    fn from(usage: unheap_arenas::Usage) -> Self {
        let unheap_arenas::Usage { capacity, used, needed, spills, refusals, .. } = usage;
        Self { capacity, used, needed, spills, refusals }
    }
}

/// C's buffer. It is empty if the pointer is null, or if no object could be so long.
///
/// # Safety
/// Otherwise the bytes must be writable, and left alone for as long as the result is used.
unsafe fn borrow_buffer(start: *mut u8, length: usize) -> &'static mut [MaybeUninit<u8>] {
    if start.is_null() || isize::try_from(length).is_err() {
        return &mut [];
    }
    // SAFETY: the caller lends these bytes, and they need no content.
    unsafe { core::slice::from_raw_parts_mut(start.cast(), length) }
}

/// Without `std`, a library must bring its own. Only a fault in this one could panic.
#[cfg(not(any(feature = "std", test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
