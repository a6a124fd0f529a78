//! Linux: signals, children, and the ring's memory.

use std::ffi::{CString, c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use crate::pages;
use crate::protocol::Ring;

fn check(status: c_int) -> io::Result<c_int> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// The latest signal, negated if it came from the terminal, which sent it to the game as well.
static SIGNAL: AtomicI32 = AtomicI32::new(0);

pub(super) struct Signal {
    number: c_int,
}

impl Signal {
    pub(super) fn take() -> Option<Self> {
        Some(Self { number: SIGNAL.swap(0, Relaxed) }).filter(|signal| signal.number != 0)
    }

    pub(super) fn pass_to(&self, pid: u32) {
        if self.number > 0 {
            // SAFETY: a plain system call. The pid is a child's that has not been reaped.
            unsafe { libc::kill(pid as libc::pid_t, self.number) };
        }
    }
}

/// Handlers, unlike ignored signals, are not inherited by the game.
pub(super) fn prepare_to_supervise() -> io::Result<()> {
    extern "C" fn note(number: c_int, details: &libc::siginfo_t, _: *mut c_void) {
        // A file that hits its size limit then fails to be written, as on a full disk.
        if number != libc::SIGXFSZ {
            SIGNAL
                .store(if details.si_code == libc::SI_KERNEL { -number } else { number }, Relaxed);
        }
    }
    // SAFETY: zeros are a valid `sigaction`, and the handler only stores a number.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = note as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ] {
            let mut before: libc::sigaction = std::mem::zeroed();
            check(libc::sigaction(signal, &raw const action, &raw mut before))?;
            if signal == libc::SIGHUP && before.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_u64)).map(drop)
    }
}

pub(super) enum Reaped {
    Child { pid: u32, status: u8 },
    NoneYet,
    NoneLeft,
}

pub(super) fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
    let status = match libc::WIFSIGNALED(status) {
        true => 128 + libc::WTERMSIG(status),
        false => libc::WEXITSTATUS(status),
    };
    match pid {
        ..0 => Reaped::NoneLeft,
        0 => Reaped::NoneYet,
        _ => Reaped::Child { pid: pid as u32, status: status as u8 },
    }
}

/// Waits up to a millisecond for something to read, or for a process's descriptor to show its end.
pub(super) fn is_ready_within_a_millisecond(file: Option<&impl AsRawFd>) -> bool {
    let fd = file.map_or(-1, AsRawFd::as_raw_fd);
    let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: one request is passed.
    unsafe { libc::poll(&raw mut request, 1, 1) > 0 }
}

pub(super) fn process_descriptor(pid: u32) -> Option<OwnedFd> {
    // SAFETY: a plain system call, whose new descriptor has no other owner.
    unsafe {
        check(libc::syscall(libc::SYS_pidfd_open, pid, 0) as c_int)
            .ok()
            .map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

/// The process at the other end, if it is this user's, or this user is root.
pub(super) fn trusted_peer(stream: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the buffer has the length given.
    unsafe {
        let (level, name, out) = (libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast());
        check(libc::getsockopt(stream.as_raw_fd(), level, name, out, &raw mut length)).ok()?;
        [0, peer.uid].contains(&libc::geteuid()).then_some(peer.pid as u32)
    }
}

pub(super) fn pages_only_read(page_map: &File, range: std::ops::Range<usize>) -> usize {
    pages::only_read(range, |request| {
        // SAFETY: the request is valid for this call.
        unsafe { libc::ioctl(page_map.as_raw_fd(), pages::PAGEMAP_SCAN as _, request.as_mut_ptr()) }
            .try_into()
            .ok()
    })
}

pub(super) fn deny_huge_pages(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
            Ok(())
        });
    }
}

pub(super) fn check_executable_mount(folder: &Path) -> io::Result<()> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: zeros are a valid `statvfs`, which the call fills.
    let flags = unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        check(libc::statvfs(path.as_ptr(), &raw mut mount))?;
        mount.f_flag
    };
    match flags & libc::ST_NOEXEC {
        0 => Ok(()),
        _ => Err(io::Error::other(format!("{} is mounted noexec", folder.display()))),
    }
}

/// A ring in memory that another process can map.
pub(super) struct SharedRing {
    file: File,
    address: usize,
}

impl SharedRing {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the descriptor has no other owner, and a new mapping disturbs nothing.
        unsafe {
            let file = File::from_raw_fd(check(libc::memfd_create(
                c"unheap".as_ptr(),
                libc::MFD_CLOEXEC,
            ))?);
            file.set_len(size_of::<Ring>() as u64)?;
            let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
            match libc::mmap(ptr::null_mut(), size_of::<Ring>(), access, libc::MAP_SHARED, fd, 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(Self { file, address: start.expose_provenance() }),
            }
        }
    }

    pub(super) fn send(&self, stream: &UnixStream) -> io::Result<()> {
        let mut byte = 0_u8;
        let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        let mut control = [0_usize; 3];
        // SAFETY: the control buffer is aligned, and has room for a header and one descriptor.
        unsafe {
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
            (message.msg_control, message.msg_controllen) =
                ((&raw mut control).cast(), size_of_val(&control));
            let header = libc::CMSG_FIRSTHDR(&raw const message);
            (*header).cmsg_len = libc::CMSG_LEN(size_of::<c_int>() as u32) as usize;
            ((*header).cmsg_level, (*header).cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
            libc::CMSG_DATA(header).cast::<c_int>().write(self.file.as_raw_fd());
            check(libc::sendmsg(stream.as_raw_fd(), &raw const message, libc::MSG_NOSIGNAL) as c_int).map(drop)
        }
    }
}

impl Deref for SharedRing {
    type Target = Ring;

    fn deref(&self) -> &Ring {
        // SAFETY: the mapping lives as long as `self`, and any bytes are a ring, which is all atomics.
        unsafe { &*ptr::with_exposed_provenance(self.address) }
    }
}

impl Drop for SharedRing {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.address), size_of::<Ring>()) };
    }
}
