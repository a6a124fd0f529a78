//! The time of each call beside its event, for a study to sum as it likes.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use unheap_trace::{Action, Event, Trace};

use super::latency::{STRETCH, timer_cost};
use crate::plan::Window;
use crate::protocol::{Reading, Task};
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

struct Pairing<'a> {
    trace: Trace,
    /// The events that have been read, from this number on.
    upcoming: (VecDeque<Event>, u64),
    visit: &'a mut dyn FnMut(&Event, f64),
}

impl Replay<'_> {
    /// One run, in which `visit` gets each call in the trace's order, with its nanoseconds. The
    /// timer's cost is taken off, so noise makes some negative.
    pub fn time_each_call(&self, visit: &mut dyn FnMut(&Event, f64)) -> Result<(), Interrupted> {
        let mut pairing =
            Pairing { trace: self.script.open()?, upcoming: (VecDeque::new(), 1), visit };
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
            times.extend(calls.map(|(planned, &[ns, ..])| (planned.event, ns as f64 - timer_ns)));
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
