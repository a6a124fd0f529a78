//! Breeds recipes from random starts. The best of each shape of trace is kept, so that an early
//! lead does not crowd out a pattern that takes longer to ripen.

use std::time::{Duration};
use std::hash::{BuildHasher};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::steps::{Op, Step};
use super::schedule::{Schedule};
use crate::shared::error::{Error};
use super::dice::{Dice};
use super::judge::{Catch, Judge, Outcome, Trial};
use super::allowance::{Allowance};
use super::limits::{Limits};
use super::invent::{Breeder};
use super::expand::{Candidate, expand};
use super::recipe::{Recipe};
use super::mutate::{Growth};

/// The share of the search that goes to random starts.
const RANDOM_STARTS: f64 = 0.2;
/// What each part of a recipe must add to the figure to earn its place.
const PRICE_OF_COMPLEXITY: f64 = 0.985;
/// The same for each doubling of its work, so that traces stay quick to try and to read.
const PRICE_OF_WORK: f64 = 0.97;
/// How often a trace that is too large is cut shorter.
const CUTS: usize = 3;
const FINALISTS: usize = 3;

/// The worst case found in the time, or the first failure. `None` if no trace could be replayed.
pub(super) fn search(
    judge: &mut impl Judge,
    limits: &Limits,
    seed: u64,
    schedule: Schedule,
) -> Result<Option<Catch>, Error> {
    let allowance = Allowance::new(limits.most_work, schedule.usual_run());
    let breeder = Breeder { dice: Dice::new(seed), limits, allowance: allowance.work() };
    let (elites, waiting, seen) = Default::default();
    let mut search = Search { judge, schedule, breeder, allowance, elites, waiting, seen };
    loop {
        let now = search.judge.now();
        let run_time = search.elites.first().map_or(Duration::ZERO, |elite| elite.trial.run_time);
        if schedule.is_search_over(now, run_time) {
            return search.winner();
        }
        let recipe = search.next_recipe(schedule.share_of_search(now));
        if let Some(failure) = search.attempt(recipe)? {
            return Ok(Some(failure));
        }
    }
}

struct Search<'a, J> {
    judge: &'a mut J,
    schedule: Schedule,
    breeder: Breeder<'a>,
    allowance: Allowance,
    /// One for each shape, the fittest first.
    elites: Vec<Elite>,
    waiting: Vec<Recipe>,
    /// Many mutations change nothing in the trace.
    seen: FxHashSet<u64>,
}

struct Elite {
    shape: Shape,
    recipe: Recipe,
    fitness: f64,
    trial: Trial,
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
            let size = step.op.change().map_or(0, |(_, size)| size);
            (requests, bytes) = (requests + u64::from(size > 0), bytes + size);
            shape.has_threads |= step.lane != steps[0].lane;
            shape.has_reallocs |= matches!(step.op, Op::Realloc { .. });
            shape.has_callocs |= matches!(step.op, Op::Alloc { zeroed: true, .. });
        }
        Some(Self { magnitude: bytes.checked_div(requests)?.ilog(8), ..shape })
    }
}

