//! What each pass does around a call. A pass has one probe, because each would spoil the others.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use unheap_backends::Backend;
use unheap_check::Rule;
use unheap_check::harness::Seal;

use super::link::Link;
use crate::os::procfs::Statm;
use crate::os::{self, clock};
use crate::protocol::{Call, Op, Reading, status};

/// A block that a call has just returned.
pub(super) struct Made<'a, 'b, B: Backend + 'b> {
    pub(super) backend: &'a B,
    pub(super) local: &'a B::Local<'b>,
    pub(super) block: NonNull<u8>,
    pub(super) op: &'a Op,
    /// The bytes that the game went on to write, less any that it wrote before a realloc.
    pub(super) untouched: Range<usize>,
}

/// In each method `reading` must be writable, and a block must be as described.
pub(super) trait Probe: Sync {
    #[inline(always)]
    unsafe fn call<T>(&self, _reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        call()
    }

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, _reading: *mut Reading, _: Made<'_, '_, B>) {}

    /// A block, of which these bytes were touched, is about to be freed or resized.
    #[inline(always)]
    unsafe fn returning(&self, _reading: *mut Reading, _: &Op, _: NonNull<u8>, _touched: u64) {}
}

/// Nothing but the calls.
pub(super) struct Bare;

impl Probe for Bare {}

/// Writes to each page of a new block, as the game did.
#[derive(Clone, Copy)]
pub(super) struct Toucher {
    has_memory: bool,
    page_mask: usize,
}

impl Toucher {
    pub(super) fn new(has_memory: bool) -> Self {
        Self { has_memory, page_mask: os::page_bytes() - 1 }
    }
}

impl Probe for Toucher {
    #[inline(always)]
    unsafe fn made<B: Backend>(&self, _: *mut Reading, made: Made<'_, '_, B>) {
        let mut offset = made.untouched.start;
        while self.has_memory && offset < made.untouched.end {
            // SAFETY: no more bytes are touched than the block holds.
            unsafe { made.block.add(offset).write_volatile(1) };
            offset += self.page_mask + 1 - ((made.block.addr().get() + offset) & self.page_mask);
        }
    }
}

/// Times each call, and apart from it each touch.
pub(super) struct Stopwatch(pub(super) Toucher);

impl Probe for Stopwatch {
    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        // A shared core changes speed from moment to moment, and the timer's cost with it.
        let ((), empty) = clock::time(|| {});
        let (result, elapsed) = clock::time(call);
        // SAFETY: the caller's promise.
        unsafe { reading.write([elapsed, 0, empty]) };
        result
    }

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        // SAFETY: the caller's promise.
        unsafe { (*reading)[1] = clock::time(|| self.0.made(reading, made)).1 };
    }
}

/// Reads the process's memory whenever enough has been allocated to matter.
pub(super) struct Sampler<'a> {
    toucher: Toucher,
    link: &'a Link,
    statm: &'a Statm,
    grain: u64,
    unsampled: AtomicU64,
}

impl<'a> Sampler<'a> {
    /// What a block is assumed to cost beyond its size.
    const OVERHEAD: u64 = 64;

    pub(super) fn new(toucher: Toucher, link: &'a Link, statm: &'a Statm, grain: u64) -> Self {
        Self { toucher, link, statm, grain, unsampled: AtomicU64::new(0) }
    }
}

impl Probe for Sampler<'_> {
    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        let cost = made.op.size + (1 << made.op.align_log2) + Self::OVERHEAD;
        // This pass runs one thread at a time.
        let unsampled = self.unsampled.load(Ordering::Relaxed) + cost;
        let is_due = unsampled >= self.grain;
        self.unsampled.store(if is_due { 0 } else { unsampled }, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe {
            self.toucher.made(reading, made);
            let [resident, committed] = match is_due {
                true => self.statm.read().unwrap_or_else(|error| self.link.give_up(&error)),
                false => [0; 2],
            };
            reading.write([resident, committed, 0]);
        }
    }
}

/// Notes where each block lies, and how large it really is.
pub(super) struct Surveyor;

impl Probe for Surveyor {
    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        // SAFETY: the caller's promise.
        unsafe {
            let usable = made.backend.usable_size(made.local, made.block, made.op.request());
            reading.write([made.block.addr().get() as u64, usable.unwrap_or(0) as u64, 0]);
        }
    }
}

/// Times each call, and touches and seals each block.
pub(super) struct Sentry<'a> {
    pub(super) toucher: Toucher,
    pub(super) link: &'a Link,
    pub(super) region: Option<Range<usize>>,
}

impl Sentry<'_> {
    #[inline]
    fn insist(&self, reading: *mut Reading, verdict: Result<(), Rule>) {
        let Err(rule) = verdict else { return };
        let index =
            (reading.addr() - self.link.board().readings.get().addr()) / size_of::<Reading>();
        self.link.stop(status::VIOLATED, |reply| {
            reply.failed_op = index as u64;
            reply.text.set(rule.statement());
        })
    }
}

impl Probe for Sentry<'_> {
    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        let (result, elapsed) = clock::time(call);
        // SAFETY: the caller's promise.
        unsafe { reading.write([elapsed, 0, 0]) };
        result
    }

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        let Made { block: start, op, untouched: Range { start: kept, end: touched }, .. } = made;
        let seal = Seal { start, touched, number: op.cell };
        // SAFETY: the caller's promise, and nothing is read before the block has been admitted.
        unsafe {
            self.insist(reading, seal.admit(op.request().layout, self.region.as_ref()));
            self.insist(reading, seal.verify_kept(kept.min(op.size as usize)));
            if op.call == Some(Call::Calloc) {
                self.insist(reading, seal.verify_zeroed());
            }
            self.toucher.made(reading, made);
            seal.apply();
            (*reading)[1] = start.addr().get() as u64;
        }
    }

    #[inline(always)]
    unsafe fn returning(&self, reading: *mut Reading, op: &Op, start: NonNull<u8>, touched: u64) {
        let seal = Seal { start, touched: touched as usize, number: op.cell };
        // SAFETY: the caller's promise.
        self.insist(reading, unsafe { seal.verify() });
    }
}
