//! A tree of budgets with eviction hooks, over a parent that fails.

mod game;
mod model;

use std::array;

use unheap_arenas::{Budgets, Quota};

use crate::choices::Choices;
use crate::unwinding::caught;
use game::{Game, Hook};
use model::{COUNT, Model};

const NAMES: [&str; COUNT] = ["game", "gam", "", "physics", "particles"];

/// Every figure is the model's after every call, a request is refused only for want of room, and all
/// is back to zero at the end.
pub fn run(data: &[u8]) {
    let choices = &mut Choices::new(data);
    let model = Model::new(choices);
    let game = &Game::new(model);
    let hooks: [_; COUNT] = array::from_fn(|index| {
        let hook = Hook::ALL.get(choices.below(Hook::ALL.len() + 1));
        hook.map(|&hook| move |pressure| game.on_pressure(index, hook, pressure))
    });
    let budgets = Budgets::<COUNT>::try_new(array::from_fn(|index| {
        let account = model.0[index];
        let quota = Quota::new(NAMES[index], account.hard).soft(account.soft);
        let quota = account.parent.map_or(quota, |parent| quota.within(NAMES[parent]));
        hooks[index].as_ref().map_or(quota, |hook| quota.on_pressure(hook))
    }));
    assert_eq!(budgets.is_ok(), model.keeps_its_limits());
    let Ok(budgets) = &budgets else { return };
    game.start(budgets);

    while choices.remain() {
        caught(|| match choices.below(16) {
            0 => game.parent.fail_at(choices.any()),
            1 => game.parent.fail_by_unwinding(choices.any()),
            2 => budgets.trim(),
            3..=5 => drop(game.free_oldest(choices.below(COUNT))),
            6..=9 => game.resize_oldest(choices.below(COUNT), choices.size(), choices.any()),
            _ => game.allocate(choices.below(COUNT), choices.size(), choices.any()),
        });
        game.assert_accounts_exact();
    }
    (0..COUNT).for_each(|index| while game.free_oldest(index).is_some() {});
    game.assert_accounts_exact();
    assert!(budgets.iter().all(|budget| budget.usage().used == 0));
}
