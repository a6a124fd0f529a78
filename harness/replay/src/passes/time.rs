//! Time per call, from a loop with no timer in it.

use std::ops::ControlFlow;

use crate::plan::Window;
use crate::protocol::{Reading, Task};
use crate::replayer::{Ending, Observer};
use crate::{Error, Interrupted, Replay};

struct NoReadings;

impl Observer for NoReadings {
    fn window(&mut self, _: &Window, _: &[Reading]) -> Result<ControlFlow<()>, Error> {
        Ok(ControlFlow::Continue(()))
    }
}

/// One run's times, summed over threads.
#[derive(Clone, Copy, Debug)]
pub struct TimeRun {
    /// In the timed calls.
    pub timed_ns: u64,
    /// In the loading before and between them.
    pub loading_ns: u64,
}

impl Replay<'_> {
    /// One run, with or without first touches.
    pub fn time_run(&self, touch: bool) -> Result<TimeRun, Interrupted> {
        let Ending { timed_ns, loading_ns, .. } =
            self.run(Task::Time { touch }, &mut NoReadings)?;
        Ok(TimeRun { timed_ns, loading_ns })
    }

    /// One run's nanoseconds per timed call.
    pub fn time(&self, touch: bool) -> Result<f64, Interrupted> {
        Ok(self.time_run(touch)?.timed_ns as f64 / self.script.measured.calls.max(1) as f64)
    }
}
