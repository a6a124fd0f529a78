//! The search and the shrinker meet made-up allocators here, on a made-up clock.

use std::collections::HashMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unheap_check::editable::{Step, StepAction};
use unheap_replay::{FailureKind, RunFailure, StoredTrace};

use super::describe::describe;
use super::expand::{Candidate, expand};
use super::generate::PatternGenerator;
use super::limits::HuntLimits;
use super::pattern::{
    BlockKind, ChoiceOrder, GroupChoice, Pattern, PatternAction, PatternOp, Share, Stage,
};
use super::random::SearchRandom;
use super::result::Goal;
use super::schedule::Schedule;
use super::scorer::{Score, ScoredRun, Scorer, WorstCase};
use super::search::search;
use super::shrink::shrink;
use super::steps;
use crate::shared::error::Error;

const MIB: u64 = 1 << 20;
const MINUTE: Duration = Duration::from_secs(60);

struct Model<F> {
    /// The score of a trace, and the event that decides it.
    allocator: F,
    time_per_call: Duration,
    now: Duration,
    figures: Vec<f64>,
}

impl<F: Fn(&[Step]) -> (Score, Option<u64>)> Scorer for Model<F> {
    fn now(&self) -> Duration {
        self.now
    }

    fn noise(&self) -> f64 {
        0.0
    }

    fn trial(&mut self, steps: &[Step], _: f64, deadline: Duration) -> Result<ScoredRun, Error> {
        let needed = Duration::from_millis(50) + self.time_per_call * steps.len() as u32;
        let allowed = deadline.saturating_sub(self.now).min(Schedule::new(MINUTE).longest_run());
        let run_time = needed.min(allowed);
        self.now += run_time;
        let (score, event) =
            if needed > allowed { (Score::TooSlow, None) } else { (self.allocator)(steps) };
        if let Score::Figure(figure) = score {
            self.figures.push(figure);
        }
        Ok(ScoredRun { score, event, run_time })
    }
}

impl<F: Fn(&[Step]) -> (Score, Option<u64>)> Model<F> {
    fn new(allocator: F) -> Self {
        let time_per_call = Duration::from_micros(10);
        Self { allocator, time_per_call, now: Duration::ZERO, figures: Vec::new() }
    }

    fn search(&mut self, seed: u64) -> Option<WorstCase> {
        search(self, &limits(), seed, Schedule::new(MINUTE)).unwrap()
    }

    fn shrink(&mut self, worst: WorstCase) -> WorstCase {
        shrink(self, &limits(), worst, Schedule::new(MINUTE)).unwrap()
    }
}

fn limits() -> HuntLimits {
    HuntLimits::new(Goal::Fragmentation, 64 * MIB, false)
}

/// Keeps a pool for each power of two, and never moves memory from one to another.
fn pools(steps: &[Step]) -> (Score, Option<u64>) {
    let mut sizes = vec![0; steps::block_count(steps)];
    let (mut used, mut held, mut live, mut peak) = ([0; 64], [0; 64], 0, 0);
    for (block, size) in
        steps.iter().filter_map(|step| Some((steps::block(step)?, steps::request(step))))
    {
        let old = std::mem::replace(&mut sizes[block], size);
        let pool = |size: u64| size.max(1).ilog2() as usize;
        used[pool(old)] -= old;
        used[pool(size)] += size;
        held[pool(size)] = used[pool(size)].max(held[pool(size)]);
        live = live - old + size;
        peak = live.max(peak);
    }
    (Score::Figure(held.iter().sum::<u64>() as f64 / peak as f64), None)
}

fn figure(worst: &WorstCase) -> f64 {
    let Score::Figure(figure) = worst.trial.score else { panic!("{:?}", worst.trial) };
    figure
}

#[test]
fn breeding_beats_its_random_starts() {
    for seed in 1..=3 {
        let mut model = Model::new(pools);
        let found = figure(&model.search(seed).unwrap());
        let by_chance = model.figures[..100].iter().copied().fold(0.0, f64::max);
        assert!(found > 7.0 && found > 1.3 * by_chance, "seed {seed}: {found}, from {by_chance}");
    }
}

#[test]
fn shrinking_keeps_the_figure_and_drops_the_rest() {
    let mut pattern = two_sizes();
    let idle = vec![allocate(50, kind(1, 64, 0)), free(1, Share::All)];
    pattern.stages.insert(0, Stage { rounds: 30, threads: 1, ops: idle });
    let (mut model, candidate) = (Model::new(pools), expand(pattern, &limits()));
    let trial = model.trial(&candidate.steps, 0.0, MINUTE).unwrap();
    let before = WorstCase { candidate, trial };
    let after = model.shrink(before.clone());
    assert_eq!(after.candidate.steps, expand(two_sizes(), &limits()).steps);
    assert!(figure(&before) > 1.9 && figure(&after) >= 0.97 * figure(&before));
    assert_eq!(pools(&after.candidate.steps).0, after.trial.score);
    assert!(steps::live_bytes(&after.candidate.steps) >= 8 * MIB);
}

