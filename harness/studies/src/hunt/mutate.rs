//! New patterns from old ones.

use super::generate::{COUNTS, PERCENTS, PatternGenerator, ROUNDS, RUNS, STRIDES};
use super::pattern::{BlockKind, GroupChoice, Pattern, PatternAction, PatternOp, Share, Stage};
use super::simplify::simpler;

/// A pattern must stay short enough to read.
const MOST_STAGES: usize = 3;
const MOST_OPS: usize = 6;
const MOST_KINDS: usize = 3;

/// The ways to give a pattern more to do.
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

impl PatternGenerator<'_> {
    /// A few changes to `parent`, which may take parts from `mate`.
    pub(super) fn child(&mut self, parent: &Pattern, mate: &Pattern) -> Pattern {
        let mut child = self.renewed(parent);
        if self.random.one_in(8) {
            let mut variants = simpler(&child);
            self.random.shuffle(&mut variants);
            return variants.pop().unwrap_or(child);
        }
        for _ in 0..self.random.skewed(1..=4) {
            let stage = self.random.index(child.stages.len());
            match self.random.uniform(1..=20) {
                1 => self.change_stages(&mut child.stages, mate),
                2..=3 => self.change_whole(&mut child),
                4..=6 => self.change_ops(&mut child.stages[stage].ops, mate),
                7..=9 => self.change_loop(&mut child.stages[stage]),
                _ => {
                    let ops = &mut child.stages[stage].ops;
                    let op = self.random.index(ops.len());
                    self.change_op(&mut ops[op]);
                }
            }
        }
        self.repaired(child)
    }

    pub(super) fn grown(&self, parent: &Pattern, growth: Growth) -> Pattern {
        let mut child = self.renewed(&Pattern { work: parent.work * 2, ..parent.clone() });
        if let Growth::Longer | Growth::Finer = growth {
            for stage in child.stages.iter_mut().filter(|stage| stage.rounds > 1) {
                stage.rounds = (stage.rounds * 2).min(*ROUNDS.end());
            }
        }
        for op in child.ops_mut() {
            let PatternAction::Allocate { count, kinds } = &mut op.action else { continue };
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

    fn renewed(&self, parent: &Pattern) -> Pattern {
        Pattern { work: parent.work.min(self.budget), length: usize::MAX, ..parent.clone() }
    }

    fn change_whole(&mut self, pattern: &mut Pattern) {
        match self.random.uniform(1..=6) {
            1 => pattern.ceiling = self.ceiling(),
            2 => pattern.filler = self.filler(),
            _ => {
                let growth = self.random.pick(&Growth::ALL);
                *pattern = self.grown(pattern, growth);
            }
        }
    }

    fn change_stages(&mut self, stages: &mut Vec<Stage>, mate: &Pattern) {
        let new = match self.random.uniform(1..=3) {
            1 => self.stage(),
            2 => Stage { rounds: 1, threads: 1, ops: vec![self.op()] },
            _ => self.stage_of(mate).clone(),
        };
        self.edit(stages, new, MOST_STAGES);
    }

    fn change_ops(&mut self, ops: &mut Vec<PatternOp>, mate: &Pattern) {
        let donors = &self.stage_of(mate).ops;
        let new = match self.random.one_in(3) {
            true => donors[self.random.index(donors.len())].clone(),
            false => self.op(),
        };
        self.edit(ops, new, MOST_OPS);
    }

    fn stage_of<'p>(&mut self, pattern: &'p Pattern) -> &'p Stage {
        &pattern.stages[self.random.index(pattern.stages.len())]
    }

    /// Removes, moves, inserts or replaces an item, and leaves from one to `most`.
    fn edit<T>(&mut self, items: &mut Vec<T>, new: T, most: usize) {
        let (length, index) = (items.len(), self.random.index(items.len()));
        match self.random.uniform(1..=6) {
            1..=2 if length > 1 => drop(items.remove(index)),
            3 if length > 1 => items.swap(index, (index + 1) % length),
            1..=5 if length < most => items.insert(self.random.index(length + 1), new),
            _ => items[index] = new,
        }
    }

    fn change_loop(&mut self, stage: &mut Stage) {
        match self.random.one_in(3) {
            true => stage.threads = self.random.nudge(stage.threads, 1..=self.limits.threads),
            false => stage.rounds = self.random.nudge(stage.rounds, ROUNDS),
        }
    }

    fn change_op(&mut self, op: &mut PatternOp) {
        match &mut op.action {
            _ if self.random.one_in(12) => {
                op.thread = self.random.skewed(1..=self.limits.threads) - 1;
            }
            PatternAction::Allocate { count, kinds } => match self.random.uniform(1..=8) {
                1..=2 => *count = self.random.nudge(*count, COUNTS),
                3 => {
                    let new = self.kind();
                    self.edit(kinds, new, MOST_KINDS);
                }
                _ => {
                    let kind = self.random.index(kinds.len());
                    self.change_kind(&mut kinds[kind]);
                }
            },
            PatternAction::Resize { percent, .. } if self.random.one_in(2) => {
                *percent = self.random.nudge(*percent, PERCENTS);
            }
            PatternAction::Free(choice) | PatternAction::Resize { choice, .. } => {
                self.change_choice(choice)
            }
            PatternAction::EndThread | PatternAction::Frame => *op = self.op(),
        }
    }

    fn change_kind(&mut self, kind: &mut BlockKind) {
        match self.random.uniform(1..=12) {
            1..=4 => kind.size = self.random.nudge(kind.size, self.sizes()),
            5 => kind.run = self.random.nudge(kind.run, RUNS),
            6 => kind.group = self.group(),
            7 => kind.spread = self.spread(),
            8..=9 if kind.drift > 0 => {
                kind.drift = self.random.nudge(kind.drift.unsigned_abs(), 1..=3000) as i64;
            }
            8..=10 => kind.drift = self.drift(),
            11 => kind.align = self.align(),
            _ => kind.zeroed = !kind.zeroed,
        }
    }

    fn change_choice(&mut self, choice: &mut GroupChoice) {
        match (self.random.uniform(1..=7), &mut choice.share) {
            (1, _) => choice.group = self.group(),
            (2, _) => choice.only_new = !choice.only_new,
            (3, _) => choice.order = self.order(),
            (4..=6, Share::OneIn(stride) | Share::AllButOneIn(stride)) => {
                *stride = self.random.nudge(*stride, STRIDES);
            }
            (4..=6, Share::Percent(percent)) => *percent = self.random.nudge(*percent, 1..=99),
            _ => choice.share = self.share(),
        }
    }
}
