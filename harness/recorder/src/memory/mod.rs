//! Follows a process's own memory, to learn how much of it the trace explains. This is the safety
//! net for any allocator that the recorder does not see into.
//!
//! Its total is sampled often. A survey, which costs more, is taken when it has grown.

mod owners;
mod survey;
mod verdict;

use std::collections::VecDeque;
use std::time::Duration;

use unheap_trace::{MemorySample, ProcessMemory};

use crate::maps::{ProcessFile, bytes_in};
use crate::modules::Module;
use crate::pace::Pace;
use crate::page_map::PageMap;
pub(crate) use owners::{Owner, Owners};
use survey::{Breakdown, Survey};

const SAMPLE_EVERY: Duration = Duration::from_millis(10);
const SURVEY_REST: u32 = 30;
/// Memory may change hands without growing, so it is also surveyed this often.
const SURVEY_EVERY_MS: u32 = 5000;
/// A block's pages may be resident before its call has returned, so a survey waits for its record.
const SETTLING_MS: u32 = 1000;

pub(crate) struct MemoryWatch {
    pub(crate) owners: Owners,
    /// Whether the engine has reported any block.
    pub(crate) has_pools: bool,
    status: ProcessFile,
    smaps: ProcessFile,
    sampling: Pace,
    surveying: Pace,
    memory: ProcessMemory,
    /// Each sample stands for this long.
    sample_ms: u32,
    most_file_bytes: u64,
    /// The recorder's memory other than the ring's records, by the last survey.
    recorder_bytes: u64,
    last_survey: MemorySample,
    unsettled: VecDeque<(u32, Survey, u64)>,
    most_heap_bytes: u64,
    /// The survey that left most unexplained.
    worst: Breakdown,
}

/// The moment of a look at the process.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) time_ms: u32,
    /// How much of the ring the process has written, which is no part of its memory.
    pub(crate) ring_bytes: u64,
}

impl MemoryWatch {
    pub(crate) fn new(pid: u32) -> Self {
        Self {
            owners: Owners::new(),
            has_pools: false,
            status: ProcessFile::open(pid, "status"),
            smaps: ProcessFile::open(pid, "smaps"),
            sampling: Pace::new(SAMPLE_EVERY, 0),
            surveying: Pace::new(SAMPLE_EVERY, SURVEY_REST),
            memory: ProcessMemory::default(),
            sample_ms: SAMPLE_EVERY.as_millis() as u32,
            most_file_bytes: 0,
            recorder_bytes: 0,
            last_survey: MemorySample::default(),
            unsettled: VecDeque::new(),
            most_heap_bytes: 0,
            worst: Breakdown::default(),
        }
    }

    pub(crate) fn look_if_due(&mut self, now: Moment, page_map: &PageMap) {
        let Some(began) = self.sampling.begin() else { return };
        self.sampling.end(began);
        self.settle(now.time_ms.saturating_sub(SETTLING_MS));
        let Some(bytes) = self.sample(now, page_map) else { return };
        let MemorySample { time_ms: then_ms, bytes: then } = self.last_survey;
        let has_grown = bytes > then + (then / 16).max(1 << 20);
        if (has_grown || now.time_ms - then_ms > SURVEY_EVERY_MS)
            && let Some(began) = self.surveying.begin()
        {
            self.survey(now, bytes, page_map);
            self.surveying.end(began);
        }
    }

    /// The process waits meanwhile.
    pub(crate) fn look_at_exit(&mut self, now: Moment, page_map: &PageMap) {
        if let Some(bytes) = self.sample(now, page_map) {
            self.survey(now, bytes, page_map);
        }
    }

    /// Breaks down the surveys up to a time.
    pub(crate) fn settle(&mut self, until_ms: u32) {
        while self.unsettled.front().is_some_and(|&(time_ms, ..)| time_ms <= until_ms)
            && let Some((_, survey, ring_bytes)) = self.unsettled.pop_front()
        {
            let breakdown = survey.break_down(&self.owners, self.has_pools);
            let usage = breakdown.usage;
            self.recorder_bytes = breakdown.recorder_bytes.saturating_sub(ring_bytes);
            self.most_heap_bytes = self.most_heap_bytes.max(usage.heap_bytes);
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
    ) -> (Option<ProcessMemory>, Option<String>) {
        self.settle(u32::MAX);
        let reason = verdict::partial_reason(&self, modules, is_forked);
        self.memory.peak_bytes = self.memory.peak_bytes.max(self.memory.usage.total_bytes());
        (Some(self.memory).filter(|memory| memory.peak_bytes > 0), reason)
    }

    fn survey(&mut self, now: Moment, bytes: u64, page_map: &PageMap) {
        let survey = Survey::take(&self.smaps.read(), page_map, &self.owners);
        self.unsettled.push_back((now.time_ms, survey, now.ring_bytes));
        self.last_survey = MemorySample { time_ms: now.time_ms, bytes };
    }

    fn sample(&mut self, now: Moment, page_map: &PageMap) -> Option<u64> {
        // The status is that of whichever program the process runs now.
        let status = Some(self.status.read()).filter(|_| page_map.is_alive())?;
        let field = |name| status.lines().find_map(|line| bytes_in(line, name));
        let own = now.ring_bytes + self.recorder_bytes;
        let bytes = (field("RssAnon")? + field("RssShmem")? + field("VmSwap")?).saturating_sub(own);
        // The kernel's own peak catches what passed between samples, but counts files too.
        self.most_file_bytes = self.most_file_bytes.max(field("RssFile")?);
        let between = field("VmHWM")?.saturating_sub(self.most_file_bytes + own);
        self.memory.peak_bytes = self.memory.peak_bytes.max(bytes).max(between);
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
