//! What each pass does around a call. A pass has one probe, because each would spoil the others.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use unheap_backends::Backend;
use unheap_check::Rule;
use unheap_check::harness::Seal;

use super::calls::Paused;
use super::link::Link;
use crate::os::procfs::Statm;
use crate::os::{self, clock};
use crate::protocol::{BlockReading, Call, Op, Reading, TimeReading, status};

/// A block that a call has just returned, or that the game touches again.
pub(super) struct Made<'a, 'b, B: Backend + 'b> {
    pub(super) backend: &'a B,
    pub(super) local: &'a B::Local<'b>,
    pub(super) block: NonNull<u8>,
    pub(super) op: &'a Op,
    /// The bytes that the game went on to write, less any that it wrote before.
    pub(super) untouched: Range<usize>,
}

/// In each method `reading` must be writable, and a block must be as described.
pub(super) trait Probe: Sync {
    #[inline(always)]
    unsafe fn pause(&self, _ns: *const u32, _: &mut Paused) {}

    /// The game gives these bytes of a block back, if the range is not empty.
    #[inline(always)]
    unsafe fn shrinking(&self, _: NonNull<u8>, _: Range<usize>) {}

    #[inline(always)]
    unsafe fn call<T>(&self, _reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        call()
    }

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, _reading: *mut Reading, _: Made<'_, '_, B>) {}

    /// A block, of which these bytes were touched, is about to be freed, resized or touched.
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
    unsafe fn shrinking(&self, block: NonNull<u8>, bytes: Range<usize>) {
        if self.has_memory && !bytes.is_empty() {
            // SAFETY: they are touched bytes of a live block, which holds nothing.
            unsafe { os::discard(block.as_ptr().add(bytes.start), bytes.len()) };
        }
    }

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

/// Passes these methods on to the probe in a field.
macro_rules! forward {
    ($field:tt: $($method:ident)*) => { $(forward!(@$method $field);)* };
    (@shrinking $field:tt) => {
        #[inline(always)]
        unsafe fn shrinking(&self, block: NonNull<u8>, bytes: Range<usize>) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.shrinking(block, bytes) }
        }
    };
    (@returning $field:tt) => {
        #[inline(always)]
        unsafe fn returning(&self, reading: *mut Reading, op: &Op, block: NonNull<u8>, touched: u64) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.returning(reading, op, block, touched) }
        }
    };
    (@made $field:tt) => {
        #[inline(always)]
        unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.made(reading, made) }
        }
    };
}

/// Keeps its core busy for as long as the game worked before each call.
pub(super) struct Pausing<P>(pub(super) P);

impl<P: Probe> Probe for Pausing<P> {
    forward!(0: shrinking returning made);

    #[inline(always)]
    unsafe fn pause(&self, ns: *const u32, paused: &mut Paused) {
        // SAFETY: it is the op's own pause, which only the parent writes.
        let ns = u64::from(unsafe { ns.read() });
        if ns > 0 {
            (paused.count, paused.ns) = (paused.count + 1, paused.ns + clock::spin(ns));
        }
    }

    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        // SAFETY: the inner probe has the same contract.
        unsafe { self.0.call(reading, call) }
    }
}

/// Times each call, and apart from it each touch.
pub(super) struct Stopwatch(pub(super) Toucher);

impl Probe for Stopwatch {
    forward!(0: shrinking);

    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        // A shared core changes speed from moment to moment, and the timer's cost with it.
        let ((), empty_ns) = clock::time(|| {});
        let (result, call_ns) = clock::time(call);
        // SAFETY: the reading is writable.
        unsafe { (*reading).time = TimeReading { call_ns, touch_ns: 0, empty_ns } };
        result
    }

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        // SAFETY: the reading is writable, and the toucher has the same contract.
        unsafe { (*reading).time.touch_ns = clock::time(|| self.0.made(reading, made)).1 };
    }
}

/// Reads the process's memory whenever enough has been allocated to matter.
pub(super) struct Sampler<'a, P> {
    inner: P,
    link: &'a Link,
    statm: &'a Statm,
    grain: u64,
    page_bytes: u64,
    unsampled: AtomicU64,
}

