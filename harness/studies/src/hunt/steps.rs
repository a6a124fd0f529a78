//! A candidate's events, in a form that is cheap to cut up, and their way into a trace.

use std::ops::{Range};

use unheap_trace::live::{LiveWriter};
use unheap_trace::{Align, Block, Gap, Origin, Trace, live};

use crate::shared::error::{Error};

/// One event. A lane is a thread, or after its end the thread that takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) lane: u8,
    pub(super) op: Op,
}

/// Blocks are numbered in order of birth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Alloc { block: u32, size: u64, align: Option<u32>, zeroed: bool },
    Realloc { block: u32, size: u64 },
    Free { block: u32 },
    EndThread,
    Frame,
}

impl Op {
    /// The block, and its size afterwards.
    pub(super) fn change(self) -> Option<(u32, u64)> {
        match self {
            Self::Alloc { block, size, .. } | Self::Realloc { block, size } => Some((block, size)),
            Self::Free { block } => Some((block, 0)),
            Self::EndThread | Self::Frame => None,
        }
    }
}

/// One more than the highest block number.
pub(super) fn block_count(steps: &[Step]) -> u32 {
    steps.iter().filter_map(|step| step.op.change()).map(|(block, _)| block + 1).max().unwrap_or(0)
}

/// The bytes that are live after the last step.
pub(super) fn live_bytes(steps: &[Step]) -> u64 {
    let mut sizes = vec![0; block_count(steps) as usize];
    for (block, size) in steps.iter().filter_map(|step| step.op.change()) {
        sizes[block as usize] = size;
    }
    sizes.iter().sum()
}

/// Allocates blocks of `filler` bytes until `least_live` are live.
pub(super) fn top_up(steps: &mut Vec<Step>, least_live: u64, filler: u64) {
    let lane = steps.first().map_or(0, |step| step.lane);
    let (mut lacking, mut block) =
        (least_live.saturating_sub(live_bytes(steps)), block_count(steps));
    while lacking > 0 {
        let size = filler.min(lacking);
        steps.push(Step { lane, op: Op::Alloc { block, size, align: None, zeroed: false } });
        (lacking, block) = (lacking - size, block + 1);
    }
}

/// Leaves out whatever begins within a range of steps: each mark, and each block with all its
/// later calls. So live bytes can only fall. What is left begins with an allocation.
pub(super) fn without(steps: &[Step], range: Range<usize>) -> Vec<Step> {
    let mut is_dropped = vec![false; block_count(steps) as usize];
    for step in &steps[range.clone()] {
        if let Op::Alloc { block, .. } = step.op {
            is_dropped[block as usize] = true;
        }
    }
    let is_kept = |(index, step): &(usize, &Step)| match step.op.change() {
        Some((block, _)) => !is_dropped[block as usize],
        None => !range.contains(index),
    };
    let kept = steps.iter().enumerate().filter(is_kept).map(|(_, &step)| step);
    kept.skip_while(|step| step.op.change().is_none()).collect()
}

/// The steps as a trace in which every block is written in full.
pub(super) fn to_trace(steps: &[Step], name: &str) -> Result<Trace, Error> {
    let bytes = encode(steps).map_err(|cause| Error::Unsuitable {
        name: name.to_owned(),
        reason: format!("the search made an invalid trace ({cause}); report this as a bug"),
    })?;
    Ok(Trace::from_bytes(name, bytes)?)
}

fn encode(steps: &[Step]) -> live::Result<Vec<u8>> {
    const BATCH: usize = 4096;
    let (mut bytes, mut origin) = (Vec::new(), Origin::default());
    (origin.format, origin.gaps) = ("hunt".into(), vec![Gap::Time, Gap::Sites]);
    let mut writer = LiveWriter::new(&mut bytes, &origin)?;
    let mut threads = [None; 1 << u8::BITS];
    let mut slots = vec![None; block_count(steps) as usize];
    for batch in steps.chunks(BATCH) {
        let ledger = &mut writer.ledger;
        for &Step { lane, op } in batch {
            // A thread starts with its first event, as in a CSV, so both formats replay alike.
            let lane = &mut threads[usize::from(lane)];
            let thread = lane.map_or_else(|| ledger.start_thread(), Ok)?;
            *lane = (op != Op::EndThread).then_some(thread);
            let slot = |block: u32| slots[block as usize].expect("a block is born before its use");
            match op {
                Op::Alloc { block, size, align, zeroed } => {
                    let mut request = Block::default();
                    (request.size, request.touched, request.zeroed) = (size, size, zeroed);
                    request.align = align.and_then(|bytes| Align::new(bytes.into()));
                    slots[block as usize] = Some(ledger.alloc(thread, request)?);
                }
                Op::Realloc { block, size } => {
                    ledger.realloc(thread, slot(block), size, size, None)?
                }
                Op::Free { block } => ledger.free(thread, slot(block))?,
                Op::EndThread => ledger.end_thread(thread)?,
                Op::Frame => ledger.frame(thread)?,
            }
        }
        writer.write_pending()?;
    }
    writer.finish(&[])?;
    Ok(bytes)
}
