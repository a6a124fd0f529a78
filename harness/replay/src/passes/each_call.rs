//! The time of each call beside its event, for a study to sum as it likes.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use unheap_trace::{Action, Event, Trace};

use super::latency::{STRETCH, timer_cost};
use crate::plan::Window;
use crate::protocol::{Call, Reading, Task};
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

struct Pairing<'a> {
    trace: Trace,
    /// The events that have been read, from this number on.
    upcoming: (VecDeque<Event>, u64),
    counts_touches: bool,
    visit: &'a mut dyn FnMut(&Event, f64),
}

impl Replay<'_> {
    /// One run, in which `visit` gets each call in the trace's order, with its nanoseconds. The
    /// timer's cost is taken off, so noise makes some negative.
    pub fn time_each_call(&self, visit: &mut dyn FnMut(&Event, f64)) -> Result<(), Interrupted> {
        self.time_each(false, visit)
    }

    /// The same, with the first touch of each new block, and so its page faults, added to its call.
    pub fn time_each_call_touched(
        &self,
        visit: &mut dyn FnMut(&Event, f64),
    ) -> Result<(), Interrupted> {
        self.time_each(true, visit)
    }

    fn time_each(
        &self,
        counts_touches: bool,
        visit: &mut dyn FnMut(&Event, f64),
    ) -> Result<(), Interrupted> {
        let (trace, upcoming) = (self.script.open()?, (VecDeque::new(), 1));
        let mut pairing = Pairing { trace, upcoming, counts_touches, visit };
        self.run(Task::Latency, &mut pairing).map(drop)
    }
}

impl Observer for Pairing<'_> {
    fn window(&mut self, window: &Window, readings: &[Reading]) -> Result<ControlFlow<()>, Error> {
        let ops: Vec<_> = window.ops().collect();
        let mut times = Vec::with_capacity(ops.len());
        for (ops, readings) in ops.chunks(STRETCH).zip(readings.chunks(STRETCH)) {
            let calls = ops.iter().zip(readings).filter(|(planned, _)| planned.op.call.is_some());
            let timer_ns = timer_cost(calls.clone().map(|(_, &[_, _, empty])| empty));
            times.extend(calls.map(|(planned, &[call_ns, touch_ns, _])| {
                let is_touched =
                    self.counts_touches && planned.op.call.is_some_and(Call::makes_block);
                let touch = if is_touched { touch_ns as f64 - timer_ns } else { 0.0 };
                (planned.event, call_ns as f64 - timer_ns + touch)
            }));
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

impl Pairing<'_> {
    /// Passes over any earlier ones.
    fn event(&mut self, number: u64) -> Result<Option<Event>, Error> {
        let (events, first) = &mut self.upcoming;
        while number - *first >= events.len() as u64 {
            let Some(batch) = self.trace.next_batch()? else { return Ok(None) };
            events.extend(batch.events.iter().filter(|event| event.action != Action::ThreadStart));
        }
        events.drain(..(number - *first) as usize);
        *first = number;
        Ok(events.front().copied())
    }
}
