//! Runs a recipe. Whatever it says, the trace is valid, is within the limits, and begins with an
//! allocation.

use super::steps::{Op, Step};
use super::{steps};
use super::recipe::{Action, Choice, GROUPS, Kind, Order, Phase, Recipe, Share};
use super::dice::{Dice};
use super::limits::{BYTES_PER_WORK, Limits, SMALLEST_BLOCK};

/// The work of starting a thread, and of handing over to another.
const THREAD_START_WORK: u64 = 200;
const HAND_OVER_WORK: u64 = 20;
/// Looking at this many blocks is a unit of work, so that no idle loop runs for long.
const LOOKS_PER_WORK: u64 = 64;

/// A recipe with its trace.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) recipe: Recipe,
    pub(super) steps: Vec<Step>,
    /// The work that it did.
    pub(super) work: u64,
    /// What each phase of each stage came to.
    pub(super) tallies: Vec<Vec<Tally>>,
    /// The steps that were only added to reach the least live bytes.
    pub(super) fillers: usize,
    /// The events that were dropped after expansion.
    pub(super) dropped: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// The rounds up to the last in which it did anything.
    pub(super) rounds: u64,
    pub(super) events: u64,
    /// Whether the ceiling on live bytes ever stopped it.
    pub(super) met_ceiling: bool,
    /// The least and greatest size of each kind that it made.
    pub(super) sizes: Vec<Option<[u64; 2]>>,
}

pub(super) fn expand(recipe: Recipe, limits: &Limits) -> Candidate {
    let allowed_bytes = recipe.work.min(limits.most_work) * BYTES_PER_WORK;
    let mut run = Run {
        largest_block: limits.largest_block.min(allowed_bytes),
        dice: Dice::new(recipe.seed),
        ceiling: recipe.ceiling.min(limits.most_live),
        length: recipe.length,
        bytes_left: allowed_bytes,
        steps: Vec::new(),
        groups: Default::default(),
        is_alive: vec![false; limits.threads as usize],
        lane: 0,
        live: 0,
        born: 0,
    };
    let mut tallies = Vec::new();
    for stage in &recipe.stages {
        let mut of_stage = vec![Tally::default(); stage.phases.len()];
        for round in 0..stage.rounds {
            for (phase, tally) in stage.phases.iter().zip(&mut of_stage) {
                run.lane = ((round % stage.crew + phase.thread) % limits.threads) as u8;
                run.play(phase, round, tally);
            }
        }
        tallies.push(of_stage);
    }
    let work = (allowed_bytes - run.bytes_left) / BYTES_PER_WORK;
    let (own, mut steps) = (run.steps.len(), run.steps);
    steps::top_up(&mut steps, limits.least_live, recipe.filler);
    Candidate { recipe, fillers: steps.len() - own, steps, work, tallies, dropped: 0 }
}

struct Run {
    /// Within the recipe's work too, or one call could take longer than the whole trace may.
    largest_block: u64,
    dice: Dice,
    ceiling: u64,
    length: usize,
    /// The work that remains, as bytes.
    bytes_left: u64,
    steps: Vec<Step>,
    groups: [Group; GROUPS],
    is_alive: Vec<bool>,
    lane: u8,
    live: u64,
    born: u32,
}

#[derive(Default)]
struct Group {
    /// Oldest first.
    members: Vec<Member>,
    /// How many of them have been spared by a free.
    spared: usize,
}

#[derive(Clone, Copy)]
struct Member {
    block: u32,
    /// 0 once it is freed.
    size: u64,
    align: Option<u32>,
}

impl Run {
    fn play(&mut self, phase: &Phase, round: u64, tally: &mut Tally) {
        let before = self.steps.len();
        match &phase.action {
            _ if self.is_over() => {}
            Action::Allocate { count, kinds } => self.allocate(*count, kinds, round, tally),
            Action::Free(choice) => self.free(choice),
            Action::Resize { choice, percent } => self.resize(choice, *percent, tally),
            Action::EndThread => self.end_thread(),
            Action::Frame if self.steps.is_empty() => {}
            Action::Frame => self.push(Op::Frame, 0),
        }
        if self.steps.len() > before {
            tally.rounds = round + 1;
            tally.events += (self.steps.len() - before) as u64;
        }
    }

