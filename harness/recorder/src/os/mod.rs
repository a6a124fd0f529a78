//! Every call to Linux: children, signals, sockets, shared memory, and a process's pages.

pub(crate) mod children;
pub(crate) mod group;
pub(crate) mod maps;
pub(crate) mod page_map;
mod shared_ring;
mod signals;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{self, Pid, PidfdFlags, WaitOptions};

pub(crate) use shared_ring::{RING_NAME, SharedRing};
pub(crate) use signals::Signals;

pub(crate) const PATH_MAX: usize = libc::PATH_MAX as usize;

fn milliseconds(count: u8) -> Timespec {
    Timespec { tv_sec: 0, tv_nsec: (i32::from(count) * 1_000_000).into() }
}

/// From here on, a descendant whose parent ends becomes this process's child.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub(crate) enum Reaped {
    Child { pid: u32, status: u8 },
    NoneYet,
    NoneLeft,
}

pub(crate) fn reap() -> Reaped {
    match process::wait(WaitOptions::NOHANG) {
        Err(_) => Reaped::NoneLeft,
        Ok(None) => Reaped::NoneYet,
        Ok(Some((pid, status))) => {
            let killed = status.terminating_signal().map(|signal| 128 + signal);
            let status = killed.or(status.exit_status()).unwrap_or_default() as u8;
            Reaped::Child { pid: pid.as_raw_nonzero().get() as u32, status }
        }
    }
}

/// Waits for something to read, or for a process's descriptor to show its end.
pub(crate) fn is_ready(file: &impl AsFd, within_ms: u8) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&milliseconds(within_ms))) == Ok(1)
}

/// The same for any of several.
pub(crate) fn wait_for_any(files: &[BorrowedFd<'_>], within_ms: u8) {
    let mut files = Vec::from_iter(files.iter().map(|file| PollFd::new(file, PollFlags::IN)));
    let _ = poll(&mut files, Some(&milliseconds(within_ms)));
}

pub(crate) fn process_descriptor(pid: u32) -> Option<OwnedFd> {
    process::pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()
}

/// The process at the other end, if it is this user's, or this user is root.
pub(crate) fn trusted_peer(stream: &UnixStream) -> Option<u32> {
    // rustix cannot hold the process id 0, which a peer outside this PID namespace has.
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let (level, name, out) = (libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast());
    // SAFETY: the buffer has the length given.
    let status = unsafe { libc::getsockopt(stream.as_raw_fd(), level, name, out, &raw mut length) };
    let is_trusted = status == 0 && [0, peer.uid].contains(&process::geteuid().as_raw());
    is_trusted.then_some(peer.pid as u32)
}

pub(crate) fn deny_huge_pages(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            let _ = rustix::thread::disable_transparent_huge_pages(true);
            Ok(())
        });
    }
}

pub(crate) fn check_executable_mount(folder: &Path) -> io::Result<()> {
    if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other(format!("{} is mounted noexec", folder.display())));
    }
    Ok(())
}
