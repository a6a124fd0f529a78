//! The calls of `unheap_malloc.h`, and glibc's `malloc_trim`.

use core::ffi::c_int;

use super::HEAP;

/// `unheap_malloc_counts`.
#[repr(C)]
struct Stats {
    used: usize,
    peak: usize,
    retained: usize,
    shared_locks: u64,
    shard_locks: u64,
    shared_writes: u64,
}

#[unsafe(no_mangle)]
extern "C" fn unheap_malloc_end_frame() {
    HEAP.end_frame();
}

#[unsafe(no_mangle)]
extern "C" fn unheap_malloc_stats() -> Stats {
    let (sharing, usage) = (HEAP.sharing(), HEAP.usage());
    Stats {
        used: usage.used,
        peak: usage.peak,
        retained: usage.retained,
        shared_locks: sharing.shared_locks,
        shard_locks: sharing.shard_locks,
        shared_writes: sharing.shared_writes,
    }
}

/// Returns whether any pages went back.
#[unsafe(no_mangle)]
extern "C" fn malloc_trim(_kept: usize) -> c_int {
    let before = HEAP.usage().retained;
    HEAP.purge();
    (HEAP.usage().retained < before).into()
}
