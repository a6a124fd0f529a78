//! The call trees of a tally.

use unheap_report::Unit;

use super::frames::FrameStacks;
use super::result::Measure;
use super::tally::ClassTally;
use crate::shared::call_trees::TreeBuilder;
use crate::shared::result::CallTree;
use crate::shared::sites::Owners;

const MOST_NODES: usize = 1000;

/// `has_play` says whether play is only a part of what was counted.
pub(super) fn all(
    classes: &[ClassTally],
    frames: &[FrameStacks],
    owners: &Owners,
    by: Measure,
    has_play: bool,
) -> Vec<CallTree> {
    let mut builder = TreeBuilder::new(owners, MOST_NODES);
    let title = |measure: Measure| measure.name()[..1].to_uppercase() + &measure.name()[1..];
    let mut trees = Vec::new();
    let paths = Vec::from_iter(classes.iter().map(|it| builder.down_to_site(it.class.block)));
    for measure in [by].into_iter().chain(Measure::ALL.into_iter().filter(|&it| it != by)) {
        let figures = classes.iter().map(|it| measure.of(&it.usage));
        trees.push(builder.tree(
            title(measure),
            measure.unit(),
            paths.iter().copied().zip(figures),
        ));
    }
    for (name, unit) in [("Allocations", Unit::Count), ("Bytes allocated", Unit::Bytes)] {
        let figures = paths.iter().copied().zip(classes.iter().map(|it| it.in_play.in_unit(unit)));
        trees.extend(has_play.then(|| builder.tree(format!("{name} in play"), unit, figures)));
    }
    for FrameStacks { totals, classes } in frames {
        let figures = classes.iter().map(|&(class, count)| (paths[class], count.blocks));
        let tree =
            builder.tree(format!("Allocations in frame {}", totals.frame), Unit::Count, figures);
        trees.push(CallTree { frame: Some(totals.frame), ..tree });
    }
    let counted = classes.iter().filter(|it| by.of(&it.usage) > 0);
    let figures =
        Vec::from_iter(counted.map(|it| (builder.up_from_site(it.class.block), by.of(&it.usage))));
    trees.insert(1, builder.tree(format!("{}, from the bottom up", title(by)), by.unit(), figures));
    trees
}
