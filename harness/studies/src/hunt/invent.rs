//! Random recipes and parts of recipes. Nothing here knows of any allocator, or of any bad pattern.

use std::ops::{RangeInclusive};

use super::recipe::{Action, Choice, GROUPS, Kind, Order, Phase, Recipe, Share, Stage};
use super::dice::{Dice};
use super::limits::{BYTES_PER_WORK, Limits, SMALLEST_BLOCK};

pub(super) const ROUNDS: RangeInclusive<u64> = 1..=1 << 14;
pub(super) const COUNTS: RangeInclusive<u64> = 1..=1 << 20;
pub(super) const RUNS: RangeInclusive<u64> = 1..=1024;
pub(super) const STRIDES: RangeInclusive<u64> = 2..=1024;
pub(super) const PERCENTS: RangeInclusive<u64> = 1..=400;
pub(super) const LARGEST_FILLER: u64 = 1 << 20;

/// The most work of a random recipe. It is given more only as more pays.
const STARTING_WORK: u64 = 1 << 16;

/// Makes and changes recipes.
pub(super) struct Breeder<'a> {
    pub(super) dice: Dice,
    pub(super) limits: &'a Limits,
    /// The work that a recipe may do at present.
    pub(super) allowance: u64,
}

impl Breeder<'_> {
    pub(super) fn recipe(&mut self) -> Recipe {
        let work = self.starting_work();
        let recipe = Recipe {
            stages: (0..self.dice.skewed(1..=2)).map(|_| self.stage()).collect(),
            ceiling: self.ceiling(),
            filler: self.filler(),
            work: self.dice.skewed(work / 4..=work),
            length: usize::MAX,
            seed: self.dice.uniform(0..=u64::MAX),
        };
        self.mended(recipe)
    }

    fn starting_work(&self) -> u64 {
        self.allowance.min(STARTING_WORK)
    }

    /// Points each free and realloc at a group that has blocks, so that no trial is wasted on it.
    pub(super) fn mended(&mut self, mut recipe: Recipe) -> Recipe {
        let mut filled = Vec::new();
        for phase in recipe.phases_mut() {
            if let Action::Allocate { kinds, .. } = &phase.action {
                filled.extend(kinds.iter().map(|kind| kind.group));
            }
        }
        for phase in recipe.phases_mut().filter(|_| !filled.is_empty()) {
            if let Action::Free(choice) | Action::Resize { choice, .. } = &mut phase.action
                && !filled.contains(&choice.group)
            {
                choice.group = self.dice.pick(&filled);
            }
        }
        recipe
    }

    /// Large enough that the fillers' calls are no more than the recipe's own may be.
    pub(super) fn filler(&mut self) -> u64 {
        let least = (self.limits.least_live / self.allowance).clamp(1 << 10, LARGEST_FILLER);
        self.dice.skewed(least..=LARGEST_FILLER)
    }

    /// A ratio is mostly highest with the least live, and a stall longest with the most.
    pub(super) fn ceiling(&mut self) -> u64 {
        match self.limits.least_live {
            0 => self.limits.most_live,
            least if self.dice.one_in(4) => self.dice.skewed(least..=self.limits.most_live),
            least => least,
        }
    }

    /// It begins by allocating, since there may be nothing yet to work on.
    pub(super) fn stage(&mut self) -> Stage {
        let mut phases = vec![Phase { thread: self.thread(), action: self.allocation() }];
        phases.extend((0..self.dice.uniform(1..=4)).map(|_| self.phase()));
        Stage { rounds: self.dice.skewed(1..=1024), crew: self.crew(), phases }
    }

    pub(super) fn crew(&mut self) -> u64 {
        if self.dice.one_in(4) { self.dice.uniform(1..=self.limits.threads) } else { 1 }
    }

    pub(super) fn phase(&mut self) -> Phase {
        let action = match self.dice.uniform(1..=16) {
            1..=5 => self.allocation(),
            6..=11 => Action::Free(self.choice()),
            12..=14 => Action::Resize { choice: self.choice(), percent: self.percent() },
            15 => Action::EndThread,
            _ => Action::Frame,
        };
        Phase { thread: self.thread(), action }
    }

    /// Growing is as likely as shrinking.
    fn percent(&mut self) -> u64 {
        let grows = self.dice.one_in(2);
        self.dice.skewed(if grows { 101..=*PERCENTS.end() } else { *PERCENTS.start()..=99 })
    }

    fn thread(&mut self) -> u64 {
        if self.dice.one_in(8) { self.dice.skewed(1..=self.limits.threads) - 1 } else { 0 }
    }

    /// It leaves work over for the phases that follow.
    fn allocation(&mut self) -> Action {
        let kinds: Vec<_> = (0..self.dice.skewed(1..=2)).map(|_| self.kind()).collect();
        let blocks: u64 = kinds.iter().map(|kind| kind.run).sum();
        let bytes: u64 = kinds.iter().map(|kind| kind.run * kind.size).sum();
        let most = self.starting_work() / 4 / (1 + bytes / blocks / BYTES_PER_WORK);
        Action::Allocate { count: self.dice.skewed(1..=most.max(1)), kinds }
    }

    pub(super) fn kind(&mut self) -> Kind {
        Kind {
            group: self.group(),
            run: self.dice.skewed(1..=64),
            size: self.dice.skewed(self.sizes()),
            spread: self.spread(),
            drift: self.drift(),
            align: self.align(),
            zeroed: self.dice.one_in(10),
        }
    }

    pub(super) fn sizes(&self) -> RangeInclusive<u64> {
        let Limits { least_live, largest_block, .. } = *self.limits;
        SMALLEST_BLOCK..=if least_live == 0 { largest_block } else { largest_block.min(least_live) }
    }

    /// The first groups are likelier, so that phases tend to meet.
    pub(super) fn group(&mut self) -> usize {
        self.dice.skewed(1..=GROUPS as u64) as usize - 1
    }

    pub(super) fn spread(&mut self) -> u64 {
        if self.dice.one_in(3) { self.dice.skewed(4..=3200) } else { 0 }
    }

    pub(super) fn drift(&mut self) -> i64 {
        match self.dice.uniform(1..=6) {
            1..=2 => self.dice.skewed(1..=1500) as i64,
            3 => -(self.dice.skewed(1..=600) as i64),
            _ => 0,
        }
    }

    pub(super) fn align(&mut self) -> Option<u32> {
        self.dice.one_in(5).then(|| 1 << self.dice.uniform(5..=16))
    }

    fn choice(&mut self) -> Choice {
        let (group, share, order) = (self.group(), self.share(), self.order());
        Choice { group, only_new: self.dice.one_in(2), share, order }
    }

    pub(super) fn share(&mut self) -> Share {
        match self.dice.uniform(1..=6) {
            1..=2 => Share::All,
            3..=4 => Share::AllButOneIn(self.dice.skewed(STRIDES)),
            5 => Share::OneIn(self.dice.skewed(2..=16)),
            _ => Share::Percent(self.dice.uniform(1..=99)),
        }
    }

    pub(super) fn order(&mut self) -> Order {
        self.dice.pick(&[Order::Oldest, Order::Newest, Order::Random])
    }
}
