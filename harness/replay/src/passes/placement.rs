//! Where the live blocks lie, at one moment of the trace.

use std::ops::ControlFlow;

use crate::plan::{Planned, Window};
use crate::protocol::{Call, Reading, Task};
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

/// A live block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placed {
    /// The event that made it, or last resized it.
    pub event: u64,
    /// Where it starts.
    pub address: u64,
    /// Its requested bytes, or 1 for none.
    pub size: u64,
    pub(super) touched: u64,
    /// 0 if the back end does not tell.
    pub(super) usable: u64,
}

struct Survey {
    last_event: u64,
    by_cell: Vec<Placed>,
}

impl Replay<'_> {
    /// Replays up to and including an event, and gives the blocks that are then alive.
    pub fn placement(&self, event: u64) -> Result<Vec<Placed>, Interrupted> {
        let mut survey = Survey { last_event: event, by_cell: Vec::new() };
        self.run(Task::Census, &mut survey)?;
        survey.by_cell.retain(|block| block.size > 0);
        Ok(survey.by_cell)
    }
}

impl Observer for Survey {
    fn window(&mut self, window: &Window, readings: &[Reading]) -> Result<ControlFlow<()>, Error> {
        for (Planned { op, touched, event }, &[address, usable, _]) in window.ops().zip(readings) {
            let cell = op.cell as usize;
            match op.call {
                _ if event > self.last_event => return Ok(ControlFlow::Break(())),
                Some(Call::Free) => self.by_cell[cell] = Placed::default(),
                Some(call) if call.makes_block() => {
                    self.by_cell.resize(self.by_cell.len().max(cell + 1), Placed::default());
                    self.by_cell[cell] = Placed { event, address, size: op.size, touched, usable };
                }
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
