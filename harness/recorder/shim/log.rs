//! Writes a thread's records into the ring.

use core::arch::asm;
use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::protocol::{PAGE, RECORDS, Ring, flag, kind, lap, stop};
use crate::thread::ShimThread;
use crate::{attach, os, stacks, touch};

/// How long the recorder's clock may stand still before the game goes on without it.
const RECORDER_TIMEOUT_MS: u32 = 3000;

#[derive(Clone, Copy)]
pub(crate) struct EventLog {
    pub(crate) ring: &'static Ring,
    pub(crate) thread: &'static ShimThread,
}

/// A block that a call has just returned.
#[derive(Clone, Copy)]
pub(crate) struct RawBlock {
    pub(crate) address: usize,
    pub(crate) size: usize,
    /// Or 0, if none was asked for.
    pub(crate) align: usize,
    pub(crate) flags: u8,
}

/// What a record holds beside its thread, its time and its two values.
#[derive(Clone, Copy, Default)]
pub(crate) struct RecordFields {
    pub(crate) kind: u8,
    /// Its log2 plus 1, or 0.
    pub(crate) align: u8,
    pub(crate) flags: u8,
    pub(crate) stack: u32,
}

impl EventLog {
    /// `None` unless this process is being recorded.
    #[inline]
    pub(crate) fn open() -> Option<Self> {
        let ring = attach::ring().filter(|ring| ring.recorder.0.stop.load(Relaxed) == 0)?;
        Some(Self { ring, thread: ShimThread::current() })
    }

    #[inline]
    pub(crate) fn tracks_pages(&self) -> bool {
        self.ring.settings.touch.load(Relaxed) != 0
    }

    pub(crate) fn now_ms(self) -> u32 {
        self.ring.recorder.0.now_ms.load(Relaxed)
    }

    /// Records a new or resized block. Within `fresh`, if given, it holds nothing that matters.
    #[inline]
    pub(crate) fn record_block(self, kind: u8, block: RawBlock, fresh: Option<Range<usize>>) {
        let is_tracked =
            fresh.is_some_and(|fresh| touch::start_tracking(self, block.address, fresh));
        let flags = block.flags | if is_tracked { flag::TRACKED } else { 0 };
        let stack =
            if self.ring.settings.stacks.load(Relaxed) != 0 { stacks::current(self) } else { 0 };
        let align =
            if block.align == 0 { 0 } else { (block.align.wrapping_mul(2) - 1).ilog2() + 1 };
        let fields = RecordFields { kind, align: align as u8, flags, stack };
        self.write(fields, [block.address as u64, block.size as u64]);
        self.thread.awaits_block.set(false);
    }

    /// Records a free, or the start of a realloc.
    #[inline]
    pub(crate) fn record_free(self, kind: u8, flags: u8, address: usize, touched: u64) {
        let fields = RecordFields { kind, flags, ..RecordFields::default() };
        self.write(fields, [address as u64, touched]);
    }

    /// Records what some memory outside the heap was taken for.
    pub(crate) fn record_mapping(self, address: usize, length: usize, mapper: u64) {
        let pages = u32::try_from(length.div_ceil(PAGE)).unwrap_or(u32::MAX);
        let fields = RecordFields { kind: kind::MAPPED, stack: pages, ..RecordFields::default() };
        self.write(fields, [address as u64, mapper]);
    }

    pub(crate) fn record_frame(self, marker: u64) {
        self.record(kind::FRAME, [marker, if cfg!(live) { os::now_ns() } else { 0 }]);
    }

    /// Writes a record that has only values, and returns its number.
    pub(crate) fn record(self, kind: u8, values: [u64; 2]) -> u64 {
        self.write(RecordFields { kind, ..RecordFields::default() }, values)
    }

    pub(crate) fn record_bytes(self, bytes: &[u8]) {
        for piece in bytes.chunks(16) {
            let mut padded = [0; 16];
            padded[..piece.len()].copy_from_slice(piece);
            let both = u128::from_le_bytes(padded);
            self.record(kind::DATA, [both as u64, (both >> 64) as u64]);
        }
    }

    #[inline]
    pub(crate) fn write(self, fields: RecordFields, values: [u64; 2]) -> u64 {
        let RecordFields { kind, align, flags, stack } = fields;
        let thread = self.thread.id();
        let recorder = &self.ring.recorder.0;
        let sequence = loop {
            let sequence = self.ring.head.0.fetch_add(1, AcqRel);
            if sequence >= recorder.tail.load(Acquire) + RECORDS
                && !self.wait_until_read(sequence - RECORDS)
            {
                return sequence;
            }
            if sequence >= recorder.holes_end.load(Acquire) || !self.ring.is_reserved(sequence) {
                break sequence;
            }
        };
        let record = &self.ring.records[(sequence % RECORDS) as usize];
        // The next event's atomic add would otherwise wait for a line in the recorder's cache.
        let ahead = &self.ring.records[((sequence + 8) % RECORDS) as usize];
        // SAFETY: a prefetch changes nothing.
        unsafe {
            asm!("prefetchw [{}]", in(reg) ahead, options(nostack, readonly, preserves_flags))
        };
        record.stack.store(stack, Relaxed);
        record.time_ms.store(recorder.now_ms.load(Relaxed), Relaxed);
        record.values[0].store(values[0], Relaxed);
        record.values[1].store(values[1], Relaxed);
        let details =
            u32::from_le_bytes([kind, align, flags | self.thread.flags.get(), lap(sequence)]);
        record.header.store(u64::from(thread) | u64::from(details) << 32, Release);
        sequence
    }

    /// Returns `false` if the recorder has stopped or died.
    #[cold]
    pub(crate) fn wait_until_read(self, sequence: u64) -> bool {
        self.wait_until(|| self.ring.recorder.0.tail.load(Acquire) > sequence)
    }

    /// Returns `false` if the recorder has stopped or died.
    pub(crate) fn wait_until(self, is_done: impl Fn() -> bool) -> bool {
        let recorder = &self.ring.recorder.0;
        let mut silent_ms = 0;
        while !is_done() {
            if silent_ms > RECORDER_TIMEOUT_MS {
                let _ = recorder.stop.compare_exchange(0, stop::BY_SHIM, Relaxed, Relaxed);
            }
            if recorder.stop.load(Relaxed) != 0 {
                attach::detach();
                return false;
            }
            let (is_awaited, before) = (&self.ring.is_awaited.0, recorder.now_ms.load(Relaxed));
            if is_awaited.swap(1, AcqRel) == 0 {
                os::wake(is_awaited);
            }
            silent_ms += u32::from(os::wait_a_millisecond(is_awaited));
            if recorder.now_ms.load(Relaxed) != before {
                silent_ms = 0;
            }
        }
        true
    }
}