    fn allocate(&mut self, count: u64, kinds: &[Kind], round: u64, tally: &mut Tally) {
        tally.sizes.resize(kinds.len(), None);
        let drifted = |kind: &Kind| {
            let factor = (1.0 + kind.drift as f64 / 1000.0).powf(round as f64);
            (kind.size as f64 * factor).min(self.largest_block as f64) as u64
        };
        let least_sizes: Vec<_> = kinds.iter().map(drifted).collect();
        let runs = kinds.iter().enumerate().cycle();
        let turns = runs.flat_map(|turn| std::iter::repeat_n(turn, turn.1.run as usize));
        for (index, &Kind { group, spread, align, zeroed, .. }) in turns.take(count as usize) {
            let least = least_sizes[index];
            let drawn = self.dice.uniform(least..=least + least * spread / 100);
            let align = align.filter(|&align| u64::from(align) <= self.largest_block);
            let size = self.allowed_size(drawn, align);
            let fits = self.live + size <= self.ceiling;
            tally.met_ceiling |= !fits;
            if self.is_over() || !fits {
                break;
            }
            let block = self.born;
            (self.live, self.born) = (self.live + size, block + 1);
            self.groups[group].members.push(Member { block, size, align });
            self.push(Op::Alloc { block, size, align, zeroed }, size);
            let [low, high] = tally.sizes[index].unwrap_or([size; 2]);
            tally.sizes[index] = Some([low.min(size), high.max(size)]);
        }
    }

    /// No block is smaller than its alignment, or mere padding would be the worst fragmentation.
    fn allowed_size(&self, size: u64, align: Option<u32>) -> u64 {
        size.clamp(align.map_or(SMALLEST_BLOCK, u64::from), self.largest_block)
    }

    fn free(&mut self, choice: &Choice) {
        for index in self.choose(choice) {
            if self.is_over() {
                break;
            }
            let member = &mut self.groups[choice.group].members[index];
            self.live -= std::mem::take(&mut member.size);
            let block = member.block;
            self.push(Op::Free { block }, 0);
        }
        let Group { members, spared } = &mut self.groups[choice.group];
        let first = if choice.only_new { *spared } else { 0 };
        members.extract_if(first.., |member| member.size == 0).for_each(drop);
        *spared = members.len();
    }

    fn resize(&mut self, choice: &Choice, percent: u64, tally: &mut Tally) {
        for index in self.choose(choice) {
            let Member { block, size: old, align } = self.groups[choice.group].members[index];
            let size = self.allowed_size(old * percent / 100, align);
            let fits = self.live - old + size <= self.ceiling;
            tally.met_ceiling |= !fits;
            if self.is_over() || !fits {
                break;
            }
            if size == old {
                continue;
            }
            self.live = self.live - old + size;
            self.groups[choice.group].members[index].size = size;
            self.push(Op::Realloc { block, size }, size);
        }
    }

    /// Indices into the group.
    fn choose(&mut self, choice: &Choice) -> Vec<usize> {
        let Group { members, spared } = &self.groups[choice.group];
        let range = if choice.only_new { *spared } else { 0 }..members.len();
        let is_chosen = |place: u64| match choice.share {
            Share::OneIn(stride) => place.is_multiple_of(stride),
            Share::AllButOneIn(stride) => !place.is_multiple_of(stride),
            Share::All | Share::Percent(_) => true,
        };
        let first = range.start;
        self.spend(range.len() as u64 * BYTES_PER_WORK / LOOKS_PER_WORK);
        let mut chosen: Vec<_> = range.filter(|index| is_chosen((index - first) as u64)).collect();
        match choice.order {
            Order::Oldest => {}
            Order::Newest => chosen.reverse(),
            Order::Random => self.dice.shuffle(&mut chosen),
        }
        if let Share::Percent(percent) = choice.share {
            chosen.truncate((chosen.len() * percent as usize).div_ceil(100));
        }
        chosen
    }

    /// The first thread is the process's own, and cannot end.
    fn end_thread(&mut self) {
        let is_first = self.steps.first().is_none_or(|step| step.lane == self.lane);
        if self.is_alive[usize::from(self.lane)] && !is_first {
            self.push(Op::EndThread, 0);
        }
    }

    fn push(&mut self, op: Op, written: u64) {
        let lane = self.lane;
        let was_alive =
            std::mem::replace(&mut self.is_alive[usize::from(lane)], op != Op::EndThread);
        let work = match self.steps.last() {
            _ if !was_alive => THREAD_START_WORK,
            Some(last) if last.lane != lane => HAND_OVER_WORK,
            _ => 1,
        };
        self.spend(work * BYTES_PER_WORK + written);
        self.steps.push(Step { lane, op });
    }

    fn spend(&mut self, bytes: u64) {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
    }

    fn is_over(&self) -> bool {
        self.bytes_left == 0 || self.steps.len() >= self.length
    }
}
