//! The recipes that are one step simpler or shorter than a given one.

use super::recipe::{Action, Choice, Kind, Order, Phase, Recipe, Share, Stage};
use super::invent::{LARGEST_FILLER};

/// The boldest come first.
pub(super) fn simpler(recipe: &Recipe) -> Vec<Recipe> {
    let in_stages = |vary: &dyn Fn(&Stage) -> Vec<Stage>| each_varied(&recipe.stages, vary);
    let in_phases = |vary: &dyn Fn(&[Phase]) -> Vec<Vec<Phase>>| {
        in_stages(&|stage| {
            vary(&stage.phases).into_iter().map(|phases| Stage { phases, ..*stage }).collect()
        })
    };
    let one_thread = |stage: &Stage| {
        let phases = stage.phases.iter().map(|phase| Phase { thread: 0, ..phase.clone() });
        Stage { crew: 1, phases: phases.collect(), ..*stage }
    };
    let fewer_rounds = |stage: &Stage| {
        let fewer = [1, stage.rounds.div_ceil(2), (stage.rounds * 3 / 4).max(1)];
        fewer.map(|rounds| Stage { rounds, ..stage.clone() }).to_vec()
    };
    let variants = [
        each_removed(&recipe.stages),
        in_phases(&each_removed),
        vec![recipe.stages.iter().map(one_thread).collect()],
        in_stages(&fewer_rounds),
        in_phases(&|phases| each_varied(phases, &plainer_phases)),
        in_stages(&|stage| vec![Stage { crew: stage.crew.div_ceil(2), ..stage.clone() }]),
    ];
    let restaged = variants.into_iter().flatten().map(|stages| Recipe { stages, ..*recipe });
    let fewer_fillers = Recipe { filler: LARGEST_FILLER, ..recipe.clone() };
    restaged.chain([fewer_fillers]).filter(|variant| variant != recipe).collect()
}

fn plainer_phases(phase: &Phase) -> Vec<Phase> {
    let actions = match &phase.action {
        &Action::Allocate { count, ref kinds } => {
            let plainer = [each_removed(kinds), each_varied(kinds, &plainer_kinds)].concat();
            let plainer = plainer.into_iter().map(|kinds| Action::Allocate { count, kinds });
            let fewer = [count.div_ceil(16), count.div_ceil(2)];
            plainer
                .chain(fewer.map(|count| Action::Allocate { count, kinds: kinds.clone() }))
                .collect()
        }
        Action::Free(choice) => plainer_choices(*choice).map(Action::Free).to_vec(),
        &Action::Resize { choice, percent } => {
            plainer_choices(choice).map(|choice| Action::Resize { choice, percent }).to_vec()
        }
        Action::EndThread | Action::Frame => Vec::new(),
    };
    let phases = actions.into_iter().map(|action| Phase { action, ..*phase });
    phases.chain([Phase { thread: 0, ..phase.clone() }]).collect()
}

fn plainer_kinds(&kind: &Kind) -> Vec<Kind> {
    vec![
        Kind { zeroed: false, ..kind },
        Kind { align: None, ..kind },
        Kind { spread: 0, ..kind },
        Kind { drift: 0, ..kind },
    ]
}

fn plainer_choices(choice: Choice) -> [Choice; 3] {
    [
        Choice { share: Share::All, ..choice },
        Choice { order: Order::Oldest, ..choice },
        Choice { only_new: false, ..choice },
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
