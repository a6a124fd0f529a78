//! Finds the shim before `main`, on Linux. Elsewhere there is none.

use std::sync::atomic::AtomicPtr;

/// The shim's function, which is set before `main`, or a capture's, or null.
///
/// It shares a module with its constructor, so that a linker that takes one from a static library
/// takes both.
pub(crate) static REPORT: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

#[cfg(target_os = "linux")]
#[used]
// SAFETY: the loader calls each entry of this section before `main`.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn find_shim() {
        // SAFETY: the name is a C string.
        let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"unheap_record_report".as_ptr()) };
        // glibc searches from the caller's library. If this store were optimised away, a tail call
        // would make the loader the caller, and that crashes.
        REPORT.store(std::hint::black_box(found).cast(), std::sync::atomic::Ordering::Relaxed);
    }
    find_shim
};
