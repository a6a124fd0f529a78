//! Whether a trace fits in a fixed heap, and what is left of one in which it does not.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use crate::plan::{Order, Window};
use crate::protocol::Task;
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::{Error, FailureKind, Interrupted, Replay};

/// What a heap would still serve when it had refused a request. Blocks of under 16 bytes are not
/// asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FreeSpace {
    /// All the blocks together.
    pub free_bytes: u64,
    /// The largest, to within 0.4%.
    pub largest_bytes: u64,
}

impl Observer for FreeSpace {
    fn window(&mut self, _: &Window, _: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        Ok(ControlFlow::Continue(()))
    }

    fn interrupted(&mut self, worker: &ReplayWorker) {
        self.free_bytes = worker.state().remaining_bytes.load(Relaxed);
        self.largest_bytes = worker.state().largest_remaining_bytes.load(Relaxed);
    }
}

impl Replay<'_> {
    /// Makes the calls in their exact order, and nothing more.
    pub fn complete(&self) -> Result<(), Interrupted> {
        let task = Task::Fit { measures_remains: false };
        self.run(task, Order::Exact, false, &mut FreeSpace::default()).map(drop)
    }

    /// `None` unless the back end refuses a request, and survives being asked for the rest.
    pub fn free_space(&self) -> Result<Option<FreeSpace>, Error> {
        let mut free_space = FreeSpace::default();
        match self.run(Task::Fit { measures_remains: true }, Order::Exact, false, &mut free_space) {
            Err(Interrupted::Failed(failure)) if failure.kind == FailureKind::OutOfMemory => {
                Ok(Some(free_space))
            }
            Err(Interrupted::Error(error)) => Err(error),
            _ => Ok(None),
        }
    }
}
