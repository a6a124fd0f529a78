//! The traces that a search begins with, which try every small size, size class and alignment.

use unheap_check::editable::{EditableTrace, StepAction};

/// Every size up to this is tried, which covers the small classes of any allocator.
const SMALL: u64 = 4200;

/// Two neighbours of each small size, of which the first is grown.
pub(super) fn every_small_size() -> EditableTrace {
    of_layouts((1..=SMALL).map(|size| (size, 8)), 2)
}

/// Three blocks of each alignment up to a huge page, in sizes below it, at it and above it.
pub(super) fn every_alignment() -> EditableTrace {
    let aligns = (0..=21).map(|log2| 1_u64 << log2);
    of_layouts(aligns.flat_map(|align| [1, align, align + 1].map(|size| (size, align))), 3)
}

/// `count` blocks of each size on and beside a power of two or half as much again, with each of
/// these alignments. Of several, the first is also grown.
pub(super) fn every_edge(aligns: &[u64], count: u64) -> EditableTrace {
    let edges = (3..=22).flat_map(|log2| [1_u64 << log2, 3 << log2 >> 1]);
    let sizes = edges.flat_map(|edge| [edge - 1, edge, edge + 1]);
    of_layouts(sizes.flat_map(|size| aligns.iter().map(move |&align| (size, align))), count)
}

fn of_layouts(layouts: impl Iterator<Item = (u64, u64)>, count: u64) -> EditableTrace {
    let actions = (0..).zip(layouts).flat_map(|(index, (size, align))| {
        let blocks = index * count..(index + 1) * count;
        let allocs = blocks.clone().map(move |block| StepAction::alloc(block, size, Some(align)));
        let grow = StepAction::Realloc { block: blocks.start, size: 2 * size + 64 };
        let frees = blocks.map(|block| StepAction::Free { block });
        allocs.chain((count > 1).then_some(grow)).chain(frees)
    });
    EditableTrace::new(actions.map(|action| action.on(0)))
}
