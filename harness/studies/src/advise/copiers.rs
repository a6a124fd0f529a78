//! Which containers grow by allocating, copying and freeing.
//!
//! One such step looks like any block being replaced by another. But a replacement is as often
//! smaller, or the same.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Block, ThreadId, Trace};

use super::buffers::{Buffer, BufferTracker, BufferVisitor, NewBlock, Resize};
use super::group::{Container, Grouping};

#[derive(Default)]
struct CopyCounts {
    blocks: u64,
    replacements: u64,
    growths: u64,
}

#[derive(Default)]
struct CopyCounter(FxHashMap<Container, CopyCounts>);

/// `grouping` must know of no copiers yet.
pub(super) fn find(
    trace: Trace,
    grouping: &Grouping,
) -> Result<FxHashSet<Container>, unheap_trace::Error> {
    let mut buffers = BufferTracker::new(CopyCounter::default(), grouping);
    buffers.read(trace, |_, _| ControlFlow::Continue(()))?;
    let CopyCounter(mut counts) = buffers.visitor;
    counts.retain(|_, &mut CopyCounts { blocks, replacements, growths }| {
        growths >= 3 && 4 * growths >= blocks && 10 * growths >= 9 * replacements
    });
    Ok(counts.into_keys().collect())
}

impl BufferVisitor for CopyCounter {
    type State = ();

    fn allocated(&mut self, _: ThreadId, new: &NewBlock) {
        self.0.entry(new.from).or_default().blocks += 1;
    }

    fn resize(&mut self, _: ThreadId, _: &mut Buffer<()>, _: &Block, _: Resize) {}

    fn freed(&mut self, _: ThreadId, _: Buffer<()>) {}

    fn replaced(&mut self, successor: Container, is_growth: bool) {
        let counts = self.0.entry(successor).or_default();
        counts.replacements += 1;
        // A size class is no container.
        counts.growths +=
            u64::from(is_growth && successor.group.may_share_a_container_with(successor.group));
    }
}
