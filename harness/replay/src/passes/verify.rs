//! The oracle's cheap rules. The worker checks each block by itself, and the parent that no two
//! overlap, which a block that is never freed would not show.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use unheap_check::Rule;

use crate::plan::{Planned, Window};
use crate::protocol::{Call, Reading, Task};
use crate::replayer::Observer;
use crate::{Error, Failure, FailureKind, Interrupted, Replay};

#[derive(Default)]
struct LiveBlocks {
    /// The end of each, by its start.
    ends: BTreeMap<u64, u64>,
    /// The start of each, by its cell.
    starts: Vec<u64>,
    first_overlap: Option<u64>,
}

impl Replay<'_> {
    /// Makes every call, and checks alignment, containment, overlap, zeroing and contents.
    pub fn verify(&self) -> Result<(), Interrupted> {
        let mut blocks = LiveBlocks::default();
        self.run(Task::Soak, &mut blocks)?;
        let Some(event) = blocks.first_overlap else { return Ok(()) };
        let detail = format!("broke the rule that {}", Rule::Overlap.statement());
        Err(Interrupted::Failed(Failure {
            kind: FailureKind::BrokeRule,
            detail,
            event: Some(event),
        }))
    }
}

impl Observer for LiveBlocks {
    fn window(&mut self, window: &Window, readings: &[Reading]) -> Result<ControlFlow<()>, Error> {
        for (Planned { op, event, .. }, &[_, start, _]) in window.ops().zip(readings) {
            let cell = op.cell as usize;
            match op.call {
                None | Some(Call::Free) => _ = self.ends.remove(&self.starts[cell]),
                Some(call) if call.makes_block() => {
                    let end = start.saturating_add(op.size);
                    if self.ends.range(..end).next_back().is_some_and(|(_, &other)| other > start) {
                        self.first_overlap = Some(event);
                        return Ok(ControlFlow::Break(()));
                    }
                    self.ends.insert(start, end);
                    self.starts.resize(self.starts.len().max(cell + 1), 0);
                    self.starts[cell] = start;
                }
                Some(_) => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
