//! Footprint over time, committed bytes and page faults, with one thread at a time.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::overlap::{self, OverlapCheck};
use super::page_usage::{self, PageUsage};
use super::placement::LiveBlocks;
use crate::os::{self, procfs::Usage};
use crate::plan::{Order, Window};
use crate::protocol::{BlockReading, Call, Task};
use crate::replay_worker::ReplayWorker;
use crate::replayer::{Observer, RunEnd};
use crate::selection::Part;
use crate::{Error, Interrupted, Replay, RunFailure};

const TIMELINE_POINTS: u64 = 500;
/// The kernel keeps its high-water mark roughly, so it counts only if it is this far above ours.
const HIGH_WATER_MARGIN: u64 = 1 << 20;

/// One run's figures. Bytes are those beyond a worker with no allocator in it.
#[derive(Clone, Debug, Default)]
pub struct MemoryRun {
    /// The most anonymous resident memory.
    pub peak_bytes: u64,
    /// The first event after which the footprint was within 1% of its sampled peak.
    pub peak_event: u64,
    /// The footprint after the last event.
    pub end_bytes: u64,
    /// The footprint after the back end was then asked to purge, if it can be.
    pub purged_bytes: Option<u64>,
    /// The most private writable memory, touched or not.
    pub peak_committed_bytes: u64,
    /// The growth in resident *shared* memory, which no footprint includes.
    pub shared_bytes: u64,
    /// Page faults, in calls and in touches.
    pub page_faults: u64,
    /// The highest sample in each of up to 500 equal stretches of the measured events.
    pub timeline: Vec<Moment>,
    /// What another run would take.
    pub took: Duration,
    /// Whether it kept to the recorded speed because the back end has a thread of its own.
    pub has_background_thread: bool,
    /// The pages as the footprint came within 1% of its peak, if blocks were checked.
    pub page_usage: Option<PageUsage>,
    /// Each sample that was higher than all before it.
    rises: Vec<Moment>,
}

impl MemoryRun {
    /// The first sample above a footprint. A peak that came and went within a call has none.
    pub fn first_above(&self, bytes: u64) -> Option<Moment> {
        self.rises.iter().copied().find(|rise| rise.footprint_bytes > bytes)
    }
}

/// A sample of the footprint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// The event just replayed.
    pub event: u64,
    /// Live bytes that were touched.
    pub touched_bytes: u64,
    /// The footprint.
    pub footprint_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    FlatOut,
    /// A back end's own thread sleeps by the kernel's clock, and would give back too little.
    FlatOutUnlessThreaded,
    Recorded,
}

impl Pace {
    fn of(replay: &Replay<'_>) -> Self {
        match replay.stored.summary.duration_ms {
            _ if replay.replayer.settings.pace => Self::Recorded,
            0 => Self::FlatOut,
            _ => Self::FlatOutUnlessThreaded,
        }
    }
}

impl Replay<'_> {
    /// One run of the memory pass.
    pub fn memory(&self) -> Result<MemoryRun, Interrupted> {
        self.measure_memory(false, Pace::of(self))
    }

    /// The same, with its page usage. It also checks each block's alignment, containment, zeroing and
    /// contents, and that blocks do not overlap.
    pub fn checked_memory(&self) -> Result<MemoryRun, Interrupted> {
        self.measure_memory(self.traits().has_memory, Pace::of(self))
    }

    /// Those checks alone.
    pub fn verify(&self) -> Result<(), Interrupted> {
        self.measure_memory(self.traits().has_memory, Pace::FlatOut).map(drop)
    }

    fn measure_memory(&self, checks_blocks: bool, pace: Pace) -> Result<MemoryRun, Interrupted> {
        let measured = self.stored.measured;
        let mut samples = MemoryObserver {
            baseline: self.replayer.baseline,
            last_event: measured.last_event,
            watches_threads: pace == Pace::FlatOutUnlessThreaded,
            checks: checks_blocks.then(BlockChecks::default),
            ..MemoryObserver::default()
        };
        let sample_bytes = (measured.peak_touched_bytes / 1000).max(16 << 10);
        let task = Task::Memory { sample_bytes, checks_blocks };
        // A hand-over at every few calls would take most of a long run's time.
        let is_batched = self.stored.is_long() && self.traits().fixed_heap.is_none();
        let order = if is_batched { self.batched() } else { Order::Exact };
        let RunEnd { opening, reply, took } =
            self.run(task, order, pace == Pace::Recorded, &mut samples)?;
        if let Some(failure) = samples.failure {
            return Err(Interrupted::Failed(failure));
        }
        if samples.run.has_background_thread {
            let paced = self.measure_memory(checks_blocks, Pace::Recorded)?;
            return Ok(MemoryRun { has_background_thread: true, ..paced });
        }
        let (end, purged) = (reply.usage, reply.purged_resident_bytes);
        samples.record(measured.last_event, end.resident_bytes, end.committed_bytes);

        let MemoryObserver { baseline, run, checks, .. } = samples;
        let page_usage = checks
            .map(|it| it.page_usage(self.stored.finds_waste))
            .transpose()
            .map_err(Interrupted::Failed)?;
        let net = |resident: u64| resident.saturating_sub(baseline.resident_bytes);
        let near_peak = run.first_above((run.peak_bytes - run.peak_bytes / 100).saturating_sub(1));
        let high_water = net(end.high_water_bytes);
        // The mark cannot be reset, so it tells of these frames only if it has risen in them.
        let peaked_in_a_call = end.high_water_bytes
            > opening.high_water_bytes.saturating_add(HIGH_WATER_MARGIN)
            && high_water > run.peak_bytes.saturating_add(HIGH_WATER_MARGIN);
        Ok(MemoryRun {
            peak_bytes: if peaked_in_a_call { high_water } else { run.peak_bytes },
            peak_event: near_peak.map_or(measured.last_event, |rise| rise.event),
            end_bytes: net(end.resident_bytes),
            purged_bytes: (purged != 0).then(|| net(purged)),
            shared_bytes: end.shared_bytes.saturating_sub(opening.shared_bytes),
            page_faults: end.page_faults.saturating_sub(opening.page_faults),
            took,
            page_usage,
            ..run
        })
    }
}

