//! Makes a catch smaller, while it keeps nearly all of its figure, or its failure.

use std::time::{Duration};
use std::hash::{BuildHasher};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{steps};
use super::words::{FEW_EVENTS};
use super::schedule::{Schedule};
use crate::shared::error::{Error};
use super::recipe::{Action, Recipe};
use super::simplify::{simpler};
use super::limits::{Limits};
use super::judge::{Catch, Judge, Outcome};
use super::expand::{Candidate, expand};

/// The share of its figure that a trace must keep, noise apart.
const KEPT: f64 = 0.97;
/// A figure is not worth cutting finer for: it fades with each part, where a failure stays or goes.
const MOST_PARTS_FOR_A_FIGURE: usize = 16;
/// The recipe no longer tells the whole truth once events are dropped. A figure's trace must get this
/// many times shorter to be worth that, or short enough to need no recipe.
const WORTHWHILE_CUT: usize = 4;

/// Leaves time to measure the result.
pub(super) fn shrink(
    judge: &mut impl Judge,
    limits: &Limits,
    catch: Catch,
    schedule: Schedule,
) -> Result<Catch, Error> {
    let bar = match catch.trial.outcome {
        Outcome::Figure(figure) => figure * (KEPT - judge.noise()),
        _ => f64::INFINITY,
    };
    let mut shrinker =
        Shrinker { judge, limits, best: catch, bar, schedule, spurned: FxHashSet::default() };
    shrinker.cut_tail()?;
    while shrinker.simplify()? {
        shrinker.cut_tail()?;
    }
    let as_told = shrinker.best.clone();
    shrinker.drop_events()?;
    let worthwhile = (as_told.candidate.steps.len() / WORTHWHILE_CUT).max(FEW_EVENTS);
    let is_worth_it = shrinker.is_failure() || shrinker.best.candidate.steps.len() <= worthwhile;
    Ok(if is_worth_it { shrinker.best } else { as_told })
}

struct Shrinker<'a, J> {
    judge: &'a mut J,
    limits: &'a Limits,
    best: Catch,
    bar: f64,
    schedule: Schedule,
    spurned: FxHashSet<u64>,
}

impl<J: Judge> Shrinker<'_, J> {
    fn cut_tail(&mut self) -> Result<(), Error> {
        let Catch { candidate, trial } = &self.best;
        if let Some(event) = trial.event.filter(|_| self.has_time()) {
            let length = candidate.recipe.length.min(event as usize);
            self.offer(expand(Recipe { length, ..candidate.recipe.clone() }, self.limits))?;
        }
        Ok(())
    }

    /// Goes once through the simpler recipes, and tells whether any would do.
    fn simplify(&mut self) -> Result<bool, Error> {
        let (mut index, mut has_gained) = (0, false);
        while self.has_time()
            && let Some(recipe) = simpler(&trimmed(&self.best.candidate)).into_iter().nth(index)
        {
            let is_taken = self.offer(expand(recipe, self.limits))?;
            has_gained |= is_taken;
            index += usize::from(!is_taken);
        }
        Ok(has_gained)
    }

    /// Drops halves of the trace, then quarters, and so on.
    fn drop_events(&mut self) -> Result<(), Error> {
        let mut span = self.best.candidate.steps.len();
        while span > 1 {
            span = span.div_ceil(2);
            let parts = self.best.candidate.steps.len() / span;
            if parts > MOST_PARTS_FOR_A_FIGURE && !self.is_failure() {
                break;
            }
            let mut start = 0;
            while start < self.best.candidate.steps.len() && self.has_time() {
                if !self.offer_without(start, span)? {
                    start += span;
                }
            }
        }
        Ok(())
    }

    fn offer_without(&mut self, start: usize, span: usize) -> Result<bool, Error> {
        let old = &self.best.candidate;
        let mut steps = steps::without(&old.steps, start..old.steps.len().min(start + span));
        if !self.is_failure() {
            steps::top_up(&mut steps, self.limits.least_live, old.recipe.filler);
        }
        // Fillers may have taken the place of what was dropped.
        let gain = old.steps.len().saturating_sub(steps.len());
        if gain < span.div_ceil(2) {
            return Ok(false);
        }
        let (recipe, tallies) = (old.recipe.clone(), old.tallies.clone());
        self.offer(Candidate { recipe, steps, tallies, dropped: old.dropped + gain, ..*old })
    }

    /// Takes the candidate if it is no longer, and will do.
    fn offer(&mut self, candidate: Candidate) -> Result<bool, Error> {
        let (steps, old) = (&candidate.steps, &self.best.candidate.steps);
        if steps == old {
            self.best.candidate = candidate;
            return Ok(true);
        }
        let hash = FxBuildHasher.hash_one(steps);
        if steps.len() > old.len() || steps.is_empty() || self.spurned.contains(&hash) {
            return Ok(false);
        }
        let trial = self.judge.trial(steps, self.bar, self.deadline())?;
        let will_do = match (&self.best.trial.outcome, &trial.outcome) {
            (Outcome::Failed(old), Outcome::Failed(new)) => old.kind == new.kind,
            (Outcome::Figure(_), Outcome::Figure(figure)) => *figure >= self.bar,
            (_, outcome) => outcome.failure().is_some(),
        };
        match will_do {
            true => self.best = Catch { candidate, trial },
            false => drop(self.spurned.insert(hash)),
        }
        Ok(will_do)
    }

    fn is_failure(&self) -> bool {
        self.best.trial.outcome.failure().is_some()
    }

    fn has_time(&self) -> bool {
        self.judge.now() < self.deadline()
    }

    fn deadline(&self) -> Duration {
        self.schedule.shrinking_deadline(&self.best.trial)
    }
}

/// The recipe with no more rounds or blocks than it came to, so that halving them has an effect.
fn trimmed(candidate: &Candidate) -> Recipe {
    let mut recipe = candidate.recipe.clone();
    for (stage, tallies) in recipe.stages.iter_mut().zip(&candidate.tallies) {
        stage.rounds = tallies.iter().map(|tally| tally.rounds).fold(1, u64::max);
        for (phase, tally) in stage.phases.iter_mut().zip(tallies) {
            if let Action::Allocate { count, .. } = &mut phase.action {
                *count = tally.events.clamp(1, *count);
            }
        }
    }
    recipe
}
