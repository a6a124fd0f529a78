//! Linux: children, sockets, and the ring's memory.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use crate::hook::{Detour, MOST_DETOURS};
use crate::pages;
use crate::protocol::Ring;

/// The ring's name among a process's mappings.
pub(crate) const RING_NAME: &str = "unheap-ring";

pub(crate) fn check(status: c_int) -> io::Result<c_int> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// From here on, a descendant whose parent ends becomes this process's child.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    // SAFETY: a plain system call.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_u64) }).map(drop)
}

pub(crate) enum Reaped {
    Child { pid: u32, status: u8 },
    NoneYet,
    NoneLeft,
}

pub(crate) fn reap() -> Reaped {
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

/// Waits for something to read, or for a process's descriptor to show its end.
pub(crate) fn is_ready(file: Option<&impl AsRawFd>, within_ms: c_int) -> bool {
    let fd = file.map_or(-1, AsRawFd::as_raw_fd);
    let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: one request is passed.
    unsafe { libc::poll(&raw mut request, 1, within_ms) > 0 }
}

pub(crate) fn process_descriptor(pid: u32) -> Option<OwnedFd> {
    // SAFETY: a plain system call, whose new descriptor has no other owner.
    unsafe {
        check(libc::syscall(libc::SYS_pidfd_open, pid, 0) as c_int)
            .ok()
            .map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

/// The process at the other end, if it is this user's, or this user is root.
pub(crate) fn trusted_peer(stream: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the buffer has the length given.
    unsafe {
        let (level, name, out) = (libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast());
        check(libc::getsockopt(stream.as_raw_fd(), level, name, out, &raw mut length)).ok()?;
        [0, peer.uid].contains(&libc::geteuid()).then_some(peer.pid as u32)
    }
}

pub(crate) fn pages_only_read(page_map: &File, range: std::ops::Range<usize>) -> usize {
    pages::only_read(range, |request| {
        // SAFETY: the request is valid for this call.
        unsafe { libc::ioctl(page_map.as_raw_fd(), pages::PAGEMAP_SCAN as _, request.as_mut_ptr()) }
            .try_into()
            .ok()
    })
}

pub(crate) fn deny_huge_pages(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
            Ok(())
        });
    }
}

pub(crate) fn check_executable_mount(folder: &Path) -> io::Result<()> {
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
pub(crate) struct SharedRing {
    file: File,
    address: usize,
}

impl SharedRing {
    pub(crate) fn new() -> io::Result<Self> {
        let name = CString::new(RING_NAME)?;
        // SAFETY: the descriptor has no other owner, and a new mapping disturbs nothing.
        unsafe {
            let file =
                File::from_raw_fd(check(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC))?);
            file.set_len(size_of::<Ring>() as u64)?;
            let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
            match libc::mmap(ptr::null_mut(), size_of::<Ring>(), access, libc::MAP_SHARED, fd, 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(Self { file, address: start.expose_provenance() }),
            }
        }
    }

    pub(crate) fn resident_bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.blocks() * 512)
    }

    /// The process must be waiting for this plan, or for the ring.
    pub(crate) fn write_plan(&self, detours: &[Detour], follows_unload: bool) {
        let length = detours.len().min(MOST_DETOURS);
        // SAFETY: that many fit, and this process never reads them.
        unsafe { self.plan.detours.get().cast::<Detour>().copy_from(detours.as_ptr(), length) };
        self.plan.follows_unload.store(follows_unload.into(), Relaxed);
        self.plan.length.store(length as u32, Relaxed);
        self.plan.number.fetch_add(1, Release);
    }

    /// Lets the threads that wait for the recorder look again.
    pub(crate) fn wake_waiters(&self) {
        if self.is_awaited.0.swap(0, AcqRel) != 0 {
            self.futex(libc::FUTEX_WAKE, c_int::MAX);
        }
    }

    /// Sleeps, unless a thread waits for the recorder.
    pub(crate) fn wait_a_millisecond(&self) {
        self.futex(libc::FUTEX_WAIT, 0);
    }

    fn futex(&self, operation: c_int, value: c_int) {
        let (word, time) =
            (self.is_awaited.0.as_ptr(), libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 });
        // SAFETY: the word and the time outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, word, operation, value, &raw const time) };
    }

    pub(crate) fn send(&self, stream: &UnixStream) -> io::Result<()> {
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
        // SAFETY: the mapping lives as long as `self`, and all that is read of a ring is atomics.
        unsafe { &*ptr::with_exposed_provenance(self.address) }
    }
}

impl Drop for SharedRing {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.address), size_of::<Ring>()) };
    }
}
