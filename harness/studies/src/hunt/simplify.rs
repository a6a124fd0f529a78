//! The patterns that are one step simpler or shorter than a given one.

use super::generate::LARGEST_FILLER;
use super::pattern::{
    BlockKind, ChoiceOrder, GroupChoice, Pattern, PatternAction, PatternOp, Share, Stage,
};

/// The boldest come first.
pub(super) fn simpler(pattern: &Pattern) -> Vec<Pattern> {
    let in_stages = |vary: &dyn Fn(&Stage) -> Vec<Stage>| each_varied(&pattern.stages, vary);
    let in_ops = |vary: &dyn Fn(&[PatternOp]) -> Vec<Vec<PatternOp>>| {
        in_stages(&|stage| {
            vary(&stage.ops).into_iter().map(|ops| Stage { ops, ..*stage }).collect()
        })
    };
    let one_thread = |stage: &Stage| {
        let ops = stage.ops.iter().map(|op| PatternOp { thread: 0, ..op.clone() });
        Stage { threads: 1, ops: ops.collect(), ..*stage }
    };
    let fewer_rounds = |stage: &Stage| {
        let fewer = [1, stage.rounds.div_ceil(2), (stage.rounds * 3 / 4).max(1)];
        fewer.map(|rounds| Stage { rounds, ..stage.clone() }).to_vec()
    };
    let variants = [
        each_removed(&pattern.stages),
        in_ops(&each_removed),
        vec![pattern.stages.iter().map(one_thread).collect()],
        in_stages(&fewer_rounds),
        in_ops(&|ops| each_varied(ops, &plainer_ops)),
        in_stages(&|stage| vec![Stage { threads: stage.threads.div_ceil(2), ..stage.clone() }]),
    ];
    let restaged = variants.into_iter().flatten().map(|stages| Pattern { stages, ..*pattern });
    let fewer_fillers = Pattern { filler: LARGEST_FILLER, ..pattern.clone() };
    restaged.chain([fewer_fillers]).filter(|variant| variant != pattern).collect()
}

fn plainer_ops(op: &PatternOp) -> Vec<PatternOp> {
    let actions = match &op.action {
        &PatternAction::Allocate { count, ref kinds } => {
            let plainer = [each_removed(kinds), each_varied(kinds, &plainer_kinds)].concat();
            let plainer = plainer.into_iter().map(|kinds| PatternAction::Allocate { count, kinds });
            let fewer = [count.div_ceil(16), count.div_ceil(2)];
            plainer
                .chain(fewer.map(|count| PatternAction::Allocate { count, kinds: kinds.clone() }))
                .collect()
        }
        PatternAction::Free(choice) => plainer_choices(*choice).map(PatternAction::Free).to_vec(),
        &PatternAction::Resize { choice, percent } => {
            plainer_choices(choice).map(|choice| PatternAction::Resize { choice, percent }).to_vec()
        }
        PatternAction::EndThread | PatternAction::Frame => Vec::new(),
    };
    let ops = actions.into_iter().map(|action| PatternOp { action, ..*op });
    ops.chain([PatternOp { thread: 0, ..op.clone() }]).collect()
}

fn plainer_kinds(&kind: &BlockKind) -> Vec<BlockKind> {
    vec![
        BlockKind { zeroed: false, ..kind },
        BlockKind { align: None, ..kind },
        BlockKind { spread: 0, ..kind },
        BlockKind { drift: 0, ..kind },
    ]
}

fn plainer_choices(choice: GroupChoice) -> [GroupChoice; 3] {
    [
        GroupChoice { share: Share::All, ..choice },
        GroupChoice { order: ChoiceOrder::Oldest, ..choice },
        GroupChoice { only_new: false, ..choice },
    ]
}

/// The list without each of its items in turn, unless that would empty it.
fn each_removed<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let lists = (0..items.len()).map(|index| [&items[..index], &items[index + 1..]].concat());
    lists.filter(|list| !list.is_empty()).collect()
}

/// The list with each variant of each of its items in turn.
fn each_varied<T: Clone>(items: &[T], vary: &dyn Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let with = |index: usize, item| [&items[..index], &[item], &items[index + 1..]].concat();
    let variants = |(index, item)| vary(item).into_iter().map(move |new| with(index, new));
    items.iter().enumerate().flat_map(variants).collect()
}
