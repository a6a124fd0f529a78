//! The way to the shim or to a capture, if there is one.

use std::sync::atomic::Ordering::Relaxed;

use crate::os::REPORT;

pub(crate) type ReportFn = unsafe extern "C" fn(u32, *const u8, usize, usize);

/// Whether the program runs under `unheap record`, or is writing a [`Capture`](crate::Capture).
#[inline]
pub fn is_recording() -> bool {
    !REPORT.load(Relaxed).is_null()
}

#[inline]
pub(crate) fn reporter() -> Option<ReportFn> {
    // SAFETY: the pointer is null, or a function of this type.
    unsafe { std::mem::transmute::<*mut (), Option<ReportFn>>(REPORT.load(Relaxed)) }
}

/// # Safety
/// The arguments must be what `report_kind` says of this kind.
#[inline]
pub(crate) unsafe fn report(kind: u32, pointer: *const u8, size: usize, align: usize) {
    if let Some(report) = reporter() {
        // SAFETY: a reporter reads only what this kind passes.
        unsafe { report(kind, pointer, size, align) }
    }
}

/// Reports a kind that has no arguments.
#[inline]
pub(crate) fn mark(kind: u32) {
    // SAFETY: the shim takes a null pointer for any kind.
    unsafe { report(kind, std::ptr::null(), 0, 0) }
}

/// Reports a kind that takes a name, and perhaps a value.
#[inline]
pub(crate) fn mark_with_name(kind: u32, name: &str, value: usize) {
    // SAFETY: these are a name's bytes.
    unsafe { report(kind, name.as_ptr(), name.len(), value) }
}
