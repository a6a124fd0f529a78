//! Every call to Linux and to its C library.

mod fixed_heap;
mod library;
pub(crate) mod malloc;

pub(crate) use fixed_heap::FixedHeap;
pub(crate) use library::{Library, path_of, provider_of};

use std::ffi::{CStr, c_char};

/// # Safety
/// `string` must be null or a C string.
pub(crate) unsafe fn copy_c_string(string: *const c_char) -> Option<String> {
    // SAFETY: it is not null, so it is a C string, and it is copied at once.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}

/// Such as `2.36`.
pub(crate) fn glibc_version() -> String {
    // SAFETY: glibc returns a static C string.
    unsafe { copy_c_string(libc::gnu_get_libc_version()) }.unwrap_or_default()
}
