//! The call stacks that rose between two recordings, and those that fell.

use rustc_hash::FxHashMap;
use unheap_report::Unit;

use super::recording::Recording;
use super::sites::ComparedBlocks;
use crate::shared::call_trees::{Path, TreeBuilder};
use crate::shared::holders::BlocksByClass;
use crate::shared::result::CallTree;

const MOST_NODES: usize = 600;

struct Figure {
    name: &'static str,
    unit: Unit,
    blocks: fn(&ComparedBlocks) -> &BlocksByClass,
}

const FIGURES: [Figure; 3] = [
    Figure { name: "allocations", unit: Unit::Count, blocks: |it| &it.allocated },
    Figure { name: "bytes allocated", unit: Unit::Bytes, blocks: |it| &it.allocated },
    Figure { name: "bytes at the peak", unit: Unit::Bytes, blocks: |it| &it.at_peak },
];

/// None unless both have call sites. Stacks are matched by their functions' names.
pub(super) fn of_difference(pair: [&Recording; 2], blocks: &[ComparedBlocks]) -> Vec<CallTree> {
    if !pair.iter().all(|recording| recording.has_sites) {
        return Vec::new();
    }
    let mut builder = TreeBuilder::new(&pair[0].owners, MOST_NODES);
    let mut changes = FIGURES.map(|_| FxHashMap::<Path, i128>::default());
    for ((recording, blocks), sign) in pair.into_iter().zip(blocks).zip([-1, 1]) {
        builder.switch_to(&recording.owners);
        for (figure, changes) in FIGURES.iter().zip(&mut changes) {
            for (class, count) in (figure.blocks)(blocks).iter() {
                *changes.entry(builder.down_to_site(class)).or_default() +=
                    sign * i128::from(count.in_unit(figure.unit));
            }
        }
    }
    let mut trees = Vec::new();
    for (sign, word) in [(1, "More"), (-1, "Fewer")] {
        for (figure, changes) in FIGURES.iter().zip(&changes) {
            let moved = changes
                .iter()
                .filter_map(|(&path, change)| Some((path, (sign * change).try_into().ok()?)));
            let tree = builder.tree(format!("{word} {}", figure.name), figure.unit, moved);
            trees.extend((tree.total > 0).then_some(CallTree { is_fall: sign < 0, ..tree }));
        }
    }
    trees
}
