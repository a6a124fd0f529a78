//! The C library's functions that the shim needs, and system calls made without it.

use core::arch::asm;
use core::ffi::{c_char, c_int, c_void};

pub(crate) const RTLD_DEFAULT: *mut c_void = core::ptr::null_mut();
pub(crate) const RTLD_NEXT: *mut c_void = core::ptr::without_provenance_mut(usize::MAX);

#[link(name = "c")]
unsafe extern "C" {
    pub(crate) safe fn abort() -> !;
    pub(crate) safe fn __errno_location() -> *mut c_int;
    pub(crate) safe fn dlerror() -> *const c_char;
    pub(crate) static environ: *const *const c_char;
    pub(crate) fn getenv(name: *const c_char) -> *const c_char;
    pub(crate) fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char)
    -> usize;
    pub(crate) fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    pub(crate) fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(usize)) -> c_int;
    pub(crate) fn pthread_setspecific(key: u32, value: usize) -> c_int;
}

pub(crate) mod call {
    pub(crate) const OPEN: usize = 2;
    pub(crate) const CLOSE: usize = 3;
    pub(crate) const MMAP: usize = 9;
    pub(crate) const MPROTECT: usize = 10;
    pub(crate) const IOCTL: usize = 16;
    pub(crate) const MINCORE: usize = 27;
    pub(crate) const MADVISE: usize = 28;
    pub(crate) const NANOSLEEP: usize = 35;
    pub(crate) const SOCKET: usize = 41;
    pub(crate) const CONNECT: usize = 42;
    pub(crate) const RECVMSG: usize = 47;
}

/// Makes a system call, again if a signal interrupts it, and returns `None` if it fails.
///
/// # Safety
/// The arguments must be valid for the call.
pub(crate) unsafe fn system<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    const INTERRUPTED: isize = -4;
    let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    loop {
        let result: isize;
        // SAFETY: the caller's promise. The kernel changes only the registers named here.
        unsafe {
            asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
                in("r10") d, in("r8") e, in("r9") f, out("rcx") _, out("r11") _, options(nostack));
        }
        if result != INTERRUPTED {
            return usize::try_from(result).ok();
        }
    }
}

pub(crate) fn sleep_a_millisecond() {
    let mut time = [0_i64, 1_000_000];
    let time = (&raw mut time).expose_provenance();
    // SAFETY: the array is a `timespec`, in which the kernel leaves the time still to sleep.
    unsafe { system(call::NANOSLEEP, [time, time]) };
}
