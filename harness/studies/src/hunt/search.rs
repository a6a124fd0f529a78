//! Breeds patterns from random starts. The best of each shape of trace is kept, so that an early
//! lead does not crowd out a pattern that takes longer to improve.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};
use unheap_check::editable::{Step, StepAction};

use super::expand::{Candidate, expand};
use super::generate::PatternGenerator;
use super::limits::HuntLimits;
use super::mutate::Growth;
use super::pattern::Pattern;
use super::random::SearchRandom;
use super::schedule::Schedule;
use super::scorer::{Score, ScoredRun, Scorer, WorstCase};
use super::work_budget::WorkBudget;
use crate::shared::error::Error;

/// The share of the search that goes to random starts.
const RANDOM_STARTS: f64 = 0.2;
/// What each part of a pattern must add to the figure to earn its place.
const COMPLEXITY_PENALTY: f64 = 0.985;
/// The same for each doubling of its work, so that traces stay quick to try and to read.
const WORK_PENALTY: f64 = 0.97;
/// How often a trace that is too large is cut shorter.
const CUTS: usize = 3;
const FINALISTS: usize = 3;

/// The worst case found in the time, or the first failure. `None` if no trace could be replayed.
pub(super) fn search(
    scorer: &mut impl Scorer,
    limits: &HuntLimits,
    seed: u64,
    schedule: Schedule,
) -> Result<Option<WorstCase>, Error> {
    let budget = WorkBudget::new(limits.most_work, schedule.usual_run());
    let generator =
        PatternGenerator { random: SearchRandom::new(seed), limits, budget: budget.work };
    let (elites, waiting, seen) = Default::default();
    let mut search = Search { scorer, schedule, generator, budget, elites, waiting, seen };
    loop {
        let now = search.scorer.now();
        let run_time = search.elites.first().map_or(Duration::ZERO, |elite| elite.trial.run_time);
        if schedule.is_search_over(now, run_time) {
            return search.winner();
        }
        let pattern = search.next_pattern(schedule.share_of_search(now));
        if let Some(failure) = search.attempt(pattern)? {
            return Ok(Some(failure));
        }
    }
}

struct Search<'a, S> {
    scorer: &'a mut S,
    schedule: Schedule,
    generator: PatternGenerator<'a>,
    budget: WorkBudget,
    /// One for each shape, the fittest first.
    elites: Vec<Elite>,
    waiting: Vec<Pattern>,
    /// Many mutations change nothing in the trace.
    seen: FxHashSet<u64>,
}

struct Elite {
    shape: Shape,
    pattern: Pattern,
    fitness: f64,
    trial: ScoredRun,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Shape {
    /// The mean request, as a power of 8.
    magnitude: u32,
    has_threads: bool,
    has_reallocs: bool,
    has_callocs: bool,
}

impl Shape {
    /// `None` if it allocates nothing.
    fn of(steps: &[Step]) -> Option<Self> {
        let (mut shape, mut requests, mut bytes) = (Self::default(), 0, 0);
        for step in steps {
            let size = super::steps::request(step);
            (requests, bytes) = (requests + u64::from(size > 0), bytes + size);
            shape.has_threads |= step.thread != steps[0].thread;
            shape.has_reallocs |= matches!(step.action, StepAction::Realloc { .. });
            shape.has_callocs |= matches!(step.action, StepAction::Alloc { zeroed: true, .. });
        }
        Some(Self { magnitude: bytes.checked_div(requests)?.ilog(8), ..shape })
    }
}

impl<S: Scorer> Search<'_, S> {
    fn next_pattern(&mut self, share: f64) -> Pattern {
        let has_risen = self.budget.rise(share);
        self.generator.budget = self.budget.work;
        if has_risen && share >= RANDOM_STARTS {
            (0..self.elites.len().min(2)).rev().for_each(|rank| self.queue_growth(rank));
        }
        if let Some(pattern) = self.waiting.pop() {
            return pattern;
        }
        let random = &mut self.generator.random;
        if self.elites.is_empty() || share < RANDOM_STARTS || random.one_in(5) {
            return self.generator.pattern();
        }
        // Ever fewer of the elites breed as time runs out.
        let count = self.elites.len() as f64;
        let breeders = (count * (1.0 - share)).max(3.0).min(count) as u64;
        let parent = &self.elites[random.skewed(1..=breeders) as usize - 1];
        let mate = &self.elites[random.index(self.elites.len())];
        self.generator.child(&parent.pattern, &mate.pattern)
    }

