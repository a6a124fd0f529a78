//! Follows a process's own memory, to learn how much of it the trace explains. This is the safety
//! net for any allocator that the recorder does not see into.
//!
//! Its total is sampled often. A snapshot, which costs more, is taken when it has grown.

mod owners;
mod snapshot;
mod unexplained;

use std::cmp::min_by_key;
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use rustc_hash::FxHashMap;
use unheap_trace::{MemorySample, ProcessMemory};

use crate::modules::Module;
use crate::os::SharedRing;
use crate::os::maps::{ProcessFile, bytes_in};
use crate::os::page_map::ProcessPages;
use crate::throttle::Throttle;
pub use owners::is_driver_or_jit;
pub(crate) use owners::{MemoryOwner, OwnerMap};
use snapshot::{MemoryBreakdown, MemorySnapshot};

const SAMPLE_EVERY: Duration = Duration::from_millis(10);
const SNAPSHOT_PAUSE_FACTOR: u32 = 30;
/// Memory may change hands without growing, so a snapshot is also taken this often.
const SNAPSHOT_EVERY_MS: u32 = 5000;
/// A block's pages may be resident before its call returns, so a snapshot waits for its record.
const SNAPSHOT_DELAY_MS: u32 = 1000;

#[derive(Default)]
pub(crate) struct MemoryMonitor {
    pub(crate) owners: OwnerMap,
    /// Whether the engine has reported any block.
    pub(crate) has_reports: bool,
    pid: u32,
    status: ProcessFile,
    smaps: ProcessFile,
    sampling: Throttle,
    snapshots: Throttle,
    memory: ProcessMemory,
    /// Each sample stands for this long.
    sample_ms: u32,
    /// The shim's own addresses.
    pub(crate) shim: Range<u64>,
    /// The kernel's own peak, which counts files and the recorder too, and the most seen of those.
    high_water_bytes: u64,
    most_other_bytes: u64,
    last_snapshot: MemorySample,
    pending: VecDeque<PendingSnapshot>,
    most_heap_bytes: u64,
    /// The snapshot that left most unexplained.
    worst: MemoryBreakdown,
    /// The most static data that each module was seen to have written, by its number.
    data_by_module: FxHashMap<usize, u64>,
}

/// A snapshot that waits for the records of its time.
struct PendingSnapshot {
    time_ms: u32,
    snapshot: MemorySnapshot,
    /// As it was at once. Later, some of its addresses may have been put to another use.
    first_breakdown: MemoryBreakdown,
}

/// The moment of a look at the process.
#[derive(Clone, Copy)]
pub(crate) struct SamplePoint<'a> {
    pub(crate) time_ms: u32,
    /// It is no part of the process's memory.
    pub(crate) ring: &'a SharedRing,
    pub(crate) page_map: &'a ProcessPages,
}

impl MemoryMonitor {
    pub(crate) fn new(pid: u32) -> Self {
        Self {
            pid,
            status: ProcessFile::open(pid, "status"),
            smaps: ProcessFile::open(pid, "smaps"),
            sampling: Throttle::new(SAMPLE_EVERY, 0),
            snapshots: Throttle::new(SAMPLE_EVERY, SNAPSHOT_PAUSE_FACTOR),
            sample_ms: SAMPLE_EVERY.as_millis() as u32,
            ..Self::default()
        }
    }

    /// Records have been read up to `read_ms`, which lags on a busy machine.
    pub(crate) fn sample_if_due(&mut self, now: SamplePoint<'_>, read_ms: u32) {
        let Some(began) = self.sampling.begin() else { return };
        self.sampling.end(began);
        self.process_pending(read_ms.saturating_sub(SNAPSHOT_DELAY_MS));
        let Some(bytes) = self.sample(now) else { return };
        let MemorySample { time_ms: then_ms, bytes: then } = self.last_snapshot;
        let has_grown = bytes > then + (then / 16).max(1 << 20);
        if (has_grown || now.time_ms - then_ms > SNAPSHOT_EVERY_MS)
            && let Some(began) = self.snapshots.begin()
        {
            self.snapshot(now, bytes);
            self.snapshots.end(began);
        }
    }

    /// The process waits meanwhile.
    pub(crate) fn sample_at_exit(&mut self, now: SamplePoint<'_>) {
        if let Some(bytes) = self.sample(now) {
            self.snapshot(now, bytes);
        }
    }

    /// Breaks down the snapshots up to a time.
    pub(crate) fn process_pending(&mut self, until_ms: u32) {
        while self.pending.front().is_some_and(|first| first.time_ms <= until_ms)
            && let Some(due) = self.pending.pop_front()
        {
            let later = due.snapshot.break_down(&self.owners, self.has_reports);
            let breakdown = min_by_key(later, due.first_breakdown, |it| it.usage.unexplained_bytes);
            let usage = breakdown.usage;
            self.most_heap_bytes = self.most_heap_bytes.max(usage.heap_bytes);
            for (&module, &bytes) in &breakdown.data_by_module {
                let most = self.data_by_module.entry(module).or_default();
                *most = bytes.max(*most);
            }
            if usage.total_bytes() >= self.memory.usage.total_bytes() {
                self.memory.usage = usage;
            }
            if usage.unexplained_bytes >= self.worst.usage.unexplained_bytes {
                self.worst = breakdown;
            }
        }
    }

