//! Time per call, from a loop with no timer in it.

use std::ops::ControlFlow;

use crate::plan::Window;
use crate::protocol::{Reading, Task};
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

struct NoReadings;

impl Observer for NoReadings {
    fn window(&mut self, _: &Window, _: &[Reading]) -> Result<ControlFlow<()>, Error> {
        Ok(ControlFlow::Continue(()))
    }
}

impl Replay<'_> {
    /// One run's nanoseconds per call, summed over threads, with or without first touches.
    pub fn time(&self, touch: bool) -> Result<f64, Interrupted> {
        let ending = self.run(Task::Time { touch }, &mut NoReadings)?;
        Ok(ending.busy_ns as f64 / self.script.measured.calls as f64)
    }
}
