//! Checks that no two live blocks overlap. The worker's canaries show that only once a block is freed,
//! and only if one of its ends was overwritten.

use std::collections::BTreeMap;

use unheap_check::Rule;

use crate::plan::PlannedOp;
use crate::protocol::Call;
use crate::{FailureKind, PlacedBlock, RunFailure};

/// To check a new block costs several times its call, so only this many are checked at once.
const CHECKED_BLOCKS: u64 = 200_000;

#[derive(Default)]
pub(super) struct OverlapCheck {
    /// The end of each block, by its start.
    ends: BTreeMap<u64, u64>,
    /// The start of each, by its cell.
    starts: Vec<u64>,
    checked: u64,
}

impl OverlapCheck {
    #[inline]
    pub(super) fn add(&mut self, planned: PlannedOp, start: u64) -> Result<(), RunFailure> {
        let PlannedOp { op, event, .. } = planned;
        let cell = op.cell as usize;
        match op.call {
            _ if self.checked == CHECKED_BLOCKS => {}
            None | Some(Call::Free) => _ = self.ends.remove(&self.starts[cell]),
            Some(call) if call.writes() => {
                let end = start.saturating_add(op.size);
                if self.ends.range(..end).next_back().is_some_and(|(_, &other)| other > start) {
                    return Err(overlap_at(event));
                }
                self.ends.insert(start, end);
                self.starts.resize(self.starts.len().max(cell + 1), 0);
                self.starts[cell] = start;
                self.checked += 1;
            }
            Some(_) => {}
        }
        Ok(())
    }
}

/// The same for all the blocks of one moment, which it sorts by address.
pub(super) fn check_all(blocks: &mut [PlacedBlock]) -> Result<(), RunFailure> {
    blocks.sort_unstable_by_key(|block| block.address);
    let pair =
        blocks.windows(2).find(|it| it[0].address.saturating_add(it[0].size) > it[1].address);
    pair.map_or(Ok(()), |pair| Err(overlap_at(pair[0].event.max(pair[1].event))))
}

fn overlap_at(event: u64) -> RunFailure {
    let detail = format!("broke the rule that {}", Rule::Overlap.statement());
    RunFailure { kind: FailureKind::BrokeRule, detail, event: Some(event), refused_bytes: None }
}