    /// The memory, if it could be seen, and why the trace is partial, if that shows it.
    pub(crate) fn finish(
        mut self,
        modules: &[Module],
        is_forked: bool,
        peak_live_bytes: u64,
    ) -> (Option<ProcessMemory>, Option<String>) {
        self.process_pending(u32::MAX);
        let reason = unexplained::partial_reason(&self, modules, is_forked);
        // The kernel's peak catches what passed between samples. That may have been a mapped file,
        // so it is believed only as far as the trace's blocks bear it out.
        let ProcessMemory { peak_bytes, usage, .. } = &mut self.memory;
        let between = self.high_water_bytes.saturating_sub(self.most_other_bytes);
        let confirmed = between.min(peak_live_bytes.saturating_add(usage.outside_heap_bytes()));
        *peak_bytes = confirmed.max(*peak_bytes).max(usage.total_bytes());
        (Some(self.memory).filter(|memory| memory.peak_bytes > 0), reason)
    }

    fn snapshot(&mut self, now: SamplePoint<'_>, bytes: u64) {
        let snapshot = MemorySnapshot::take(&self.smaps.read(), now.page_map, &self.owners);
        let first_breakdown = snapshot.break_down(&self.owners, self.has_reports);
        self.pending.push_back(PendingSnapshot { time_ms: now.time_ms, snapshot, first_breakdown });
        self.last_snapshot = MemorySample { time_ms: now.time_ms, bytes };
    }

    fn sample(&mut self, now: SamplePoint<'_>) -> Option<u64> {
        let mut status = self.status.read();
        // A thread's status says nothing of memory once that thread has ended.
        if !status.contains("RssAnon") {
            self.status = ProcessFile::of_last_thread(self.pid, "status");
            status = self.status.read();
        }
        // The status is that of whichever program the process runs now.
        let status = Some(status).filter(|_| now.page_map.is_alive())?;
        let field = |name| status.lines().find_map(|line| bytes_in(line, name));
        let shim_runs = now.page_map.runs(self.shim.clone(), false)?;
        let of_shim: u64 = shim_runs.iter().map(|run| run.end - run.start).sum();
        let own = now.ring.resident_bytes().min(field("RssShmem")?) + of_shim;
        let bytes = (field("RssAnon")? + field("RssShmem")? + field("VmSwap")?).saturating_sub(own);
        self.high_water_bytes = field("VmHWM")?;
        self.most_other_bytes = self.most_other_bytes.max(field("RssFile")? + own);
        self.memory.peak_bytes = self.memory.peak_bytes.max(bytes);
        self.keep(MemorySample { time_ms: now.time_ms, bytes });
        Some(bytes)
    }

    /// Keeps the largest sample of each period, and doubles the period when there are too many.
    fn keep(&mut self, sample: MemorySample) {
        let samples = &mut self.memory.samples;
        if samples.len() == ProcessMemory::MAX_SAMPLES {
            self.sample_ms *= 2;
            for earlier in std::mem::take(samples) {
                self.keep(earlier);
            }
            return self.keep(sample);
        }
        let period = |sample: &MemorySample| sample.time_ms / self.sample_ms;
        match samples.last_mut().filter(|last| period(last) == period(&sample)) {
            Some(last) => last.bytes = last.bytes.max(sample.bytes),
            None => samples.push(sample),
        }
    }
}

/// The resident memory that each module has mapped itself or has as static data, by its number.
pub(crate) fn held_by_modules(
    smaps: &str,
    page_map: &ProcessPages,
    owners: &OwnerMap,
) -> FxHashMap<usize, u64> {
    let MemoryBreakdown { mut by_mapper, data_by_module, .. } =
        MemorySnapshot::take(smaps, page_map, owners).break_down(owners, false);
    for (module, bytes) in data_by_module {
        *by_mapper.entry(module).or_default() += bytes;
    }
    by_mapper
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_waits_for_records_that_are_read_late() {
        let (pid, ring) = (std::process::id(), &SharedRing::new().unwrap());
        let (mut monitor, page_map) = (MemoryMonitor::new(pid), &ProcessPages::open(pid));
        let block = std::hint::black_box(vec![1_u8; 40 << 20]);
        monitor.sample_at_exit(SamplePoint { time_ms: 10, ring, page_map });
        monitor.sample_if_due(SamplePoint { time_ms: 3000, ring, page_map }, 5);
        monitor.owners.add_block(block.as_ptr() as u64, block.len() as u64);
        monitor.process_pending(10);
        assert!(monitor.most_heap_bytes >= 39 << 20);
    }
}
