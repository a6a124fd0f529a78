//! The ring's memory, which the recorder shares with a process.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::thread::futex;

use super::milliseconds;
use crate::hook::{Detour, MOST_DETOURS};
use crate::protocol::Ring;

/// The ring's name among a process's mappings.
pub(crate) const RING_NAME: &str = "unheap-ring";

pub(crate) struct SharedRing {
    file: File,
    address: usize,
}

impl SharedRing {
    pub(crate) fn new() -> io::Result<Self> {
        let file = File::from(memfd_create(RING_NAME, MemfdFlags::CLOEXEC)?);
        let (length, access) = (size_of::<Ring>(), ProtFlags::READ | ProtFlags::WRITE);
        file.set_len(length as u64)?;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { mmap(ptr::null_mut(), length, access, MapFlags::SHARED, &file, 0) }?;
        Ok(Self { file, address: start.expose_provenance() })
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
            let _ = futex::wake(&self.is_awaited.0, futex::Flags::empty(), i32::MAX as u32);
        }
    }

    /// Sleeps, unless a thread waits for the recorder.
    pub(crate) fn wait(&self, ms: u8) {
        let _ = futex::wait(&self.is_awaited.0, futex::Flags::empty(), 0, Some(&milliseconds(ms)));
    }

    pub(crate) fn send(&self, stream: &UnixStream) -> io::Result<()> {
        let files = [self.file.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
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
        let _ =
            unsafe { munmap(ptr::with_exposed_provenance_mut(self.address), size_of::<Ring>()) };
    }
}
