//! New recipes from old ones.

use super::invent::{Breeder, COUNTS, PERCENTS, ROUNDS, RUNS, STRIDES};
use super::recipe::{Action, Choice, Kind, Phase, Recipe, Share, Stage};
use super::simplify::{simpler};

/// A recipe must stay short enough to read.
const MOST_STAGES: usize = 3;
const MOST_PHASES: usize = 6;
const MOST_KINDS: usize = 3;

/// The ways to give a recipe more to do.
#[derive(Clone, Copy)]
pub(super) enum Growth {
    /// Twice the rounds.
    Longer,
    /// Twice the rounds, over the same range of sizes.
    Finer,
    /// Twice the blocks.
    Wider,
    /// Twice the blocks, in the same bytes.
    Denser,
}

impl Growth {
    pub(super) const ALL: [Self; 4] = [Self::Longer, Self::Finer, Self::Wider, Self::Denser];
}

impl Breeder<'_> {
    /// A few changes to `parent`, which may take parts from `mate`.
    pub(super) fn child(&mut self, parent: &Recipe, mate: &Recipe) -> Recipe {
        let mut child = self.renewed(parent);
        if self.dice.one_in(8) {
            let mut variants = simpler(&child);
            self.dice.shuffle(&mut variants);
            return variants.pop().unwrap_or(child);
        }
        for _ in 0..self.dice.skewed(1..=4) {
            let stage = self.dice.index(child.stages.len());
            match self.dice.uniform(1..=20) {
                1 => self.change_stages(&mut child.stages, mate),
                2..=3 => self.change_whole(&mut child),
                4..=6 => self.change_phases(&mut child.stages[stage].phases, mate),
                7..=9 => self.change_loop(&mut child.stages[stage]),
                _ => {
                    let phases = &mut child.stages[stage].phases;
                    let phase = self.dice.index(phases.len());
                    self.change_phase(&mut phases[phase]);
                }
            }
        }
        self.mended(child)
    }

    pub(super) fn grown(&self, parent: &Recipe, growth: Growth) -> Recipe {
        let mut child = self.renewed(&Recipe { work: parent.work * 2, ..parent.clone() });
        if let Growth::Longer | Growth::Finer = growth {
            for stage in child.stages.iter_mut().filter(|stage| stage.rounds > 1) {
                stage.rounds = (stage.rounds * 2).min(*ROUNDS.end());
            }
        }
        for phase in child.phases_mut() {
            let Action::Allocate { count, kinds } = &mut phase.action else { continue };
            if let Growth::Wider | Growth::Denser = growth {
                *count = (*count * 2).min(*COUNTS.end());
            }
            for kind in kinds {
                match growth {
                    Growth::Finer => kind.drift -= kind.drift / 2,
                    Growth::Denser => kind.size = (kind.size / 2).max(*self.sizes().start()),
                    Growth::Longer | Growth::Wider => {}
                }
            }
        }
        child
    }

    fn renewed(&self, parent: &Recipe) -> Recipe {
        Recipe { work: parent.work.min(self.allowance), length: usize::MAX, ..parent.clone() }
    }

    fn change_whole(&mut self, recipe: &mut Recipe) {
        match self.dice.uniform(1..=6) {
            1 => recipe.ceiling = self.ceiling(),
            2 => recipe.filler = self.filler(),
            _ => {
                let growth = self.dice.pick(&Growth::ALL);
                *recipe = self.grown(recipe, growth);
            }
        }
    }

    fn change_stages(&mut self, stages: &mut Vec<Stage>, mate: &Recipe) {
        let new = match self.dice.uniform(1..=3) {
            1 => self.stage(),
            2 => Stage { rounds: 1, crew: 1, phases: vec![self.phase()] },
            _ => self.stage_of(mate).clone(),
        };
        self.edit(stages, new, MOST_STAGES);
    }

    fn change_phases(&mut self, phases: &mut Vec<Phase>, mate: &Recipe) {
        let donors = &self.stage_of(mate).phases;
        let new = match self.dice.one_in(3) {
            true => donors[self.dice.index(donors.len())].clone(),
            false => self.phase(),
        };
        self.edit(phases, new, MOST_PHASES);
    }

    fn stage_of<'r>(&mut self, recipe: &'r Recipe) -> &'r Stage {
        &recipe.stages[self.dice.index(recipe.stages.len())]
    }

    /// Removes, moves, inserts or replaces an item, and leaves from one to `most`.
    fn edit<T>(&mut self, items: &mut Vec<T>, new: T, most: usize) {
        let (length, index) = (items.len(), self.dice.index(items.len()));
        match self.dice.uniform(1..=6) {
            1..=2 if length > 1 => drop(items.remove(index)),
            3 if length > 1 => items.swap(index, (index + 1) % length),
            1..=5 if length < most => items.insert(self.dice.index(length + 1), new),
            _ => items[index] = new,
        }
    }

    fn change_loop(&mut self, stage: &mut Stage) {
        match self.dice.one_in(3) {
            true => stage.crew = self.dice.nudge(stage.crew, 1..=self.limits.threads),
            false => stage.rounds = self.dice.nudge(stage.rounds, ROUNDS),
        }
    }

    fn change_phase(&mut self, phase: &mut Phase) {
        match &mut phase.action {
            _ if self.dice.one_in(12) => {
                phase.thread = self.dice.skewed(1..=self.limits.threads) - 1;
            }
            Action::Allocate { count, kinds } => match self.dice.uniform(1..=8) {
                1..=2 => *count = self.dice.nudge(*count, COUNTS),
                3 => {
                    let new = self.kind();
                    self.edit(kinds, new, MOST_KINDS);
                }
                _ => {
                    let kind = self.dice.index(kinds.len());
                    self.change_kind(&mut kinds[kind]);
                }
            },
            Action::Resize { percent, .. } if self.dice.one_in(2) => {
                *percent = self.dice.nudge(*percent, PERCENTS);
            }
            Action::Free(choice) | Action::Resize { choice, .. } => self.change_choice(choice),
            Action::EndThread | Action::Frame => *phase = self.phase(),
        }
    }

    fn change_kind(&mut self, kind: &mut Kind) {
        match self.dice.uniform(1..=12) {
            1..=4 => kind.size = self.dice.nudge(kind.size, self.sizes()),
            5 => kind.run = self.dice.nudge(kind.run, RUNS),
            6 => kind.group = self.group(),
            7 => kind.spread = self.spread(),
            8..=9 if kind.drift > 0 => {
                kind.drift = self.dice.nudge(kind.drift.unsigned_abs(), 1..=3000) as i64;
            }
            8..=10 => kind.drift = self.drift(),
            11 => kind.align = self.align(),
            _ => kind.zeroed = !kind.zeroed,
        }
    }

    fn change_choice(&mut self, choice: &mut Choice) {
        match (self.dice.uniform(1..=7), &mut choice.share) {
            (1, _) => choice.group = self.group(),
            (2, _) => choice.only_new = !choice.only_new,
            (3, _) => choice.order = self.order(),
            (4..=6, Share::OneIn(stride) | Share::AllButOneIn(stride)) => {
                *stride = self.dice.nudge(*stride, STRIDES);
            }
            (4..=6, Share::Percent(percent)) => *percent = self.dice.nudge(*percent, 1..=99),
            _ => choice.share = self.share(),
        }
    }
}