impl<J: Judge> Search<'_, J> {
    fn next_recipe(&mut self, share: f64) -> Recipe {
        let has_risen = self.allowance.rise(share);
        self.breeder.allowance = self.allowance.work();
        if has_risen && share >= RANDOM_STARTS {
            (0..self.elites.len().min(2)).rev().for_each(|rank| self.queue_growth(rank));
        }
        if let Some(recipe) = self.waiting.pop() {
            return recipe;
        }
        let dice = &mut self.breeder.dice;
        if self.elites.is_empty() || share < RANDOM_STARTS || dice.one_in(5) {
            return self.breeder.recipe();
        }
        // The field narrows as time runs out.
        let field = (self.elites.len() as f64 * (1.0 - share))
            .max(3.0)
            .min(self.elites.len() as f64) as u64;
        let parent = &self.elites[dice.skewed(1..=field) as usize - 1];
        let mate = &self.elites[dice.index(self.elites.len())];
        self.breeder.child(&parent.recipe, &mate.recipe)
    }

    /// Lines up an elite's larger versions, if the allowance has room for them.
    fn queue_growth(&mut self, rank: usize) {
        let recipe = &self.elites[rank].recipe;
        if recipe.work < self.breeder.allowance {
            self.waiting.extend(Growth::ALL.map(|way| self.breeder.grown(recipe, way)));
        }
    }

    fn trial(&mut self, steps: &[Step], bar: f64) -> Result<Trial, Error> {
        let deadline = self.schedule.trial_deadline(self.judge.now());
        self.judge.trial(steps, bar, deadline)
    }

    /// Keeps the recipe if it is the fittest of its shape. Returns it if the back end failed.
    fn attempt(&mut self, mut recipe: Recipe) -> Result<Option<Catch>, Error> {
        for cut in 0..=CUTS {
            let candidate = expand(recipe, self.breeder.limits);
            let Candidate { steps, fillers, .. } = &candidate;
            let own_steps = &steps[..steps.len() - fillers];
            let is_new = self.seen.insert(FxBuildHasher.hash_one(steps));
            let Some(shape) = Shape::of(own_steps).filter(|_| is_new) else { break };
            let worth = PRICE_OF_COMPLEXITY.powi(candidate.recipe.complexity() as i32)
                * PRICE_OF_WORK.powf((candidate.work as f64).log2());
            let rival = self.elites.iter().find(|elite| elite.shape == shape);
            let bar = rival.map_or(0.0, |rival| rival.fitness / worth) * (1.0 + self.judge.noise());
            let trial = self.trial(steps, bar)?;
            self.allowance.record(&trial);
            match trial.outcome {
                Outcome::Failed(_) => return Ok(Some(Catch { candidate, trial })),
                Outcome::TooLarge if self.judge.now() < self.schedule.time => {
                    let served =
                        trial.event.map_or(own_steps.len() / 2, |event| event as usize - 1);
                    let length = served.min(own_steps.len()) * (CUTS + 1 - cut) / (CUTS + 1);
                    recipe = Recipe { length, ..candidate.recipe };
                    continue;
                }
                Outcome::Figure(figure) if figure >= bar => {
                    let (recipe, fitness) = (candidate.recipe, figure * worth);
                    let to_lead = self.elites.first().map_or(0.0, |leader| leader.fitness);
                    let takes_the_lead = fitness > to_lead * (1.0 + self.judge.noise());
                    self.elites.retain(|elite| elite.shape != shape);
                    let rank = self.elites.partition_point(|elite| elite.fitness > fitness);
                    self.elites.insert(rank, Elite { shape, recipe, fitness, trial });
                    if takes_the_lead {
                        self.waiting.clear();
                        self.queue_growth(rank);
                    }
                }
                Outcome::Figure(_) | Outcome::TooLarge | Outcome::TooSlow => {}
            }
            break;
        }
        Ok(None)
    }

    /// Measures the leader again, since it may have been lucky, and holds it to the lower of its two
    /// figures. If that costs it the lead, the next has its turn.
    fn winner(mut self) -> Result<Option<Catch>, Error> {
        let mut best: Option<(f64, Catch)> = None;
        for elite in std::mem::take(&mut self.elites).into_iter().take(FINALISTS) {
            let Elite { recipe, trial: first, .. } = elite;
            let Outcome::Figure(claimed) = first.outcome else { continue };
            let bar = best.as_ref().map(|best| best.0);
            let is_late = self.judge.now() >= self.schedule.shrinking_deadline(&first);
            if bar.is_some_and(|bar| claimed <= bar || is_late) {
                continue;
            }
            let candidate = expand(recipe, self.breeder.limits);
            let again = match is_late {
                true => first.clone(),
                false => self.trial(&candidate.steps, bar.unwrap_or(0.0))?,
            };
            let (figure, trial) = match again.outcome {
                Outcome::Failed(_) => return Ok(Some(Catch { candidate, trial: again })),
                Outcome::Figure(figure) if figure < claimed => (figure, again),
                Outcome::Figure(_) | Outcome::TooSlow => (claimed, first),
                Outcome::TooLarge => (0.0, first),
            };
            if bar.is_none_or(|bar| figure > bar) {
                best = Some((figure, Catch { candidate, trial }));
            }
        }
        Ok(best.map(|(_, catch)| catch))
    }
}
