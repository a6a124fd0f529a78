//! The memory that a parent and its worker share. They take turns to write it.
//!
//! A faulty allocator may overwrite it, so the parent reads only plain numbers from it, and keeps
//! its own copy of everything that it wrote.

use std::cell::UnsafeCell;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, AtomicU64};

use unheap_backends::{Api, HeapSize, Traits};

use crate::os::file::memory_file;
use crate::os::mapping::Mapping;

/// What the shared memory carries for one kind of worker.
///
/// # Safety
/// Zero bytes must be a valid `Self`, and any bytes a valid `ReplyBody`.
pub(crate) unsafe trait Payload {
    /// The first argument of the worker's command line. The back end follows.
    const FLAG: &str;
    /// Whether every page is faulted in at the start, so that no fault is timed.
    const IS_PREFAULTED: bool;
    /// The statuses that this worker sends, besides `DONE`, `REJECTED` and `BROKEN`.
    const STATUSES: &[u64];

    /// What the worker is to do.
    type Job: Copy;
    type ReplyBody: Copy;
}

#[repr(C)]
pub(crate) struct SharedState<P: Payload> {
    /// Counts the parent's turns. The worker sleeps on it.
    pub(crate) requests: AtomicU32,
    /// Counts the worker's turns. The parent sleeps on it.
    pub(crate) replies: AtomicU32,
    /// Changes to show that the worker has not hung.
    pub(crate) heartbeats: AtomicU64,
    /// The parent writes these three before it starts the worker.
    pub(crate) job: UnsafeCell<MaybeUninit<P::Job>>,
    pub(crate) heap: UnsafeCell<MaybeUninit<HeapSize>>,
    pub(crate) api: UnsafeCell<MaybeUninit<Api>>,
    pub(crate) reply: UnsafeCell<Reply<P::ReplyBody>>,
    pub(crate) payload: P,
}

/// A mapping that holds a [`SharedState`].
pub(crate) struct SharedMemory<P>(Mapping, PhantomData<fn() -> P>);

impl<P: Payload> SharedMemory<P> {
    /// Also returns the file, for the worker to map.
    pub(crate) fn create() -> io::Result<(Self, File)> {
        let file = memory_file()?;
        file.set_len(size_of::<SharedState<P>>() as u64)?;
        Ok((Self::map(file.as_fd())?, file))
    }

    pub(crate) fn map(file: BorrowedFd<'_>) -> io::Result<Self> {
        let mapping = Mapping::of_file(file, size_of::<SharedState<P>>(), P::IS_PREFAULTED)?;
        Ok(Self(mapping, PhantomData))
    }
}

impl<P: Payload> Deref for SharedMemory<P> {
    type Target = SharedState<P>;

    #[inline(always)]
    fn deref(&self) -> &SharedState<P> {
        // SAFETY: the mapping has the state's length, and began as zeros, which are a valid state.
        unsafe { self.0.start().as_ref() }
    }
}

/// The worker's answer. A field keeps its value until a later turn sets it again.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Reply<B> {
    /// One of [`status`].
    pub(crate) status: u64,
    pub(crate) traits: RawTraits,
    /// The reason for a failure.
    pub(crate) text: Text,
    pub(crate) body: B,
}

pub(crate) mod status {
    pub(crate) const DONE: u64 = 1;
    /// The back end could not be opened.
    pub(crate) const REJECTED: u64 = 2;
    /// The back end returned null.
    pub(crate) const REFUSED: u64 = 3;
    /// The harness's side of the worker failed.
    pub(crate) const BROKEN: u64 = 4;
    /// The back end broke a rule.
    pub(crate) const VIOLATED: u64 = 5;
    /// A trial has played all the events that it was given.
    pub(crate) const WANTS_EVENTS: u64 = 6;
}

/// [`Traits`] in a form for which any bytes are valid.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawTraits {
    version: Text,
    thread_safe: u64,
    has_memory: u64,
    /// 0 for a heap that grows.
    fixed_heap_bytes: usize,
}

impl RawTraits {
    pub(crate) fn set(&mut self, traits: &Traits) {
        self.version.set(&traits.version);
        (self.thread_safe, self.has_memory) = (traits.thread_safe.into(), traits.has_memory.into());
        self.fixed_heap_bytes = traits.fixed_heap.unwrap_or(0);
    }

    pub(crate) fn get(&self) -> Traits {
        let mut traits = Traits::new(self.version.get());
        (traits.thread_safe, traits.has_memory) = (self.thread_safe != 0, self.has_memory != 0);
        traits.fixed_heap = Some(self.fixed_heap_bytes).filter(|&bytes| bytes != 0);
        traits
    }
}

/// A string, ended by a zero byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text([u8; 1024]);

impl Text {
    pub(crate) fn set(&mut self, text: &str) {
        let length = text.len().min(self.0.len() - 1);
        self.0.fill(0);
        self.0[..length].copy_from_slice(&text.as_bytes()[..length]);
    }

    pub(crate) fn get(&self) -> String {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or(&[])).into()
    }
}