impl<'a, P> Sampler<'a, P> {
    /// What a block is assumed to cost beyond its size.
    const OVERHEAD: u64 = 64;

    pub(super) fn new(inner: P, link: &'a Link, statm: &'a Statm, grain: u64) -> Self {
        let page_bytes = os::page_bytes() as u64;
        Self { inner, link, statm, grain, page_bytes, unsampled: AtomicU64::new(0) }
    }
}

impl<P: Probe> Probe for Sampler<'_, P> {
    forward!(inner: shrinking returning);

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        let cost = made.op.size + (1 << made.op.align_log2) + Self::OVERHEAD;
        // This pass runs one thread at a time.
        let unsampled = self.unsampled.load(Ordering::Relaxed) + cost;
        let is_due = unsampled >= self.grain;
        self.unsampled.store(if is_due { 0 } else { unsampled }, Ordering::Relaxed);
        // SAFETY: the reading is writable, and the inner probe has the same contract.
        unsafe {
            (*reading).block = BlockReading::default();
            self.inner.made(reading, made);
            if is_due {
                let bytes = self.statm.read().unwrap_or_else(|error| self.link.give_up(&error));
                let pages = bytes.map(|it| u32::try_from(it / self.page_bytes).unwrap_or(u32::MAX));
                [(*reading).block.resident_pages, (*reading).block.committed_pages] = pages;
            }
        }
    }
}

/// Notes where each block lies, and how large it really is.
pub(super) struct Surveyor<P>(pub(super) P);

impl<P: Probe> Probe for Surveyor<P> {
    forward!(0: shrinking returning);

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        let Made { backend, local, block, op, .. } = made;
        // SAFETY: the reading is writable, and the block is live and has this request.
        unsafe {
            self.0.made(reading, made);
            let usable_bytes = backend.usable_size(local, block, op.request()).unwrap_or(0) as u64;
            let address = block.addr().get() as u64;
            (*reading).block = BlockReading { address, usable_bytes, ..BlockReading::default() };
        }
    }
}

/// Touches and seals each block, and checks its seal as it comes back.
pub(super) struct Sealer<'a> {
    pub(super) toucher: Toucher,
    pub(super) link: &'a Link,
    pub(super) region: Option<Range<usize>>,
}

impl Sealer<'_> {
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

impl Probe for Sealer<'_> {
    forward!(toucher: shrinking);

    #[inline(always)]
    unsafe fn made<B: Backend>(&self, reading: *mut Reading, made: Made<'_, '_, B>) {
        let Made { block: start, op, untouched: Range { start: kept, end: touched }, .. } = made;
        let seal = Seal { start, touched, number: op.cell };
        // SAFETY: the block holds what is touched, and nothing is read before it has been admitted.
        unsafe {
            self.insist(reading, seal.admit(op.request().layout, self.region.as_ref()));
            if op.call == Some(Call::Realloc) {
                self.insist(reading, seal.verify_kept(kept.min(op.size as usize)));
            }
            if op.call == Some(Call::Calloc) && touched > 0 {
                // A page that is read before it is written would fault twice.
                for end in [0, touched - 1] {
                    let byte = AtomicU8::from_ptr(start.add(end).as_ptr());
                    let _ = byte.compare_exchange(0, 0, Ordering::Relaxed, Ordering::Relaxed);
                }
                self.insist(reading, seal.verify_zeroed());
            }
            self.toucher.made(reading, made);
            seal.apply();
        }
    }

    #[inline(always)]
    unsafe fn returning(&self, reading: *mut Reading, op: &Op, start: NonNull<u8>, touched: u64) {
        let seal = Seal { start, touched: touched as usize, number: op.cell };
        // SAFETY: the block is live, and was sealed with these touched bytes.
        self.insist(reading, unsafe { seal.verify() });
    }
}

/// Times each call, and seals each block.
pub(super) struct Sentry<'a>(pub(super) Sealer<'a>);

impl Probe for Sentry<'_> {
    forward!(0: shrinking returning made);

    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        let (result, call_ns) = clock::time(call);
        // SAFETY: the reading is writable.
        unsafe { (*reading).time.call_ns = call_ns };
        result
    }
}
