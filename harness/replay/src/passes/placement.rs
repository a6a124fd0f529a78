//! Where the live blocks lie, at one moment of the trace.

use std::ops::ControlFlow;

use crate::plan::{Order, PlannedOp, Window};
use crate::protocol::{BlockReading, Call, Task};
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::{Error, Interrupted, Replay};

/// A live block.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlacedBlock {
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

/// The live blocks. It also remembers those of one marked moment.
#[derive(Default)]
pub(super) struct LiveBlocks {
    by_cell: Vec<Option<CellBlock>>,
    marks: u32,
    /// Those of the marked moment that have changed since.
    replaced: Vec<PlacedBlock>,
}

#[derive(Clone, Copy)]
struct CellBlock {
    block: PlacedBlock,
    /// The count of marks before it was made.
    marks: u32,
}

impl LiveBlocks {
    #[inline(always)]
    pub(super) fn add(&mut self, planned: PlannedOp, reading: BlockReading) {
        let PlannedOp { op, touched, event } = planned;
        let BlockReading { address, usable_bytes: usable, .. } = reading;
        let cell = op.cell as usize;
        let new = match op.call {
            Some(Call::Free) => None,
            Some(Call::Touch) => self.by_cell[cell].map(|old| PlacedBlock { touched, ..old.block }),
            Some(call) if call.makes_block() => {
                Some(PlacedBlock { event, address, size: op.size, touched, usable })
            }
            _ => return,
        };
        if cell >= self.by_cell.len() {
            self.by_cell.resize(cell + 1, None);
        }
        let new = new.map(|block| CellBlock { block, marks: self.marks });
        let old = std::mem::replace(&mut self.by_cell[cell], new);
        self.replaced.extend(old.filter(|old| old.marks < self.marks).map(|old| old.block));
    }

    pub(super) fn mark(&mut self) {
        self.marks += 1;
        self.replaced.clear();
    }

    pub(super) fn at_mark(self) -> Vec<PlacedBlock> {
        let kept = self.by_cell.into_iter().flatten().filter(|it| it.marks < self.marks);
        kept.map(|it| it.block).chain(self.replaced).collect()
    }
}

struct PlacementObserver {
    last_event: u64,
    blocks: LiveBlocks,
}

impl Replay<'_> {
    /// Replays up to and including an event, and gives the blocks that are then alive.
    pub fn placement(&self, event: u64) -> Result<Vec<PlacedBlock>, Interrupted> {
        let mut observer = PlacementObserver { last_event: event, blocks: LiveBlocks::default() };
        self.run(Task::Placement, Order::Exact, false, &mut observer)?;
        observer.blocks.mark();
        Ok(observer.blocks.at_mark())
    }
}

impl Observer for PlacementObserver {
    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        for (planned, reading) in window.ops().zip(worker.readings()) {
            if planned.event > self.last_event {
                return Ok(ControlFlow::Break(()));
            }
            self.blocks.add(planned, reading.block());
        }
        Ok(ControlFlow::Continue(()))
    }
}
