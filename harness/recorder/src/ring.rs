//! Reads a process's records in order, without waiting for ever on a thread that is suspended.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::protocol::{RECORDS, Ring, lap};

/// Staying a batch behind the game keeps its cache lines its own.
pub(crate) const RECORDS_AT_ONCE: u64 = 4096;
/// Longer than a thread is usually kept off its core.
const HOLE_TIMEOUT: Duration = Duration::from_millis(50);

/// A record, copied out of the ring.
#[derive(Clone, Copy)]
pub(crate) struct RingEntry {
    pub(crate) thread: u32,
    pub(crate) kind: u8,
    /// Its log2 plus 1, or 0.
    pub(crate) align: u8,
    pub(crate) flags: u8,
    pub(crate) stack: u32,
    pub(crate) time_ms: u32,
    pub(crate) values: [u64; 2],
}

pub(crate) struct RingReader<'a> {
    ring: &'a Ring,
    /// The next record's number.
    pub(crate) tail: u64,
    /// A bit for each thread that has had a record, by the low bits of its number.
    pub(crate) threads_seen: u64,
    /// The end of this batch.
    limit: u64,
    /// The records that were passed before they were filled.
    holes: Vec<u64>,
    holes_end: u64,
    stuck_since: Option<(u64, Instant)>,
    /// Set once the process is over: the end of the records that are still to be read.
    end: Option<u64>,
}

impl<'a> RingReader<'a> {
    pub(crate) fn new(ring: &'a Ring) -> Self {
        let (holes, stuck_since, end) = Default::default();
        Self { ring, tail: 0, threads_seen: 0, limit: 0, holes, holes_end: 0, stuck_since, end }
    }

    /// The batch ends after `stop` records in all, if not before.
    pub(crate) fn begin_batch(&mut self, stop: u64) {
        let taken = self.end.unwrap_or_else(|| self.ring.head.0.load(Acquire));
        self.limit = taken.min(stop).clamp(self.tail, self.tail + RECORDS_AT_ONCE);
    }

    /// Gives the places of the records that were read back to the process.
    pub(crate) fn end_batch(&self) {
        self.ring.recorder.0.tail.store(self.tail, Release);
    }

    /// From now on an unfilled record is passed at once, since its thread may be dead.
    pub(crate) fn close(&mut self) {
        self.end.get_or_insert(self.ring.head.0.load(Acquire).min(self.tail + RECORDS));
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.end.is_some_and(|end| self.tail >= end)
    }

    /// The batch's next record, unless it is unfilled or there are holes about.
    #[inline(always)]
    pub(crate) fn next_plain(&mut self) -> Option<RingEntry> {
        if self.tail >= self.limit || self.tail < self.holes_end {
            return None;
        }
        let entry = self.entry(self.tail)?;
        self.tail += 1;
        self.threads_seen |= 1 << (entry.thread % u64::BITS);
        Some(entry)
    }

    /// The batch's next record in any case.
    #[inline(never)]
    pub(crate) fn next_among_holes(&mut self) -> Option<RingEntry> {
        loop {
            let is_due = self.tail < self.limit;
            let is_skipped = self.tail < self.holes_end && self.ring.is_reserved(self.tail);
            let entry = (is_due && !is_skipped).then(|| self.entry(self.tail)).flatten();
            // Looked for after that record, which may follow from a late one.
            if let Some(late) = self.take_late_entry() {
                return Some(late);
            }
            if !is_due || entry.is_none() && !is_skipped && !self.pass_unfilled() {
                return None;
            }
            self.tail += 1;
            if entry.is_some() {
                return entry;
            }
        }
    }

    /// Makes the next record a hole, if others are kept waiting by it.
    fn pass_unfilled(&mut self) -> bool {
        let backlog = self.ring.head.0.load(Relaxed).saturating_sub(self.tail);
        let stuck_since = self.stuck_since.filter(|&(sequence, _)| sequence == self.tail);
        let (_, since) =
            *self.stuck_since.insert(stuck_since.unwrap_or((self.tail, Instant::now())));
        let is_overdue = backlog >= RECORDS / 2 || backlog > 1 && since.elapsed() > HOLE_TIMEOUT;
        if !is_overdue && self.end.is_none() {
            return false;
        }
        self.holes.push(self.tail);
        self.keep_place(self.tail, u32::MAX);
        self.set_holes_end(u64::MAX);
        true
    }

    fn take_late_entry(&mut self) -> Option<RingEntry> {
        let mut holes = self.holes.iter().enumerate();
        let (index, entry) = holes.find_map(|(index, &hole)| Some((index, self.entry(hole)?)))?;
        let hole = self.holes.remove(index);
        // The place may have been kept for so long that its lap comes round again.
        self.ring.records[(hole % RECORDS) as usize].header.store(0, Relaxed);
        // No thread has yet decided on a record from a lap ahead of the tail on.
        let undecided = self.tail + RECORDS;
        self.keep_place(hole, (undecided - hole % RECORDS).div_ceil(RECORDS) as u32);
        if self.holes.is_empty() {
            self.set_holes_end(undecided);
        }
        Some(entry)
    }

    fn keep_place(&self, sequence: u64, end_lap: u32) {
        let bits = u64::from(end_lap) << 32 | (sequence / RECORDS);
        self.ring.holes[(sequence % RECORDS) as usize].store(bits, Release);
    }

    fn set_holes_end(&mut self, end: u64) {
        self.holes_end = end;
        self.ring.recorder.0.holes_end.store(end, Release);
    }

    #[inline]
    fn entry(&self, sequence: u64) -> Option<RingEntry> {
        let record = &self.ring.records[(sequence % RECORDS) as usize];
        let header = record.header.load(Acquire);
        let [kind, align, flags, written_lap] = ((header >> 32) as u32).to_le_bytes();
        (written_lap == lap(sequence)).then(|| RingEntry {
            thread: header as u32,
            kind,
            align,
            flags,
            stack: record.stack.load(Relaxed),
            time_ms: record.time_ms.load(Relaxed),
            values: record.values.each_ref().map(|value| value.load(Relaxed)),
        })
    }
}
