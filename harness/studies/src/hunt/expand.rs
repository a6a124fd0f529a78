//! Runs a pattern. Whatever it says, the trace is valid, is within the limits, and begins with an
//! allocation.

use std::ops::RangeInclusive;

use unheap_check::editable::{Step, StepAction};
use unheap_trace::Lifetime;

use super::limits::{BYTES_PER_WORK, HuntLimits, SMALLEST_BLOCK};
use super::pattern::{
    BlockKind, ChoiceOrder, GROUPS, GroupChoice, Pattern, PatternAction, PatternOp, Share,
};
use super::random::SearchRandom;
use super::steps;

/// The work of starting a thread, and of handing over to another.
const THREAD_START_WORK: u64 = 200;
const HAND_OVER_WORK: u64 = 20;
/// Looking at this many blocks is a unit of work, so that no idle loop runs for long.
const LOOKS_PER_WORK: u64 = 64;

/// A pattern with its trace.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) pattern: Pattern,
    pub(super) steps: Vec<Step>,
    pub(super) work: u64,
    /// What each op of each stage came to.
    pub(super) op_totals: Vec<Vec<OpTotals>>,
    /// The steps that were only added to reach the least live bytes.
    pub(super) fillers: usize,
    /// The events that were dropped after expansion.
    pub(super) dropped: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct OpTotals {
    /// The rounds up to the last in which it did anything.
    pub(super) rounds: u64,
    pub(super) events: u64,
    /// Whether the ceiling on live bytes ever stopped it.
    pub(super) met_ceiling: bool,
    /// The least and greatest size of each kind that it made.
    pub(super) sizes: Vec<Option<RangeInclusive<u64>>>,
}

pub(super) fn expand(pattern: Pattern, limits: &HuntLimits) -> Candidate {
    let allowed_bytes = pattern.work.min(limits.most_work) * BYTES_PER_WORK;
    let mut run = Expander {
        largest_block: limits.largest_block.min(allowed_bytes),
        random: SearchRandom::new(pattern.seed),
        ceiling: pattern.ceiling.min(limits.most_live),
        length: pattern.length,
        bytes_left: allowed_bytes,
        steps: Vec::new(),
        groups: Default::default(),
        is_alive: vec![false; limits.threads as usize],
        thread: 0,
        live: 0,
        next_block: 0,
    };
    let mut op_totals = Vec::new();
    for stage in &pattern.stages {
        let mut of_stage = vec![OpTotals::default(); stage.ops.len()];
        for round in 0..stage.rounds {
            for (op, totals) in stage.ops.iter().zip(&mut of_stage) {
                run.thread = ((round % stage.threads + op.thread) % limits.threads) as u32;
                run.play(op, round, totals);
            }
        }
        op_totals.push(of_stage);
    }
    let work = (allowed_bytes - run.bytes_left) / BYTES_PER_WORK;
    let (own, mut steps) = (run.steps.len(), run.steps);
    steps::top_up(&mut steps, limits.least_live, pattern.filler);
    Candidate { pattern, fillers: steps.len() - own, steps, work, op_totals, dropped: 0 }
}

struct Expander {
    /// Within the pattern's work too, or one call could take longer than the whole trace may.
    largest_block: u64,
    random: SearchRandom,
    ceiling: u64,
    length: usize,
    /// The work that remains, as bytes.
    bytes_left: u64,
    steps: Vec<Step>,
    groups: [Group; GROUPS],
    is_alive: Vec<bool>,
    thread: u32,
    live: u64,
    next_block: u64,
}

#[derive(Default)]
struct Group {
    /// Oldest first.
    members: Vec<GroupBlock>,
    /// How many of them have been spared by a free.
    spared: usize,
}

#[derive(Clone, Copy)]
struct GroupBlock {
    block: u64,
    /// 0 once it is freed.
    size: u64,
    align: Option<u64>,
}

impl Expander {
    fn play(&mut self, op: &PatternOp, round: u64, totals: &mut OpTotals) {
        let before = self.steps.len();
        match &op.action {
            _ if self.is_over() => {}
            PatternAction::Allocate { count, kinds } => self.allocate(*count, kinds, round, totals),
            PatternAction::Free(choice) => self.free(choice),
            PatternAction::Resize { choice, percent } => self.resize(choice, *percent, totals),
            PatternAction::EndThread => self.end_thread(),
            PatternAction::Frame if self.steps.is_empty() => {}
            PatternAction::Frame => self.push(StepAction::Frame, 0),
        }
        if self.steps.len() > before {
            totals.rounds = round + 1;
            totals.events += (self.steps.len() - before) as u64;
        }
    }

