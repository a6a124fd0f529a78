//! The call stacks of the blocks that get advice.

use unheap_report::Unit;
use unheap_trace::Trace;

use super::group::Grouping;
use crate::shared::call_trees::TreeBuilder;
use crate::shared::holders::BlocksByClass;
use crate::shared::result::{CallTree, Play};
use crate::shared::walk::{made_by, walk};

const MOST_NODES: usize = 1000;

/// None for a trace with no call sites.
pub(super) fn of_play(
    mut trace: Trace,
    play: &Play,
    grouping: &Grouping,
) -> Result<Vec<CallTree>, unheap_trace::Error> {
    if grouping.owners.symbols().sites().is_empty() {
        return Ok(Vec::new());
    }
    let mut blocks = BlocksByClass::default();
    walk(&mut trace, |event, state, _| {
        let made = made_by(event).filter(|it| play.has_event(state.event) && grouping.heap.has(it));
        made.iter().for_each(|block| blocks.add(block));
    })?;
    let mut builder = TreeBuilder::new(&grouping.owners, MOST_NODES);
    let measures = [("Allocations in play", Unit::Count), ("Bytes allocated in play", Unit::Bytes)];
    Ok(measures.map(|(title, unit)| builder.of_blocks(title, unit, blocks.iter())).into())
}
