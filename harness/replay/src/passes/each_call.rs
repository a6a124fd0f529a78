//! The time of each call beside its event, for a study to sum as it likes.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use unheap_trace::{Event, Trace};

use super::distribution::{timed_calls, timer_costs};
use crate::plan::Window;
use crate::protocol::Task;
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

struct CallTimeObserver<'a> {
    replay: &'a Replay<'a>,
    trace: Trace,
    /// The events that have been read and not yet passed.
    upcoming: VecDeque<Event>,
    /// The number of the first of those.
    first_upcoming: u64,
    counts_touches: bool,
    visit: &'a mut dyn FnMut(&Event, f64),
}

impl Replay<'_> {
    /// One run, in which `visit` gets each call in the trace's order, with its nanoseconds. The
    /// timer's cost is taken off, so noise makes some negative. With `counts_touches`, the first touch
    /// of each new block, and so its page faults, is added to its call.
    pub fn time_each_call(
        &self,
        counts_touches: bool,
        visit: &mut dyn FnMut(&Event, f64),
    ) -> Result<(), Interrupted> {
        let mut observer = CallTimeObserver {
            replay: self,
            trace: self.stored.open()?,
            upcoming: VecDeque::new(),
            first_upcoming: 1,
            counts_touches,
            visit,
        };
        self.run(Task::Latency, self.batched(), self.replayer.settings.pace, &mut observer)
            .map(drop)
    }
}

impl Observer for CallTimeObserver<'_> {
    fn replan(&mut self, window: &Window) -> Result<Option<Window>, Error> {
        let mut window = self.replay.concurrently(window).unwrap_or_else(|| window.clone());
        window.runs.iter_mut().for_each(|run| run.is_probed = true);
        Ok(Some(window))
    }

    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        let mut times = Vec::with_capacity(window.ops().len());
        let timer_cost = timer_costs(window, worker.readings());
        for run in &window.runs {
            let timer_ns = timer_cost(run);
            for (planned, call, reading) in timed_calls(window, run, worker.readings()) {
                let is_touched = self.counts_touches && call.writes();
                let touch_ns = if is_touched { reading.touch_ns as f64 - timer_ns } else { 0.0 };
                times.push((planned.event, reading.call_ns as f64 - timer_ns + touch_ns));
            }
        }
        times.sort_by_key(|&(event, _)| event);
        for (number, ns) in times {
            if let Some(event) = self.event(number)? {
                (self.visit)(&event, ns);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl CallTimeObserver<'_> {
    /// Passes over any earlier ones.
    fn event(&mut self, number: u64) -> Result<Option<Event>, Error> {
        let (events, first) = (&mut self.upcoming, &mut self.first_upcoming);
        while number - *first >= events.len() as u64 {
            let Some(batch) = self.trace.next_batch()? else { return Ok(None) };
            events.extend(batch.numbered().map(|(_, event)| event));
        }
        events.drain(..(number - *first) as usize);
        *first = number;
        Ok(events.front().copied())
    }
}
