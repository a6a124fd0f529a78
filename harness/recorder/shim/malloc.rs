//! The `malloc` family. Each function has the contract of the C library's.

use core::ffi::c_int;

use crate::log::{EventLog, RawBlock};
use crate::protocol::{PAGE, flag, kind};
use crate::thread::{CallOrigin, ShimThread};
use crate::touch::{self, LEAST_TRACKED};
use crate::{allocator, os, real};

#[inline(always)]
fn allocate(size: usize, align: usize, flags: u8, call: impl FnOnce() -> usize) -> usize {
    let thread = ShimThread::current();
    if thread.call_origin() != CallOrigin::Game {
        let address = thread.unrecorded(call);
        allocator::nested_alloc(thread, address, size);
        return address;
    }
    let log = EventLog::open();
    thread.unrecorded(|| {
        let address = call();
        if let Some(log) = log.filter(|_| address != 0) {
            record_block(log, kind::ALLOC, RawBlock { address, size, align, flags }, 0);
        }
        address
    })
}

#[inline(always)]
fn record_block(log: EventLog, kind: u8, block: RawBlock, kept: usize) {
    let is_large = block.size >= LEAST_TRACKED && block.address != 0;
    // SAFETY: the block is live.
    let fresh = is_large.then(|| kept..unsafe { tracked_size(log, block.address) });
    log.record_block(kind, block, fresh);
}

/// # Safety
/// `address` must be a live block's.
#[inline(always)]
unsafe fn tracked_size(log: EventLog, address: usize) -> usize {
    // SAFETY: the block is live, and came from the real `malloc`.
    if log.tracks_pages() { unsafe { real::usable_size(address) } } else { 0 }
}

/// Defines functions that differ only in their arguments, and in the alignment that those mean.
macro_rules! aligned {
    ($($name:ident $next:ident ($($argument:ident),*) => ($size:expr, $align:expr);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: usize),*) -> usize {
            // SAFETY: the real function has this one's type.
            let call = || unsafe { real::$next.get::<extern "C" fn($($argument: usize),*) -> usize>()($($argument),*) };
            allocate($size, $align, 0, call)
        }
    )*};
}

aligned! {
    aligned_alloc ALIGNED_ALLOC (align, size) => (size, align);
    memalign MEMALIGN (align, size) => (size, align);
    valloc VALLOC (size) => (size, PAGE);
    pvalloc PVALLOC (size) => (size.wrapping_add(PAGE - 1) & !(PAGE - 1), PAGE);
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> usize {
    allocate(size, 0, 0, || real::malloc(size))
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> usize {
    allocate(count.wrapping_mul(size), 0, flag::ZEROED, || real::calloc(count, size))
}

#[unsafe(no_mangle)]
extern "C" fn posix_memalign(result: &mut usize, align: usize, size: usize) -> c_int {
    let mut status = 0;
    allocate(size, align, 0, || {
        // SAFETY: the real function has this one's type.
        status = unsafe {
            real::POSIX_MEMALIGN.get::<extern "C" fn(&mut usize, usize, usize) -> c_int>()(
                result, align, size,
            )
        };
        if status == 0 { *result } else { 0 }
    });
    status
}

/// # Safety
/// The block must be null, or live and from this family.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(old: usize, size: usize) -> usize {
    // SAFETY: the real function has this one's type, and the game keeps its contract.
    let call =
        || unsafe { real::REALLOC.get::<unsafe extern "C" fn(usize, usize) -> usize>()(old, size) };
    let thread = ShimThread::current();
    if old == 0 || thread.call_origin() != CallOrigin::Game {
        return allocate(size, 0, 0, call);
    }
    let log = EventLog::open();
    thread.unrecorded(|| {
        let Some(log) = log else { return call() };
        // SAFETY: the game passes a live block.
        let kept = unsafe { tracked_size(log, old) };
        log.record(kind::REALLOC_BEGIN, [old as u64, touch::measure(log, old, kept)]);
        let address = call();
        record_block(log, kind::REALLOC_END, RawBlock { address, size, align: 0, flags: 0 }, kept);
        address
    })
}

/// # Safety
/// The block must be null, or live and from this family.
#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(old: usize, count: usize, size: usize) -> usize {
    const ENOMEM: c_int = 12;
    // SAFETY: the game keeps `realloc`'s contract, and `errno` is this thread's.
    unsafe {
        count.checked_mul(size).map(|size| realloc(old, size)).unwrap_or_else(|| {
            os::__errno_location().write(ENOMEM);
            0
        })
    }
}

/// # Safety
/// The block must be null, or live and from this family.
#[unsafe(no_mangle)]
unsafe extern "C" fn free(address: usize) {
    if address == 0 || real::is_early_block(address) {
        return;
    }
    let thread = ShimThread::current();
    let log = if thread.call_origin() == CallOrigin::Game {
        EventLog::open()
    } else {
        allocator::nested_free(thread, address);
        None
    };
    // SAFETY: the game passes a live block.
    thread.unrecorded(|| unsafe {
        if let Some(log) = log {
            let touched = touch::measure(log, address, tracked_size(log, address));
            log.record_free(kind::FREE, 0, address, touched);
        }
        real::free(address);
    });
}
