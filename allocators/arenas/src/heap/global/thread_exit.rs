//! Calls a function as a thread ends. A `thread_local!` with a destructor will not do inside an
//! allocator: registering one allocates, and on some systems that aborts the program.

use core::ffi::c_void;

/// Returns whether it could. Every caller must pass the same function.
#[cfg(unix)]
pub(super) fn call_at_exit(hook: fn()) -> bool {
    use core::sync::atomic::{AtomicUsize, Ordering};

    const UNMADE: usize = usize::MAX;
    const DELETED: usize = usize::MAX - 1;
    static KEY: AtomicUsize = AtomicUsize::new(UNMADE);

    /// # Safety
    /// `hook` must be a `fn()`.
    unsafe extern "C" fn at_exit(hook: *mut c_void) {
        // SAFETY: the key holds nothing else.
        unsafe { core::mem::transmute::<*mut c_void, fn()>(hook)() };
    }

    // A library that is unloaded must not leave its destructor behind. macOS unloads no library
    // that has thread-local variables.
    #[cfg(not(any(target_vendor = "apple", miri)))]
    #[used]
    // SAFETY: the loader calls each entry of this section, with no arguments.
    #[unsafe(link_section = ".fini_array")]
    static AT_UNLOAD: extern "C" fn() = {
        extern "C" fn delete_key() {
            if let key @ ..DELETED = KEY.swap(DELETED, Ordering::AcqRel) {
                // SAFETY: the key was made below, and is not handed out again.
                unsafe { libc::pthread_key_delete(key as libc::pthread_key_t) };
            }
        }
        delete_key
    };

    let mut new = 0;
    // SAFETY: the destructor suits the only value that is ever stored. A key that lost the race was
    // never used.
    unsafe {
        if KEY.load(Ordering::Acquire) == UNMADE
            && libc::pthread_key_create(&raw mut new, Some(at_exit)) == 0
            && KEY
                .compare_exchange(UNMADE, new as usize, Ordering::AcqRel, Ordering::Acquire)
                .is_err()
        {
            libc::pthread_key_delete(new);
        }
        let key = KEY.load(Ordering::Acquire);
        key < DELETED
            && libc::pthread_setspecific(key as libc::pthread_key_t, hook as *const c_void) == 0
    }
}

/// Returns whether it could. Every caller must pass the same function.
///
/// Fiber-local storage has destructors too, but they run when a job system deletes a fiber.
#[cfg(windows)]
pub(super) fn call_at_exit(hook: fn()) -> bool {
    use spin::Once;
    use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;

    static HOOK: Once<fn()> = Once::new();

    // It sorts before std's own callback, which frees a thread's variables on `windows-gnu`.
    #[used]
    // SAFETY: the loader calls each entry of these sections with such arguments.
    #[unsafe(link_section = ".CRT$XLAZ")]
    static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = {
        extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
            if let Some(hook) = HOOK.get().filter(|_| reason == DLL_THREAD_DETACH) {
                hook();
            }
        }
        on_event
    };

    HOOK.call_once(|| hook);
    // SAFETY: it is a static. The read keeps the linker from dropping it.
    unsafe { (&raw const CALLBACK).read_volatile() };
    true
}
