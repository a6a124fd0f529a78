//! A global allocator that reports its calls.

use std::alloc::{GlobalAlloc, Layout};

use crate::report::{report, reporter};
use crate::report_kind::{self as kind, ONE_CALL, TRACK_PAGES};

/// Wraps a global allocator, so that its calls are recorded with their true alignments, whether or
/// not it uses `malloc`. Its own calls to `malloc` are left out.
#[derive(Debug, Default)]
pub struct Recorded<A>(pub A);

#[inline]
fn unrecorded<T>(call: impl FnOnce() -> T) -> T {
    // Both marks must go to one reporter, though a capture may start or stop between them.
    let reporter = reporter();
    // SAFETY: neither kind reads its pointer. A global allocator never unwinds, so they pair up.
    let mark = |kind| reporter.map(|report| unsafe { report(kind, std::ptr::null(), ONE_CALL, 0) });
    mark(kind::IGNORE_BEGIN);
    let result = call();
    mark(kind::IGNORE_END);
    result
}

// SAFETY: every call is passed on. The shim drops pages only of a block that is not yet initialised.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Recorded<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not 0, and the new block is reported with its own layout.
        unsafe {
            let block = unrecorded(|| self.0.alloc(layout));
            report(kind::ALLOC | TRACK_PAGES, block, layout.size(), layout.align());
            block
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not 0, and the new block is reported with its own layout.
        unsafe {
            let block = unrecorded(|| self.0.alloc_zeroed(layout));
            report(kind::ALLOC_ZEROED | TRACK_PAGES, block, layout.size(), layout.align());
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the old block is the inner allocator's, and each is reported while it is live.
        unsafe {
            report(kind::REALLOC_BEGIN | TRACK_PAGES, old, layout.size(), 0);
            let block = unrecorded(|| self.0.realloc(old, layout, size));
            report(kind::REALLOC_END | TRACK_PAGES, block, size, 0);
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is the inner allocator's, and is reported while it is still live.
        unsafe {
            report(kind::FREE | TRACK_PAGES, block, layout.size(), 0);
            unrecorded(|| self.0.dealloc(block, layout));
        }
    }
}
