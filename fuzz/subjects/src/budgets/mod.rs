//! A tree of budgets with eviction hooks, over a parent that fails.

mod model;
mod tester;

use std::array;

use unheap_arenas::{Budgets, Quota};

use crate::choices::Choices;
use crate::unwinding::caught;
use model::{BudgetModel, COUNT};
use tester::{BudgetTester, HookBehaviour};

const NAMES: [&str; COUNT] = ["game", "gam", "", "physics", "particles"];

/// Every figure is the model's after every call, a request is refused only for want of room, and all
/// is back to zero at the end.
pub fn run(data: &[u8]) {
    let choices = &mut Choices::new(data);
    let model = BudgetModel::new(choices);
    let tester = &BudgetTester::new(model);
    let hooks: [_; COUNT] = array::from_fn(|index| {
        let hook = HookBehaviour::ALL.get(choices.below(HookBehaviour::ALL.len() + 1));
        hook.map(|&hook| move |pressure| tester.on_pressure(index, hook, pressure))
    });
    let budgets = Budgets::<COUNT>::try_new(array::from_fn(|index| {
        let account = model.0[index];
        let quota = Quota::new(NAMES[index], account.hard).soft(account.soft);
        let quota = account.parent.map_or(quota, |parent| quota.within(NAMES[parent]));
        hooks[index].as_ref().map_or(quota, |hook| quota.on_pressure(hook))
    }));
    assert_eq!(budgets.is_ok(), model.keeps_its_limits());
    let Ok(budgets) = &budgets else { return };
    tester.start(budgets);

    while choices.remain() {
        caught(|| match choices.below(16) {
            0 => tester.parent.fail_at(choices.any()),
            1 => tester.parent.fail_by_unwinding(choices.any()),
            2 => budgets.trim(),
            3..=5 => drop(tester.free_oldest(choices.below(COUNT))),
            6..=9 => tester.resize_oldest(choices.below(COUNT), choices.size(), choices.any()),
            _ => tester.allocate(choices.below(COUNT), choices.size(), choices.any()),
        });
        tester.assert_accounts_exact();
    }
    (0..COUNT).for_each(|index| while tester.free_oldest(index).is_some() {});
    tester.assert_accounts_exact();
    assert!(budgets.iter().all(|budget| budget.usage().used == 0));
}