#[test]
fn a_crash_ends_the_search_and_is_shrunk_to_its_cause() {
    let crashes_on_a_realloc_after_a_free = |steps: &[Step]| {
        let is_free = |step: &Step| matches!(step.action, StepAction::Free { .. });
        let mut later = (1..).zip(steps).skip_while(|(_, step)| !is_free(step));
        let realloc = later.find(|(_, step)| matches!(step.action, StepAction::Realloc { .. }));
        let Some((event, _)) = realloc else { return pools(steps) };
        let failure = RunFailure {
            kind: FailureKind::Crashed,
            detail: String::new(),
            event: None,
            refused_bytes: None,
        };
        (Score::Failed(failure), Some(event))
    };
    for seed in 1..=5 {
        let mut model = Model::new(crashes_on_a_realloc_after_a_free);
        let worst = model.search(seed).unwrap();
        assert!(model.now < MINUTE / 4);
        let WorstCase { candidate, trial } = model.shrink(worst);
        assert!(trial.score.failure().is_some());
        assert!(candidate.steps.len() <= 6, "seed {seed}: {:?}", candidate.steps);
    }
}

#[test]
fn a_slow_back_end_gets_short_traces_and_no_more_time() {
    let mut model = Model { time_per_call: Duration::from_millis(20), ..Model::new(pools) };
    let worst = model.search(1).unwrap();
    let run_time = model.shrink(worst).trial.run_time;
    assert!(model.now + 4 * run_time <= MINUTE, "{:?} and {run_time:?}", model.now);
}

#[test]
fn a_back_end_that_serves_nothing_gives_no_worst_case() {
    let mut model = Model::new(|_: &[Step]| (Score::TooLarge, Some(1)));
    assert!(model.search(1).is_none());
    assert!(model.now <= MINUTE);
}

#[test]
fn a_pattern_is_described_as_it_ran() {
    let described = describe(&expand(two_sizes(), &limits()), &limits());
    let lines: Vec<_> =
        described.iter().flat_map(|stage| [&stage.when].into_iter().chain(&stage.steps)).collect();
    let expected = [
        "First, for 2 rounds",
        "allocate 24 blocks of 256 KiB to 512 KiB (growing by 100% a round) as group A, stopping \
         short of 8.00 MiB live",
        "free all of group A, oldest first",
        "Last",
        "allocate blocks of up to 1.00 MiB until 8.00 MiB is live",
    ];
    assert_eq!(lines, expected);
}

/// Fills 8 MiB with blocks of 256 KiB and frees them, then does so with blocks of 512 KiB.
fn two_sizes() -> Pattern {
    let ops = vec![allocate(1000, kind(0, 256 << 10, 1000)), free(0, Share::All)];
    let stages = vec![Stage { rounds: 2, threads: 1, ops }];
    Pattern { stages, ceiling: 8 * MIB, filler: MIB, work: 1 << 16, length: usize::MAX, seed: 0 }
}

fn kind(group: usize, size: u64, drift: i64) -> BlockKind {
    BlockKind { group, run: 1, size, spread: 0, drift, align: None, zeroed: false }
}

fn allocate(count: u64, kind: BlockKind) -> PatternOp {
    PatternOp { thread: 0, action: PatternAction::Allocate { count, kinds: vec![kind] } }
}

fn free(group: usize, share: Share) -> PatternOp {
    let choice = GroupChoice { group, only_new: false, share, order: ChoiceOrder::Oldest };
    PatternOp { thread: 0, action: PatternAction::Free(choice) }
}

fn descendant(seed: u64, generations: usize, limits: &HuntLimits) -> Candidate {
    let mut generator =
        PatternGenerator { random: SearchRandom::new(seed), limits, budget: 1 << 13 };
    let (first, mate) = (generator.pattern(), generator.pattern());
    expand((0..generations).fold(first, |parent, _| generator.child(&parent, &mate)), limits)
}

/// Checks what every saved trace promises, and returns its peak of live bytes.
fn checked_peak(steps: &[Step], limits: &HuntLimits) -> u64 {
    assert!(matches!(steps[0].action, StepAction::Alloc { .. }));
    let mut alignments = HashMap::new();
    for step in steps {
        assert!(u64::from(step.thread) < limits.threads);
        if let StepAction::Alloc { block, align, .. } = step.action {
            alignments.insert(block, align.unwrap_or(1));
        }
        if let StepAction::Alloc { block, size, .. } | StepAction::Realloc { block, size } =
            step.action
        {
            assert!((alignments[&block]..=limits.largest_block).contains(&size), "{step:?}");
        }
    }
    let measured = StoredTrace::new(&mut steps::to_trace(steps, "t").unwrap()).unwrap().measured();
    assert_eq!(measured.last_event, steps.len() as u64);
    assert_eq!(measured.peak_touched_bytes, measured.peak_live_bytes);
    assert!(measured.peak_live_bytes <= limits.most_live);
    measured.peak_live_bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_pattern_and_every_cut_of_it_is_a_valid_trace_within_the_limits(
        seed: u64,
        generations in 0..60_usize,
        goal in prop::sample::select(&[Goal::Fragmentation, Goal::Latency][..]),
        bound in prop::sample::select(&[64 << 10, 3 * MIB + 1, 64 * MIB, 1 << 40][..]),
        is_thread_safe: bool,
        cut: [prop::sample::Index; 2],
    ) {
        let limits = HuntLimits::new(goal, bound, is_thread_safe);
        let candidate = descendant(seed, generations, &limits);
        let steps = &candidate.steps;
        prop_assume!(!steps.is_empty());
        prop_assert!(checked_peak(steps, &limits) >= limits.least_live);
        prop_assert!(describe(&candidate, &limits).iter().all(|stage| !stage.steps.is_empty()));

        let [one, other] = cut.map(|index| index.index(steps.len()));
        let rest = steps::without(steps, one.min(other)..one.max(other));
        if !rest.is_empty() {
            checked_peak(&rest, &limits);
        }
    }
}
