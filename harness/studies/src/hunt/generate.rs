//! Random patterns and parts of patterns. Nothing here knows of any allocator, or of any bad pattern.

use std::ops::RangeInclusive;

use super::limits::{BYTES_PER_WORK, HuntLimits, SMALLEST_BLOCK};
use super::pattern::{
    BlockKind, ChoiceOrder, GROUPS, GroupChoice, Pattern, PatternAction, PatternOp, Share, Stage,
};
use super::random::SearchRandom;

pub(super) const ROUNDS: RangeInclusive<u64> = 1..=1 << 14;
pub(super) const COUNTS: RangeInclusive<u64> = 1..=1 << 20;
pub(super) const RUNS: RangeInclusive<u64> = 1..=1024;
pub(super) const STRIDES: RangeInclusive<u64> = 2..=1024;
pub(super) const PERCENTS: RangeInclusive<u64> = 1..=400;
pub(super) const LARGEST_FILLER: u64 = 1 << 20;

/// The most work of a random pattern. It is given more only as more pays.
const STARTING_WORK: u64 = 1 << 16;

/// Makes and changes patterns.
pub(super) struct PatternGenerator<'a> {
    pub(super) random: SearchRandom,
    pub(super) limits: &'a HuntLimits,
    /// The work that a pattern may do at present.
    pub(super) budget: u64,
}

impl PatternGenerator<'_> {
    pub(super) fn pattern(&mut self) -> Pattern {
        let work = self.starting_work();
        let pattern = Pattern {
            stages: (0..self.random.skewed(1..=2)).map(|_| self.stage()).collect(),
            ceiling: self.ceiling(),
            filler: self.filler(),
            work: self.random.skewed(work / 4..=work),
            length: usize::MAX,
            seed: self.random.uniform(0..=u64::MAX),
        };
        self.repaired(pattern)
    }

    fn starting_work(&self) -> u64 {
        self.budget.min(STARTING_WORK)
    }

    /// Points each free and realloc at a group that has blocks, so that no trial is wasted on it.
    pub(super) fn repaired(&mut self, mut pattern: Pattern) -> Pattern {
        let mut filled = Vec::new();
        for op in pattern.ops_mut() {
            if let PatternAction::Allocate { kinds, .. } = &op.action {
                filled.extend(kinds.iter().map(|kind| kind.group));
            }
        }
        for op in pattern.ops_mut().filter(|_| !filled.is_empty()) {
            if let PatternAction::Free(choice) | PatternAction::Resize { choice, .. } =
                &mut op.action
                && !filled.contains(&choice.group)
            {
                choice.group = self.random.pick(&filled);
            }
        }
        pattern
    }

    /// Large enough that the fillers' calls are no more than the pattern's own may be.
    pub(super) fn filler(&mut self) -> u64 {
        let least = (self.limits.least_live / self.budget).clamp(1 << 10, LARGEST_FILLER);
        self.random.skewed(least..=LARGEST_FILLER)
    }

    /// A ratio is mostly highest with the least live, and a stall longest with the most.
    pub(super) fn ceiling(&mut self) -> u64 {
        match self.limits.least_live {
            0 => self.limits.most_live,
            least if self.random.one_in(4) => self.random.skewed(least..=self.limits.most_live),
            least => least,
        }
    }

    /// It begins by allocating, since there may be nothing yet to work on.
    pub(super) fn stage(&mut self) -> Stage {
        let mut ops = vec![PatternOp { thread: self.thread(), action: self.allocation() }];
        ops.extend((0..self.random.uniform(1..=4)).map(|_| self.op()));
        Stage { rounds: self.random.skewed(1..=1024), threads: self.threads(), ops }
    }

    pub(super) fn threads(&mut self) -> u64 {
        if self.random.one_in(4) { self.random.uniform(1..=self.limits.threads) } else { 1 }
    }

    pub(super) fn op(&mut self) -> PatternOp {
        let action = match self.random.uniform(1..=16) {
            1..=5 => self.allocation(),
            6..=11 => PatternAction::Free(self.choice()),
            12..=14 => PatternAction::Resize { choice: self.choice(), percent: self.percent() },
            15 => PatternAction::EndThread,
            _ => PatternAction::Frame,
        };
        PatternOp { thread: self.thread(), action }
    }

    /// Growing is as likely as shrinking.
    fn percent(&mut self) -> u64 {
        let grows = self.random.one_in(2);
        self.random.skewed(if grows { 101..=*PERCENTS.end() } else { *PERCENTS.start()..=99 })
    }

    fn thread(&mut self) -> u64 {
        if self.random.one_in(8) { self.random.skewed(1..=self.limits.threads) - 1 } else { 0 }
    }

    /// It leaves work over for the ops that follow.
    fn allocation(&mut self) -> PatternAction {
        let kinds: Vec<_> = (0..self.random.skewed(1..=2)).map(|_| self.kind()).collect();
        let blocks: u64 = kinds.iter().map(|kind| kind.run).sum();
        let bytes: u64 = kinds.iter().map(|kind| kind.run * kind.size).sum();
        let most = self.starting_work() / 4 / (1 + bytes / blocks / BYTES_PER_WORK);
        PatternAction::Allocate { count: self.random.skewed(1..=most.max(1)), kinds }
    }

    pub(super) fn kind(&mut self) -> BlockKind {
        BlockKind {
            group: self.group(),
            run: self.random.skewed(1..=64),
            size: self.random.skewed(self.sizes()),
            spread: self.spread(),
            drift: self.drift(),
            align: self.align(),
            zeroed: self.random.one_in(10),
        }
    }

    pub(super) fn sizes(&self) -> RangeInclusive<u64> {
        let HuntLimits { least_live, largest_block, .. } = *self.limits;
        SMALLEST_BLOCK..=if least_live == 0 { largest_block } else { largest_block.min(least_live) }
    }

    /// The first groups are likelier, so that ops tend to meet.
    pub(super) fn group(&mut self) -> usize {
        self.random.skewed(1..=GROUPS as u64) as usize - 1
    }

    pub(super) fn spread(&mut self) -> u64 {
        if self.random.one_in(3) { self.random.skewed(4..=3200) } else { 0 }
    }

    pub(super) fn drift(&mut self) -> i64 {
        match self.random.uniform(1..=6) {
            1..=2 => self.random.skewed(1..=1500) as i64,
            3 => -(self.random.skewed(1..=600) as i64),
            _ => 0,
        }
    }

    pub(super) fn align(&mut self) -> Option<u64> {
        self.random.one_in(5).then(|| 1 << self.random.uniform(5..=16))
    }

    fn choice(&mut self) -> GroupChoice {
        let (group, share, order) = (self.group(), self.share(), self.order());
        GroupChoice { group, only_new: self.random.one_in(2), share, order }
    }

    pub(super) fn share(&mut self) -> Share {
        match self.random.uniform(1..=6) {
            1..=2 => Share::All,
            3..=4 => Share::AllButOneIn(self.random.skewed(STRIDES)),
            5 => Share::OneIn(self.random.skewed(2..=16)),
            _ => Share::Percent(self.random.uniform(1..=99)),
        }
    }

    pub(super) fn order(&mut self) -> ChoiceOrder {
        self.random.pick(&[ChoiceOrder::Oldest, ChoiceOrder::Newest, ChoiceOrder::Random])
    }
}