    fn allocate(&mut self, count: u64, kinds: &[BlockKind], round: u64, totals: &mut OpTotals) {
        totals.sizes.resize(kinds.len(), None);
        let drifted = |kind: &BlockKind| {
            let factor = (1.0 + kind.drift as f64 / 1000.0).powf(round as f64);
            (kind.size as f64 * factor).min(self.largest_block as f64) as u64
        };
        let least_sizes: Vec<_> = kinds.iter().map(drifted).collect();
        let runs = kinds.iter().enumerate().cycle();
        let turns = runs.flat_map(|turn| std::iter::repeat_n(turn, turn.1.run as usize));
        for (index, &BlockKind { group, spread, align, zeroed, .. }) in turns.take(count as usize) {
            let least = least_sizes[index];
            let drawn = self.random.uniform(least..=least + least * spread / 100);
            let align = align.filter(|&align| align <= self.largest_block);
            let size = self.allowed_size(drawn, align);
            let fits = self.live + size <= self.ceiling;
            totals.met_ceiling |= !fits;
            if self.is_over() || !fits {
                break;
            }
            let block = self.next_block;
            (self.live, self.next_block) = (self.live + size, block + 1);
            self.groups[group].members.push(GroupBlock { block, size, align });
            let lifetime = Lifetime::Heap;
            self.push(StepAction::Alloc { block, size, align, zeroed, lifetime }, size);
            let sizes = totals.sizes[index].get_or_insert(size..=size);
            *sizes = size.min(*sizes.start())..=size.max(*sizes.end());
        }
    }

    /// No block is smaller than its alignment, or mere padding would be the worst fragmentation.
    fn allowed_size(&self, size: u64, align: Option<u64>) -> u64 {
        size.clamp(align.unwrap_or(SMALLEST_BLOCK), self.largest_block)
    }

    fn free(&mut self, choice: &GroupChoice) {
        for index in self.choose(choice) {
            if self.is_over() {
                break;
            }
            let member = &mut self.groups[choice.group].members[index];
            self.live -= std::mem::take(&mut member.size);
            let block = member.block;
            self.push(StepAction::Free { block }, 0);
        }
        let Group { members, spared } = &mut self.groups[choice.group];
        let first = if choice.only_new { *spared } else { 0 };
        members.extract_if(first.., |member| member.size == 0).for_each(drop);
        *spared = members.len();
    }

    fn resize(&mut self, choice: &GroupChoice, percent: u64, totals: &mut OpTotals) {
        for index in self.choose(choice) {
            let GroupBlock { block, size: old, align } = self.groups[choice.group].members[index];
            let size = self.allowed_size(old * percent / 100, align);
            let fits = self.live - old + size <= self.ceiling;
            totals.met_ceiling |= !fits;
            if self.is_over() || !fits {
                break;
            }
            if size == old {
                continue;
            }
            self.live = self.live - old + size;
            self.groups[choice.group].members[index].size = size;
            self.push(StepAction::Realloc { block, size }, size);
        }
    }

    /// Indices into the group.
    fn choose(&mut self, choice: &GroupChoice) -> Vec<usize> {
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
            ChoiceOrder::Oldest => {}
            ChoiceOrder::Newest => chosen.reverse(),
            ChoiceOrder::Random => self.random.shuffle(&mut chosen),
        }
        if let Share::Percent(percent) = choice.share {
            chosen.truncate((chosen.len() * percent as usize).div_ceil(100));
        }
        chosen
    }

    /// The first thread is the process's own, and cannot end.
    fn end_thread(&mut self) {
        let is_first = self.steps.first().is_none_or(|step| step.thread == self.thread);
        if self.is_alive[self.thread as usize] && !is_first {
            self.push(StepAction::ThreadEnd, 0);
        }
    }

    fn push(&mut self, action: StepAction, written: u64) {
        let thread = self.thread;
        let was_alive =
            std::mem::replace(&mut self.is_alive[thread as usize], action != StepAction::ThreadEnd);
        let work = match self.steps.last() {
            _ if !was_alive => THREAD_START_WORK,
            Some(last) if last.thread != thread => HAND_OVER_WORK,
            _ => 1,
        };
        self.spend(work * BYTES_PER_WORK + written);
        self.steps.push(action.on(thread));
    }

    fn spend(&mut self, bytes: u64) {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
    }

    fn is_over(&self) -> bool {
        self.bytes_left == 0 || self.steps.len() >= self.length
    }
}
