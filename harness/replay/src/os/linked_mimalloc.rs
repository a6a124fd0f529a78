//! Keeps the mimalloc that is linked into this program out of the other back ends' workers.
//!
//! Its constructor runs in each. It asks for huge pages for a table, and gets one in about 1 start
//! of 700, which would move a footprint by 2 MiB. It may also switch huge pages off for the whole
//! process, by a variable that was meant for a preloaded mimalloc.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

static MUST_RESTORE: AtomicBool = AtomicBool::new(false);

// mimalloc's constructor has the priority 101.
#[used]
// SAFETY: glibc calls each entry of this section with `main`'s arguments.
#[unsafe(link_section = ".init_array.00100")]
static BEFORE: unsafe extern "C" fn(c_int, *const *const c_char) = deny_huge_pages;

#[used]
// SAFETY: glibc calls each entry of this section before `main`.
#[unsafe(link_section = ".init_array.00102")]
static AFTER: extern "C" fn() = restore_huge_pages;

/// # Safety
/// The arguments must be those of `main`.
unsafe extern "C" fn deny_huge_pages(count: c_int, arguments: *const *const c_char) {
    // SAFETY: there are `count` arguments, and each is a C string. A worker's last is its back end.
    let is_mimallocs = count == 3
        && unsafe { CStr::from_ptr(*arguments.add(2)) }.to_bytes().starts_with(b"mimalloc");
    if !is_mimallocs && transparent_huge_pages_are_disabled() == Ok(false) {
        MUST_RESTORE.store(disable_transparent_huge_pages(true).is_ok(), Relaxed);
    }
}

extern "C" fn restore_huge_pages() {
    if MUST_RESTORE.load(Relaxed) {
        let _ = disable_transparent_huge_pages(false);
    }
}
