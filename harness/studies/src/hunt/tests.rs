//! The search and the shrinker meet made-up allocators here, on a made-up clock.

use std::time::{Duration};
use std::collections::{HashMap};

use unheap_replay::{Failure, FailureKind, StoredTrace};
use proptest::test_runner::{RngSeed};
use proptest::prelude::{*};

use super::{steps};
use super::schedule::{Schedule};
use super::search::{search};
use super::recipe::{Action, Choice, Kind, Order, Phase, Recipe, Share, Stage};
use super::dice::{Dice};
use super::limits::{Limits};
use super::result::{Goal};
use super::invent::{Breeder};
use super::judge::{Catch, Judge, Outcome, Trial};
use super::expand::{Candidate, expand};
use super::steps::{Op, Step};
use crate::shared::error::{Error};
use super::shrink::{shrink};
use super::words::{describe};

const MIB: u64 = 1 << 20;
const MINUTE: Duration = Duration::from_secs(60);

struct Model<F> {
    /// The outcome of a trace, and the event that decides it.
    allocator: F,
    time_per_call: Duration,
    now: Duration,
    figures: Vec<f64>,
}

impl<F: Fn(&[Step]) -> (Outcome, Option<u64>)> Judge for Model<F> {
    fn now(&self) -> Duration {
        self.now
    }

    fn noise(&self) -> f64 {
        0.0
    }

    fn trial(&mut self, steps: &[Step], _bar: f64, deadline: Duration) -> Result<Trial, Error> {
        let needed = Duration::from_millis(50) + self.time_per_call * steps.len() as u32;
        let allowed = deadline.saturating_sub(self.now).min(Schedule::new(MINUTE).longest_run());
        let run_time = needed.min(allowed);
        self.now += run_time;
        let (outcome, event) =
            if needed > allowed { (Outcome::TooSlow, None) } else { (self.allocator)(steps) };
        if let Outcome::Figure(figure) = outcome {
            self.figures.push(figure);
        }
        Ok(Trial { outcome, event, run_time })
    }
}

impl<F: Fn(&[Step]) -> (Outcome, Option<u64>)> Model<F> {
    fn new(allocator: F) -> Self {
        let time_per_call = Duration::from_micros(10);
        Self { allocator, time_per_call, now: Duration::ZERO, figures: Vec::new() }
    }

    fn search(&mut self, seed: u64) -> Option<Catch> {
        search(self, &limits(), seed, Schedule::new(MINUTE)).unwrap()
    }

    fn shrink(&mut self, catch: Catch) -> Catch {
        shrink(self, &limits(), catch, Schedule::new(MINUTE)).unwrap()
    }
}

fn limits() -> Limits {
    Limits::new(Goal::Fragmentation, 64 * MIB, false)
}

/// Keeps a pool for each power of two, and never moves memory from one to another.
fn pools(steps: &[Step]) -> (Outcome, Option<u64>) {
    let mut sizes = vec![0; steps::block_count(steps) as usize];
    let (mut used, mut held, mut live, mut peak) = ([0; 64], [0; 64], 0, 0);
    for (block, size) in steps.iter().filter_map(|step| step.op.change()) {
        let old = std::mem::replace(&mut sizes[block as usize], size);
        let pool = |size: u64| size.max(1).ilog2() as usize;
        used[pool(old)] -= old;
        used[pool(size)] += size;
        held[pool(size)] = used[pool(size)].max(held[pool(size)]);
        live = live - old + size;
        peak = live.max(peak);
    }
    (Outcome::Figure(held.iter().sum::<u64>() as f64 / peak as f64), None)
}

fn figure(catch: &Catch) -> f64 {
    let Outcome::Figure(figure) = catch.trial.outcome else { panic!("{:?}", catch.trial) };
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
    let mut recipe = two_sizes();
    let idle = vec![allocate(50, kind(1, 64, 0)), free(1, Share::All)];
    recipe.stages.insert(0, Stage { rounds: 30, crew: 1, phases: idle });
    let (mut model, candidate) = (Model::new(pools), expand(recipe, &limits()));
    let trial = model.trial(&candidate.steps, 0.0, MINUTE).unwrap();
    let before = Catch { candidate, trial };
    let after = model.shrink(before.clone());
    assert_eq!(after.candidate.steps, expand(two_sizes(), &limits()).steps);
    assert!(figure(&before) > 1.9 && figure(&after) >= 0.97 * figure(&before));
    assert_eq!(pools(&after.candidate.steps).0, after.trial.outcome);
    assert!(steps::live_bytes(&after.candidate.steps) >= 8 * MIB);
}

