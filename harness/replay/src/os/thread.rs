//! Bare threads. The standard library's allocate as they start and end, from the heap under test.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

/// Starts a thread on the given stack, and returns its handle.
///
/// # Safety
/// `work` and the stack must last until the thread is joined, and nothing else may use the stack.
pub(crate) unsafe fn spawn<F: Fn() + Sync>(work: &F, stack: NonNull<[u8]>) -> io::Result<usize> {
    extern "C" fn enter<F: Fn()>(work: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed a reference that outlives this thread.
        unsafe { (*work.cast::<F>())() };
        ptr::null_mut()
    }
    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    let mut handle = 0;
    // SAFETY: the attributes are initialised before use, and the rest is the caller's promise.
    let status = unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstack(attributes, stack.as_ptr().cast(), stack.len());
        let work = ptr::from_ref(work).cast_mut().cast();
        let status = libc::pthread_create(&raw mut handle, attributes, enter::<F>, work);
        libc::pthread_attr_destroy(attributes);
        status
    };
    if status == 0 { Ok(handle as usize) } else { Err(io::Error::from_raw_os_error(status)) }
}

/// Waits until a thread has ended, its allocator's clean-up included.
///
/// # Safety
/// `handle` must come from [`spawn`], and not have been joined.
pub(crate) unsafe fn join(handle: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_join(handle as libc::pthread_t, ptr::null_mut()) };
}

/// The core that this thread is on.
pub(crate) fn core() -> u32 {
    // SAFETY: it only reads.
    unsafe { libc::sched_getcpu() as u32 }
}

/// Moves this thread to the first core that it may use and that suits, as far as the system lets it.
/// It is not pinned there, since allocators size themselves by the cores that a thread may use.
pub(crate) fn move_to(suits: impl Fn(u32) -> bool) {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: zeros are an empty set, each index is within one, and the calls are given their sizes.
    unsafe {
        let (mut allowed, mut one): (libc::cpu_set_t, libc::cpu_set_t) = std::mem::zeroed();
        libc::sched_getaffinity(0, size, &raw mut allowed);
        if let Some(core) =
            (0..8 * size).find(|&it| libc::CPU_ISSET(it, &allowed) && suits(it as u32))
        {
            libc::CPU_SET(core, &mut one);
            libc::sched_setaffinity(0, size, &raw const one);
            libc::sched_setaffinity(0, size, &raw const allowed);
        }
    }
}
