//! Bare threads. The standard library's allocate as they start and end, from the heap under test.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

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
    // SAFETY: the attributes are initialised before use, and `work` and the stack outlive the thread.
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
    // SAFETY: the handle is that of a thread which can still be joined.
    unsafe { libc::pthread_join(handle as libc::pthread_t, ptr::null_mut()) };
}

/// The core that this thread is on.
pub(crate) fn core() -> u32 {
    sched_getcpu() as u32
}

/// Moves this thread to the first core that it may use and that suits, as far as the system lets it.
/// It is not pinned there, since allocators size themselves by the cores that a thread may use.
pub(crate) fn move_to(suits: impl Fn(u32) -> bool) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    if let Some(core) = (0..CpuSet::MAX_CPU).find(|&it| allowed.is_set(it) && suits(it as u32)) {
        let mut one = CpuSet::new();
        one.set(core);
        let _ = sched_setaffinity(None, &one).and_then(|()| sched_setaffinity(None, &allowed));
    }
}
