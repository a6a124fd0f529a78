//! What each pass does around a call. A pass has one probe, because each would spoil the others.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use unheap_backends::Backend;
use unheap_check::Rule;
use unheap_check::oracle::Canary;

use super::channel::ParentChannel;
use crate::os::{self, clock};
use crate::protocol::{BlockReading, Call, Op, Reading, ReplayState, TimeReading};
use crate::shared::status;

/// The pauses that stood for the game's own work.
#[derive(Default)]
pub(super) struct Paused {
    pub(super) count: u64,
    pub(super) ns: u64,
}

/// A block that a call has just returned, or that the game touches again.
pub(super) struct NewBlock<'a, 'b, B: Backend + 'b> {
    pub(super) backend: &'a B,
    pub(super) local: &'a B::Local<'b>,
    pub(super) block: NonNull<u8>,
    pub(super) op: &'a Op,
    /// The bytes that the game went on to write, less any that it wrote before.
    pub(super) untouched: Range<usize>,
}

/// # Safety
/// In each method `reading` must be writable, and a block must be as described.
pub(super) trait Probe: Sync {
    #[inline(always)]
    unsafe fn pause(&self, _ns: *const u32, _: &mut Paused) {}

    /// The game gives these bytes of a block back, if the range is not empty.
    #[inline(always)]
    unsafe fn discard(&self, _: NonNull<u8>, _: Range<usize>) {}

    #[inline(always)]
    unsafe fn call<T>(&self, _reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        call()
    }

    #[inline(always)]
    unsafe fn after_alloc<B: Backend>(&self, _reading: *mut Reading, _: NewBlock<'_, '_, B>) {}

    /// A block, of which these bytes were touched, is about to be freed, resized or touched.
    #[inline(always)]
    unsafe fn before_free(&self, _reading: *mut Reading, _: &Op, _: NonNull<u8>, _touched: u64) {}
}

/// Nothing but the calls.
pub(super) struct NoProbe;

impl Probe for NoProbe {}

/// Writes to each page of a new block, as the game did.
#[derive(Clone, Copy)]
pub(super) struct TouchProbe {
    has_memory: bool,
    page_mask: usize,
}

impl TouchProbe {
    pub(super) fn new(has_memory: bool) -> Self {
        Self { has_memory, page_mask: os::page_bytes() - 1 }
    }
}

impl Probe for TouchProbe {
    #[inline(always)]
    unsafe fn discard(&self, block: NonNull<u8>, bytes: Range<usize>) {
        if self.has_memory && !bytes.is_empty() {
            // SAFETY: they are touched bytes of a live block, which holds nothing.
            unsafe { os::discard(block.as_ptr().add(bytes.start), bytes.len()) };
        }
    }

    #[inline(always)]
    unsafe fn after_alloc<B: Backend>(&self, _: *mut Reading, new: NewBlock<'_, '_, B>) {
        let mut offset = new.untouched.start;
        while self.has_memory && offset < new.untouched.end {
            // SAFETY: no more bytes are touched than the block holds.
            unsafe { new.block.add(offset).write_volatile(1) };
            offset += self.page_mask + 1 - ((new.block.addr().get() + offset) & self.page_mask);
        }
    }
}

/// Passes these methods on to the probe in a field.
macro_rules! forward {
    ($field:tt: $($method:ident)*) => { $(forward!(@$method $field);)* };
    (@discard $field:tt) => {
        #[inline(always)]
        unsafe fn discard(&self, block: NonNull<u8>, bytes: Range<usize>) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.discard(block, bytes) }
        }
    };
    (@before_free $field:tt) => {
        #[inline(always)]
        unsafe fn before_free(&self, reading: *mut Reading, op: &Op, block: NonNull<u8>, touched: u64) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.before_free(reading, op, block, touched) }
        }
    };
    (@after_alloc $field:tt) => {
        #[inline(always)]
        unsafe fn after_alloc<B: Backend>(&self, reading: *mut Reading, new: NewBlock<'_, '_, B>) {
            // SAFETY: the inner probe has the same contract.
            unsafe { self.$field.after_alloc(reading, new) }
        }
    };
}

/// Keeps its core busy for as long as the game worked before each call.
pub(super) struct PauseProbe<P>(pub(super) P);

impl<P: Probe> Probe for PauseProbe<P> {
    forward!(0: discard before_free after_alloc);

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
pub(super) struct LatencyProbe(pub(super) TouchProbe);

impl Probe for LatencyProbe {
    forward!(0: discard);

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
    unsafe fn after_alloc<B: Backend>(&self, reading: *mut Reading, new: NewBlock<'_, '_, B>) {
        // SAFETY: the reading is writable, and the touch probe has the same contract.
        unsafe { (*reading).time.touch_ns = clock::time(|| self.0.after_alloc(reading, new)).1 };
    }
}

/// Reads the process's memory whenever enough has been allocated to matter.
pub(super) struct RssProbe<'a, P> {
    inner: P,
    parent: &'a ParentChannel<ReplayState>,
    sample_bytes: u64,
    page_bytes: u64,
    unsampled: AtomicU64,
}

impl<'a, P> RssProbe<'a, P> {
    /// What a block is assumed to cost beyond its size.
    const OVERHEAD: u64 = 64;