    /// Lines up an elite's larger versions, if the budget has room for them.
    fn queue_growth(&mut self, rank: usize) {
        let pattern = &self.elites[rank].pattern;
        if pattern.work < self.generator.budget {
            self.waiting.extend(Growth::ALL.map(|way| self.generator.grown(pattern, way)));
        }
    }

    fn trial(&mut self, steps: &[Step], threshold: f64) -> Result<ScoredRun, Error> {
        let deadline = self.schedule.trial_deadline(self.scorer.now());
        self.scorer.trial(steps, threshold, deadline)
    }

    /// Keeps the pattern if it is the fittest of its shape. Returns it if the back end failed.
    fn attempt(&mut self, mut pattern: Pattern) -> Result<Option<WorstCase>, Error> {
        for cut in 0..=CUTS {
            let candidate = expand(pattern, self.generator.limits);
            let Candidate { steps, fillers, .. } = &candidate;
            let own_steps = &steps[..steps.len() - fillers];
            let is_new = self.seen.insert(FxBuildHasher.hash_one(steps));
            let Some(shape) = Shape::of(own_steps).filter(|_| is_new) else { break };
            let worth = COMPLEXITY_PENALTY.powi(candidate.pattern.complexity() as i32)
                * WORK_PENALTY.powf((candidate.work as f64).log2());
            let rival = self.elites.iter().find(|elite| elite.shape == shape);
            let threshold =
                rival.map_or(0.0, |rival| rival.fitness / worth) * (1.0 + self.scorer.noise());
            let trial = self.trial(steps, threshold)?;
            self.budget.record(&trial);
            match trial.score {
                Score::Failed(_) => return Ok(Some(WorstCase { candidate, trial })),
                Score::TooLarge if self.scorer.now() < self.schedule.time => {
                    let own = own_steps.len();
                    let served = trial.event.map_or(own / 2, |event| event as usize - 1);
                    let length = served.min(own) * (CUTS + 1 - cut) / (CUTS + 1);
                    pattern = Pattern { length, ..candidate.pattern };
                    continue;
                }
                Score::Figure(figure) if figure >= threshold => {
                    let (pattern, fitness) = (candidate.pattern, figure * worth);
                    let to_lead = self.elites.first().map_or(0.0, |leader| leader.fitness);
                    let takes_the_lead = fitness > to_lead * (1.0 + self.scorer.noise());
                    self.elites.retain(|elite| elite.shape != shape);
                    let rank = self.elites.partition_point(|elite| elite.fitness > fitness);
                    self.elites.insert(rank, Elite { shape, pattern, fitness, trial });
                    if takes_the_lead {
                        self.waiting.clear();
                        self.queue_growth(rank);
                    }
                }
                Score::Figure(_) | Score::TooLarge | Score::TooSlow => {}
            }
            break;
        }
        Ok(None)
    }

    /// Measures the leader again, since it may have been lucky, and holds it to the lower of its two
    /// figures. If that costs it the lead, the next has its turn.
    fn winner(mut self) -> Result<Option<WorstCase>, Error> {
        let mut best: Option<(f64, WorstCase)> = None;
        for elite in std::mem::take(&mut self.elites).into_iter().take(FINALISTS) {
            let Elite { pattern, trial: first, .. } = elite;
            let Score::Figure(claimed) = first.score else { continue };
            let threshold = best.as_ref().map(|best| best.0);
            let is_late = self.scorer.now() >= self.schedule.shrinking_deadline(&first);
            if threshold.is_some_and(|threshold| claimed <= threshold || is_late) {
                continue;
            }
            let candidate = expand(pattern, self.generator.limits);
            let again = match is_late {
                true => first.clone(),
                false => self.trial(&candidate.steps, threshold.unwrap_or(0.0))?,
            };
            let (figure, trial) = match again.score {
                Score::Failed(_) => return Ok(Some(WorstCase { candidate, trial: again })),
                Score::Figure(figure) if figure < claimed => (figure, again),
                Score::Figure(_) | Score::TooSlow => (claimed, first),
                Score::TooLarge => (0.0, first),
            };
            if threshold.is_none_or(|threshold| figure > threshold) {
                best = Some((figure, WorstCase { candidate, trial }));
            }
        }
        Ok(best.map(|(_, worst)| worst))
    }
}