#[test]
fn a_crash_ends_the_search_and_is_shrunk_to_its_cause() {
    let crashes_on_a_realloc_after_a_free = |steps: &[Step]| {
        let numbered = (1..).zip(steps).skip_while(|(_, step)| !matches!(step.op, Op::Free { .. }));
        let mut reallocs = numbered.filter(|(_, step)| matches!(step.op, Op::Realloc { .. }));
        let Some((event, _)) = reallocs.next() else { return pools(steps) };
        let failure = Failure { kind: FailureKind::Crashed, detail: String::new(), event: None };
        (Outcome::Failed(failure), Some(event))
    };
    for seed in 1..=5 {
        let mut model = Model::new(crashes_on_a_realloc_after_a_free);
        let catch = model.search(seed).unwrap();
        assert!(model.now < MINUTE / 4);
        let Catch { candidate, trial } = model.shrink(catch);
        assert!(trial.outcome.failure().is_some());
        assert!(candidate.steps.len() <= 6, "seed {seed}: {:?}", candidate.steps);
    }
}

#[test]
fn a_slow_back_end_gets_short_traces_and_no_more_time() {
    let mut model = Model { time_per_call: Duration::from_millis(20), ..Model::new(pools) };
    let catch = model.search(1).unwrap();
    let run_time = model.shrink(catch).trial.run_time;
    assert!(model.now + 4 * run_time <= MINUTE, "{:?} and {run_time:?}", model.now);
}

#[test]
fn a_back_end_that_serves_nothing_gives_no_catch() {
    let mut model = Model::new(|_: &[Step]| (Outcome::TooLarge, Some(1)));
    assert!(model.search(1).is_none());
    assert!(model.now <= MINUTE);
}

#[test]
fn a_recipe_is_told_as_it_ran() {
    let told = describe(&expand(two_sizes(), &limits()), &limits());
    let lines: Vec<_> =
        told.iter().flat_map(|stage| [&stage.when].into_iter().chain(&stage.steps)).collect();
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
fn two_sizes() -> Recipe {
    let phases = vec![allocate(1000, kind(0, 256 << 10, 1000)), free(0, Share::All)];
    let stages = vec![Stage { rounds: 2, crew: 1, phases }];
    Recipe { stages, ceiling: 8 * MIB, filler: MIB, work: 1 << 16, length: usize::MAX, seed: 0 }
}

fn kind(group: usize, size: u64, drift: i64) -> Kind {
    Kind { group, run: 1, size, spread: 0, drift, align: None, zeroed: false }
}

fn allocate(count: u64, kind: Kind) -> Phase {
    Phase { thread: 0, action: Action::Allocate { count, kinds: vec![kind] } }
}

fn free(group: usize, share: Share) -> Phase {
    let choice = Choice { group, only_new: false, share, order: Order::Oldest };
    Phase { thread: 0, action: Action::Free(choice) }
}

fn descendant(seed: u64, generations: usize, limits: &Limits) -> Candidate {
    let mut breeder = Breeder { dice: Dice::new(seed), limits, allowance: 1 << 13 };
    let (first, mate) = (breeder.recipe(), breeder.recipe());
    expand((0..generations).fold(first, |parent, _| breeder.child(&parent, &mate)), limits)
}

/// Checks what every saved trace promises, and returns its peak of live bytes.
fn checked_peak(steps: &[Step], limits: &Limits) -> u64 {
    assert!(matches!(steps[0].op, Op::Alloc { .. }));
    let mut alignments = HashMap::new();
    for step in steps {
        assert!(u64::from(step.lane) < limits.threads);
        if let Op::Alloc { block, align, .. } = step.op {
            alignments.insert(block, align.map_or(1, u64::from));
        }
        if let Some((block, size @ 1..)) = step.op.change() {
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
    fn every_recipe_and_every_cut_of_it_is_a_valid_trace_within_the_limits(
        seed: u64,
        generations in 0..60_usize,
        goal in prop::sample::select(&[Goal::Fragmentation, Goal::Latency][..]),
        bound in prop::sample::select(&[64 << 10, 3 * MIB + 1, 64 * MIB, 1 << 40][..]),
        is_thread_safe: bool,
        cut: [prop::sample::Index; 2],
    ) {
        let limits = Limits::new(goal, bound, is_thread_safe);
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
