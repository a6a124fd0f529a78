//! The rules of nested budgets, worked out afresh at each question, in numbers that cannot overflow.

use crate::choices::Choices;

pub(super) const COUNT: usize = 5;

#[derive(Clone, Copy, Default)]
pub(super) struct ModelAccount {
    pub(super) parent: Option<usize>,
    pub(super) soft: usize,
    pub(super) hard: usize,
    own: u128,
    pub(super) peak: u128,
    pub(super) refusals: u64,
    pub(super) evictions: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct BudgetModel(pub(super) [ModelAccount; COUNT]);

impl BudgetModel {
    pub(super) fn new(choices: &mut Choices<'_>) -> Self {
        Self(std::array::from_fn(|index| ModelAccount {
            parent: choices.below(index + 1).checked_sub(1),
            soft: choices.size(),
            hard: choices.size(),
            ..ModelAccount::default()
        }))
    }

    pub(super) fn keeps_its_limits(&self) -> bool {
        let mut accounts = self.0.iter().enumerate();
        accounts.all(|(index, one)| one.soft <= one.hard && self.held(index) <= one.hard as u128)
    }

    pub(super) fn has_room(mut self, index: usize, bytes: usize) -> bool {
        self.0[index].own += bytes as u128;
        self.keeps_its_limits()
    }

    pub(super) fn emptied(self) -> Self {
        Self(self.0.map(|account| ModelAccount { own: 0, ..account }))
    }

    /// A block that is allocated or freed has no bytes on one side.
    pub(super) fn resize(&mut self, index: usize, from: usize, to: usize) {
        self.0[index].own = self.0[index].own + to as u128 - from as u128;
        for index in 0..COUNT {
            self.0[index].peak = self.0[index].peak.max(self.used(index));
        }
    }

    pub(super) fn used(&self, index: usize) -> u128 {
        self.0[index].own + self.children(index).map(|child| self.used(child)).sum::<u128>()
    }

    /// A child's soft limit is set aside for it, used or not.
    fn held(&self, index: usize) -> u128 {
        let claim = |child| self.held(child).max(self.0[child].soft as u128);
        self.0[index].own + self.children(index).map(claim).sum::<u128>()
    }

    fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        (index + 1..COUNT).filter(move |&child| self.0[child].parent == Some(index))
    }
}