    pub(super) fn new(inner: P, parent: &'a ParentChannel<ReplayState>, sample_bytes: u64) -> Self {
        let page_bytes = os::page_bytes() as u64;
        Self { inner, parent, sample_bytes, page_bytes, unsampled: AtomicU64::new(0) }
    }
}

impl<P: Probe> Probe for RssProbe<'_, P> {
    forward!(inner: discard before_free);

    #[inline(always)]
    unsafe fn after_alloc<B: Backend>(&self, reading: *mut Reading, new: NewBlock<'_, '_, B>) {
        let cost = new.op.size + (1 << new.op.align_log2) + Self::OVERHEAD;
        // This pass runs one thread at a time.
        let unsampled = self.unsampled.load(Ordering::Relaxed) + cost;
        let is_due = unsampled >= self.sample_bytes;
        self.unsampled.store(if is_due { 0 } else { unsampled }, Ordering::Relaxed);
        // SAFETY: the reading is writable, and the inner probe has the same contract.
        unsafe {
            (*reading).block = BlockReading::default();
            self.inner.after_alloc(reading, new);
            if is_due {
                let bytes = self.parent.memory();
                let pages = |bytes| u32::try_from(bytes / self.page_bytes).unwrap_or(u32::MAX);
                (*reading).block.resident_pages = pages(bytes.anonymous);
                (*reading).block.committed_pages = pages(bytes.committed);
            }
        }
    }
}

/// Notes where each block lies, and how large it really is.
pub(super) struct PlacementProbe<P>(pub(super) P);

impl<P: Probe> Probe for PlacementProbe<P> {
    forward!(0: discard before_free);

    #[inline(always)]
    unsafe fn after_alloc<B: Backend>(&self, reading: *mut Reading, new: NewBlock<'_, '_, B>) {
        let NewBlock { backend, local, block, op, .. } = new;
        // SAFETY: the reading is writable, and the block is live and has this request.
        unsafe {
            self.0.after_alloc(reading, new);
            let usable_bytes = backend.usable_size(local, block, op.request()).unwrap_or(0) as u64;
            let address = block.addr().get() as u64;
            (*reading).block = BlockReading { address, usable_bytes, ..BlockReading::default() };
        }
    }
}

/// Touches each block and writes its canary, which it checks as the block comes back.
pub(super) struct CanaryProbe<'a> {
    pub(super) touch_probe: TouchProbe,
    pub(super) parent: &'a ParentChannel<ReplayState>,
    pub(super) region: Option<Range<usize>>,
}

impl CanaryProbe<'_> {
    #[inline]
    fn stop_if_broken(&self, reading: *mut Reading, verdict: Result<(), Rule>) {
        let Err(rule) = verdict else { return };
        let index =
            (reading.addr() - self.parent.state().readings.get().addr()) / size_of::<Reading>();
        self.parent.stop(status::VIOLATED, |reply| {
            reply.body.failed_op = index as u64;
            reply.text.set(rule.statement());
        })
    }
}

impl Probe for CanaryProbe<'_> {
    forward!(touch_probe: discard);

    #[inline(always)]
    unsafe fn after_alloc<B: Backend>(&self, reading: *mut Reading, new: NewBlock<'_, '_, B>) {
        let NewBlock { block: start, op, untouched: Range { start: kept, end: touched }, .. } = new;
        let canary = Canary { start, touched, number: op.cell };
        // SAFETY: the block holds what is touched, and nothing is read before it has been admitted.
        unsafe {
            self.stop_if_broken(
                reading,
                canary.check_placement(op.request().layout, self.region.as_ref()),
            );
            if op.call == Some(Call::Realloc) {
                self.stop_if_broken(reading, canary.verify_kept(kept.min(op.size as usize)));
            }
            if op.call == Some(Call::Calloc) && touched > 0 {
                // A page that is read before it is written would fault twice.
                for end in [0, touched - 1] {
                    let byte = AtomicU8::from_ptr(start.add(end).as_ptr());
                    let _ = byte.compare_exchange(0, 0, Ordering::Relaxed, Ordering::Relaxed);
                }
                self.stop_if_broken(reading, canary.verify_zeroed());
            }
            self.touch_probe.after_alloc(reading, new);
            canary.apply();
        }
    }

    #[inline(always)]
    unsafe fn before_free(&self, reading: *mut Reading, op: &Op, start: NonNull<u8>, touched: u64) {
        let canary = Canary { start, touched: touched as usize, number: op.cell };
        // SAFETY: the block is live, and was marked with these touched bytes.
        self.stop_if_broken(reading, unsafe { canary.verify() });
    }
}

/// Times each call, and checks each canary.
pub(super) struct SoakProbe<'a>(pub(super) CanaryProbe<'a>);

impl Probe for SoakProbe<'_> {
    forward!(0: discard before_free after_alloc);

    #[inline(always)]
    unsafe fn call<T>(&self, reading: *mut Reading, call: impl FnOnce() -> T) -> T {
        let (result, call_ns) = clock::time(call);
        // SAFETY: the reading is writable.
        unsafe { (*reading).time.call_ns = call_ns };
        result
    }
}
