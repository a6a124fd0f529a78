//! The C library's functions that the shim needs, and system calls made without it.

use core::arch::asm;
use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

pub(crate) const AF_UNIX: u8 = 1;
pub(crate) const MADV_DONTFORK: usize = 10;
pub(crate) const MADV_DONTNEED: usize = 4;
pub(crate) const MADV_WIPEONFORK: usize = 18;
pub(crate) const MAP_ANONYMOUS: usize = 0x20;
pub(crate) const MAP_FAILED: usize = usize::MAX;
pub(crate) const MAP_FIXED_NOREPLACE: usize = 0x10_0000;
pub(crate) const MAP_GROWSDOWN: usize = 0x100;
pub(crate) const MAP_PRIVATE: usize = 2;
pub(crate) const MAP_SHARED: usize = 1;
pub(crate) const MAP_STACK: usize = 0x2_0000;
pub(crate) const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
pub(crate) const MSG_DONTWAIT: usize = 0x40;
pub(crate) const O_CLOEXEC: usize = 0o2000000;
pub(crate) const PR_SET_NAME: i32 = 15;
pub(crate) const PROT_EXEC: usize = 4;
pub(crate) const PROT_READ_EXEC: usize = 5;
pub(crate) const PROT_READ_WRITE: usize = 3;
pub(crate) const SOCK_DGRAM: usize = 2;
pub(crate) const SOCK_STREAM: usize = 1;
pub(crate) const RTLD_NEXT: *mut c_void = core::ptr::without_provenance_mut(usize::MAX);

type Handler = Option<extern "C" fn()>;

#[link(name = "c")]
unsafe extern "C" {
    pub(crate) safe fn abort() -> !;
    pub(crate) safe fn __errno_location() -> *mut c_int;
    pub(crate) safe fn dlerror() -> *const c_char;
    safe fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    pub(crate) static environ: *const *const c_char;
    pub(crate) fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char)
    -> usize;
    pub(crate) safe fn pthread_atfork(
        before: Handler,
        in_parent: Handler,
        in_child: Handler,
    ) -> c_int;
    pub(crate) fn pthread_key_delete(key: u32) -> c_int;
    pub(crate) fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(usize)) -> c_int;
    pub(crate) fn pthread_setspecific(key: u32, value: usize) -> c_int;
}

pub(crate) mod call {
    pub(crate) const OPEN: usize = 2;
    pub(crate) const CLOSE: usize = 3;
    pub(crate) const MMAP: usize = 9;
    pub(crate) const MPROTECT: usize = 10;
    pub(crate) const MUNMAP: usize = 11;
    pub(crate) const IOCTL: usize = 16;
    pub(crate) const ACCESS: usize = 21;
    pub(crate) const MINCORE: usize = 27;
    pub(crate) const MADVISE: usize = 28;
    pub(crate) const SOCKET: usize = 41;
    pub(crate) const CONNECT: usize = 42;
    pub(crate) const SENDMSG: usize = 46;
    pub(crate) const RECVMSG: usize = 47;
    pub(crate) const GETCWD: usize = 79;
    pub(crate) const FUTEX: usize = 202;
}

/// Makes a system call, again if a signal interrupts it, and returns `None` if it fails.
///
/// # Safety
/// The arguments must be valid for the call.
pub(crate) unsafe fn syscall<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    const MINUS_EINTR: isize = -4;
    let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    loop {
        let result: isize;
        // SAFETY: the arguments suit the call, which changes only the registers named here.
        unsafe {
            asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
                in("r10") d, in("r8") e, in("r9") f, out("rcx") _, out("r11") _, options(nostack));
        }
        if result != MINUS_EINTR {
            return usize::try_from(result).ok();
        }
    }
}

/// Sleeps for a millisecond, unless a word is not 1 or is woken. Returns whether it slept in full.
/// A futex is the one way to wait that every sandbox allows.
pub(crate) fn wait_a_millisecond(word: &AtomicU32) -> bool {
    const FUTEX_WAIT: usize = 0;
    let time = [0_i64, 1_000_000];
    let arguments = [word.as_ptr().addr(), FUTEX_WAIT, 1, (&raw const time).expose_provenance()];
    // SAFETY: the word is live, and the array is a `timespec`.
    unsafe { syscall(call::FUTEX, arguments) }.is_none() && word.load(Relaxed) == 1
}

pub(crate) fn now_ns() -> u64 {
    const CLOCK_MONOTONIC: c_int = 1;
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

pub(crate) fn wake(word: &AtomicU32) {
    const FUTEX_WAKE: usize = 1;
    // SAFETY: the word is live.
    unsafe { syscall(call::FUTEX, [word.as_ptr().addr(), FUTEX_WAKE, i32::MAX as usize]) };
}

/// The `sockaddr_un` of a socket in the shim's folder.
pub(crate) fn socket_beside_shim(name: &str) -> Option<[u8; 110]> {
    let shim = crate::module::shim_path().to_bytes();
    let folder = &shim[..=shim.iter().rposition(|&byte| byte == b'/')?];
    let mut address = [0; 110];
    address[0] = AF_UNIX;
    let path = address[2..109].get_mut(..folder.len() + name.len())?;
    path.iter_mut().zip(folder.iter().chain(name.as_bytes())).for_each(|(to, &byte)| *to = byte);
    Some(address)
}
