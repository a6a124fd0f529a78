//! Breeds recipes from random starts. The best of each shape of trace is kept, so that an early
//! lead does not crowd out a pattern that takes longer to ripen.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::allowance::Allowance;
use super::dice::Dice;
use super::expand::{Candidate, expand};
use super::invent::Breeder;
use super::judge::{Catch, Judge, Outcome, Trial};
use super::limits::Limits;
use super::mutate::Growth;
use super::recipe::Recipe;
use super::schedule::Schedule;
use super::steps::{Op, Step};
use crate::Error;

/// The shares of the time by which the random starts end, and breeding does.
const RANDOM_STARTS: f64 = 0.12;
const BREEDING: f64 = 0.94;
/// What each part of a recipe must add to the figure to earn its place.
const PRICE_OF_COMPLEXITY: f64 = 0.985;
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
        let share = now.div_duration_f64(schedule.search_end());
        // With nothing to shrink, the search may have that time too.
        if share >= BREEDING && (!search.elites.is_empty() || now >= schedule.search_deadline()) {
            return search.winner();
        }
        let recipe = search.next_recipe(share);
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
    /// Whether the back end has blocks to copy or clear.
    writes: bool,
}

impl Shape {
    /// `None` if it allocates nothing.
    fn of(steps: &[Step]) -> Option<Self> {
        let (mut shape, mut requests, mut bytes) = (Self::default(), 0, 0);
        for step in steps {
            let size = step.op.change().map_or(0, |(_, size)| size);
            (requests, bytes) = (requests + u64::from(size > 0), bytes + size);
            shape.has_threads |= step.lane != steps[0].lane;
            shape.writes |= matches!(step.op, Op::Realloc { .. } | Op::Alloc { zeroed: true, .. });
        }
        Some(Self { magnitude: bytes.checked_div(requests)?.ilog(8), ..shape })
    }
}

impl<J: Judge> Search<'_, J> {
    fn next_recipe(&mut self, share: f64) -> Recipe {
        let has_risen = self.allowance.rise(share);
        self.breeder.allowance = self.allowance.work();
        if has_risen && share >= RANDOM_STARTS {
            let leaders = self.elites.iter().take(2).rev();
            let grown =
                |elite: &Elite| Growth::ALL.map(|way| self.breeder.grown(&elite.recipe, way));
            self.waiting = leaders.flat_map(grown).collect();
        }
        if let Some(recipe) = self.waiting.pop() {
            return recipe;
        }
        let dice = &mut self.breeder.dice;
        if self.elites.is_empty() || share < RANDOM_STARTS || dice.one_in(8) {
            return self.breeder.recipe();
        }
        // The field narrows as time runs out.
        let field = (self.elites.len() as f64 * (1.0 - share)).max(1.0) as u64;
        let parent = &self.elites[dice.skewed(1..=field) as usize - 1];
        let mate = &self.elites[dice.index(self.elites.len())];
        self.breeder.child(&parent.recipe, &mate.recipe)
    }

    /// Keeps the recipe if it is the fittest of its shape. Returns it if the back end failed.
    fn attempt(&mut self, mut recipe: Recipe) -> Result<Option<Catch>, Error> {
        for cut in 0..=CUTS {
            let candidate = expand(recipe, self.breeder.limits);
            let Candidate { steps, fillers, .. } = &candidate;
            let own_steps = &steps[..steps.len() - fillers];
            let is_new = self.seen.insert(FxBuildHasher.hash_one(steps));
            let Some(shape) = Shape::of(own_steps).filter(|_| is_new) else { break };
            let worth = PRICE_OF_COMPLEXITY.powi(candidate.recipe.complexity() as i32);
            let rival = self.elites.iter().find(|elite| elite.shape == shape);
            let bar = rival.map_or(0.0, |rival| rival.fitness / worth);
            let trial = self.judge.trial(steps, bar, self.schedule.search_deadline())?;
            self.allowance.record(&trial);
            match trial.outcome {
                Outcome::Failed(_) => return Ok(Some(Catch { candidate, trial })),
                Outcome::TooLarge => {
                    let served =
                        trial.event.map_or(own_steps.len() / 2, |event| event as usize - 1);
                    let length = served.min(own_steps.len()) * (CUTS + 1 - cut) / (CUTS + 1);
                    recipe = Recipe { length, ..candidate.recipe };
                    continue;
                }
                Outcome::Figure(figure) if figure >= bar => {
                    let (recipe, fitness) = (candidate.recipe, figure * worth);
                    self.elites.retain(|elite| elite.shape != shape);
                    let rank = self.elites.partition_point(|elite| elite.fitness > fitness);
                    self.elites.insert(rank, Elite { shape, recipe, fitness, trial });
                }
                Outcome::Figure(_) | Outcome::TooSlow => {}
            }
            break;
        }
        Ok(None)
    }

    /// Measures the leaders again, and holds each to the lower of its two figures.
    fn winner(self) -> Result<Option<Catch>, Error> {
        let deadline = self.schedule.search_deadline();
        let mut best: Option<(f64, Catch)> = None;
        for Elite { recipe, trial: first, .. } in self.elites.into_iter().take(FINALISTS) {
            let Outcome::Figure(claimed) = first.outcome else { continue };
            let bar = best.as_ref().map(|best| best.0);
            let is_late = self.judge.now() >= self.schedule.search_end();
            if bar.is_some_and(|bar| claimed <= bar || is_late) {
                continue;
            }
            let candidate = expand(recipe, self.breeder.limits);
            let again = match is_late {
                true => first.clone(),
                false => self.judge.trial(&candidate.steps, bar.unwrap_or(0.0), deadline)?,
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