#[derive(Default)]
struct MemoryObserver {
    baseline: Usage,
    /// The last event of the lead-in, or 0.
    first_event: u64,
    last_event: u64,
    /// The highest number so far. Threads may take their turns a little out of order.
    event: u64,
    touched_bytes: u64,
    watches_threads: bool,
    checks: Option<BlockChecks>,
    failure: Option<RunFailure>,
    run: MemoryRun,
}

#[derive(Default)]
struct BlockChecks {
    overlap: OverlapCheck,
    blocks: LiveBlocks,
    /// The sample at which the blocks were last marked.
    mark: Option<Moment>,
}

impl BlockChecks {
    fn page_usage(self, finds_waste: bool) -> Result<PageUsage, RunFailure> {
        let mut blocks = self.blocks.at_mark();
        overlap::check_all(&mut blocks)?;
        Ok(page_usage::count(
            blocks,
            os::page_bytes() as u64,
            self.mark.unwrap_or_default().event,
            finds_waste,
        ))
    }
}

impl Observer for MemoryObserver {
    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        for (planned, reading) in window.ops().zip(worker.readings()) {
            let reading = reading.block();
            planned.count_touched(&mut self.touched_bytes);
            self.event = self.event.max(planned.event);
            if let Some(checks) = &mut self.checks {
                if let Err(failure) = checks.overlap.add(planned, reading.address) {
                    self.failure = Some(failure);
                    return Ok(ControlFlow::Break(()));
                }
                checks.blocks.add(planned, reading);
            }
            if planned.op.call.is_some_and(Call::writes)
                && reading.resident_pages != 0
                && window.header.part != Part::LeadIn
            {
                let bytes = |pages: u32| u64::from(pages) * os::page_bytes() as u64;
                let BlockReading { resident_pages, committed_pages, .. } = reading;
                self.record(self.event, bytes(resident_pages), bytes(committed_pages));
            }
        }
        let is_threaded = self.watches_threads && worker.has_background_thread();
        self.run.has_background_thread = is_threaded;
        Ok(if is_threaded { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn begin(&mut self, event: u64, usage: &Usage) {
        self.first_event = event;
        self.record(event, usage.resident_bytes, usage.committed_bytes);
    }
}

impl MemoryObserver {
    fn record(&mut self, event: u64, resident: u64, committed: u64) {
        let footprint_bytes = resident.saturating_sub(self.baseline.resident_bytes);
        let committed = committed.saturating_sub(self.baseline.committed_bytes);
        let moment = Moment { event, touched_bytes: self.touched_bytes, footprint_bytes };
        self.run.peak_bytes = self.run.peak_bytes.max(footprint_bytes);
        self.run.peak_committed_bytes = self.run.peak_committed_bytes.max(committed);
        if self.run.rises.last().is_none_or(|rise| footprint_bytes > rise.footprint_bytes) {
            self.run.rises.push(moment);
        }
        let has_risen =
            |mark: Moment| footprint_bytes > mark.footprint_bytes + mark.footprint_bytes / 100;
        if let Some(checks) = self.checks.as_mut().filter(|it| it.mark.is_none_or(has_risen)) {
            checks.mark = Some(moment);
            checks.blocks.mark();
        }
        let stretch = (self.last_event - self.first_event) / TIMELINE_POINTS + 1;
        let stretch_of = |event: u64| event.saturating_sub(self.first_event) / stretch;
        match self.run.timeline.last_mut() {
            Some(last) if stretch_of(last.event) == stretch_of(event) => {
                if footprint_bytes >= last.footprint_bytes {
                    *last = moment;
                }
            }
            _ => self.run.timeline.push(moment),
        }
    }
}
