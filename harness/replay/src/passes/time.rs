//! Time per call, from a loop with no timer in it. Threads take turns, so none waits for another.

use std::ops::ControlFlow;

use super::run_times::RunTimer;
use crate::plan::{Concurrency, Window};
use crate::protocol::Task;
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::selection::Part;
use crate::{Error, Interrupted, Replay};

/// One run's times, summed over threads.
#[derive(Clone, Debug, Default)]
pub struct TimeRun {
    /// In the timed calls.
    pub timed_ns: u64,
    /// In the loading before and between them.
    pub loading_ns: u64,
    /// The timed windows, in order.
    pub(super) windows: Vec<WindowTime>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WindowTime {
    pub(super) ns: u64,
    pub(super) concurrency: Concurrency,
}

impl TimeRun {
    pub(super) fn add(&mut self, window: &Window, worker: &ReplayWorker) {
        let ns = worker.run_ns().take(window.runs.len()).fold(0, u64::saturating_add);
        match window.header.part {
            Part::Timed => {
                self.timed_ns = self.timed_ns.saturating_add(ns);
                self.windows.push(WindowTime { ns, concurrency: window.header.concurrency });
            }
            Part::Loading => self.loading_ns = self.loading_ns.saturating_add(ns),
            Part::LeadIn | Part::Shutdown => {}
        }
    }
}

struct TimeObserver<'a> {
    run: TimeRun,
    each_run: Option<&'a mut RunTimer>,
}

impl Observer for TimeObserver<'_> {
    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        if window.header.part == Part::Shutdown {
            return Ok(ControlFlow::Break(()));
        }
        self.run.add(window, worker);
        if let Some(timer) = &mut self.each_run {
            timer.add(window, worker).map_err(Error::scratch)?;
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Replay<'_> {
    /// One run's nanoseconds per timed call.
    pub fn time(&self, touch: bool) -> Result<f64, Interrupted> {
        Ok(self.time_run(touch, None)?.timed_ns as f64 / self.stored.measured.calls.max(1) as f64)
    }

    pub(super) fn time_run(
        &self,
        touch: bool,
        each_run: Option<&mut RunTimer>,
    ) -> Result<TimeRun, Interrupted> {
        let mut observer = TimeObserver { run: TimeRun::default(), each_run };
        self.run(Task::Time { touch }, self.batched(), false, &mut observer)?;
        Ok(observer.run)
    }
}
