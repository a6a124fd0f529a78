//! Footprint over time, committed bytes and page faults, with threads in their exact order.

use std::ops::ControlFlow;
use std::time::Duration;

use crate::os::procfs::Usage;
use crate::plan::Window;
use crate::protocol::{Call, Reading, Task};
use crate::replayer::{Ending, Observer};
use crate::selection::Part;
use crate::{Error, Interrupted, Replay};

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
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    /// The event just replayed.
    pub event: u64,
    /// Live bytes that were touched.
    pub touched_bytes: u64,
    /// The footprint.
    pub footprint_bytes: u64,
}

impl Replay<'_> {
    /// One run of the memory pass.
    pub fn memory(&self) -> Result<MemoryRun, Interrupted> {
        let measured = self.script.measured;
        let mut samples = Samples {
            baseline: self.replayer.baseline,
            last_event: measured.last_event,
            ..Samples::default()
        };
        let grain = (measured.peak_touched_bytes / 1000).max(16 << 10);
        let Ending { opening, reply, took, .. } = self.run(Task::Memory { grain }, &mut samples)?;
        let (end, purged) = (reply.usage, reply.purged_resident_bytes);
        samples.record(measured.last_event, [end.resident_bytes, end.committed_bytes]);

        let Samples { baseline, run, .. } = samples;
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
            ..run
        })
    }
}

#[derive(Default)]
struct Samples {
    baseline: Usage,
    /// The last event of the lead-in, or 0.
    first_event: u64,
    last_event: u64,
    touched_bytes: u64,
    run: MemoryRun,
}

impl Observer for Samples {
    fn window(&mut self, window: &Window, readings: &[Reading]) -> Result<ControlFlow<()>, Error> {
        for (planned, &[resident, committed, _]) in window.ops().zip(readings) {
            if planned.op.call.is_some_and(Call::makes_block) {
                self.touched_bytes += planned.touched;
                if resident != 0 && window.part != Part::LeadIn {
                    self.record(planned.event, [resident, committed]);
                }
            } else {
                self.touched_bytes -= planned.touched;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn begin(&mut self, event: u64, usage: &Usage) {
        self.first_event = event;
        self.record(event, [usage.resident_bytes, usage.committed_bytes]);
    }
}

impl Samples {
    fn record(&mut self, event: u64, [resident, committed]: [u64; 2]) {
        let footprint_bytes = resident.saturating_sub(self.baseline.resident_bytes);
        let committed = committed.saturating_sub(self.baseline.committed_bytes);
        let moment = Moment { event, touched_bytes: self.touched_bytes, footprint_bytes };
        self.run.peak_bytes = self.run.peak_bytes.max(footprint_bytes);
        self.run.peak_committed_bytes = self.run.peak_committed_bytes.max(committed);
        if self.run.rises.last().is_none_or(|rise| footprint_bytes > rise.footprint_bytes) {
            self.run.rises.push(moment);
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
