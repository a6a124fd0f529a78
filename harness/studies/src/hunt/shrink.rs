//! Makes the worst case smaller, while it keeps nearly all of its figure, or its failure.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};
use unheap_check::editable::Halving;

use super::describe::FEW_EVENTS;
use super::expand::{Candidate, expand};
use super::limits::HuntLimits;
use super::pattern::{Pattern, PatternAction};
use super::schedule::Schedule;
use super::scorer::{Score, Scorer, WorstCase};
use super::simplify::simpler;
use super::steps;
use crate::shared::error::Error;

/// The share of its figure that a trace must keep, noise apart.
const KEPT: f64 = 0.97;
/// A figure is not worth cutting finer for: it fades with each part, where a failure stays or goes.
const MOST_PARTS_FOR_A_FIGURE: usize = 16;
/// The pattern no longer tells the whole truth once events are dropped. A figure's trace must get this
/// many times shorter to be worth that, or short enough to need no pattern.
const WORTHWHILE_CUT: usize = 4;

/// Leaves time to measure the result.
pub(super) fn shrink(
    scorer: &mut impl Scorer,
    limits: &HuntLimits,
    best: WorstCase,
    schedule: Schedule,
) -> Result<WorstCase, Error> {
    let threshold = match best.trial.score {
        Score::Figure(figure) => figure * (KEPT - scorer.noise()),
        _ => f64::INFINITY,
    };
    let rejected = FxHashSet::default();
    let mut shrinker = WorstCaseShrinker { scorer, limits, best, threshold, schedule, rejected };
    shrinker.cut_tail()?;
    while shrinker.simplify()? {
        shrinker.cut_tail()?;
    }
    let as_described = shrinker.best.clone();
    shrinker.drop_events()?;
    let worthwhile = (as_described.candidate.steps.len() / WORTHWHILE_CUT).max(FEW_EVENTS);
    let is_worth_it = shrinker.is_failure() || shrinker.best.candidate.steps.len() <= worthwhile;
    Ok(if is_worth_it { shrinker.best } else { as_described })
}

struct WorstCaseShrinker<'a, S> {
    scorer: &'a mut S,
    limits: &'a HuntLimits,
    best: WorstCase,
    threshold: f64,
    schedule: Schedule,
    rejected: FxHashSet<u64>,
}

impl<S: Scorer> WorstCaseShrinker<'_, S> {
    fn cut_tail(&mut self) -> Result<(), Error> {
        let WorstCase { candidate, trial } = &self.best;
        if let Some(event) = trial.event.filter(|_| self.has_time()) {
            let length = candidate.pattern.length.min(event as usize);
            self.offer(expand(Pattern { length, ..candidate.pattern.clone() }, self.limits))?;
        }
        Ok(())
    }

    /// Goes once through the simpler patterns, and tells whether any would do.
    fn simplify(&mut self) -> Result<bool, Error> {
        let (mut index, mut has_gained) = (0, false);
        while self.has_time()
            && let Some(pattern) = simpler(&trimmed(&self.best.candidate)).into_iter().nth(index)
        {
            let is_taken = self.offer(expand(pattern, self.limits))?;
            has_gained |= is_taken;
            index += usize::from(!is_taken);
        }
        Ok(has_gained)
    }

    /// Drops halves of the trace, then quarters, and so on.
    fn drop_events(&mut self) -> Result<(), Error> {
        let mut halving = Halving::new(self.best.candidate.steps.len());
        while self.has_time()
            && let Some(stretch) = halving.next(self.best.candidate.steps.len())
        {
            let parts = self.best.candidate.steps.len() / halving.length();
            if parts > MOST_PARTS_FOR_A_FIGURE && !self.is_failure() {
                break;
            }
            self.offer_without(stretch)?;
        }
        Ok(())
    }

    fn offer_without(&mut self, stretch: Range<usize>) -> Result<bool, Error> {
        let old = &self.best.candidate;
        let mut steps = steps::without(&old.steps, stretch.clone());
        if !self.is_failure() {
            steps::top_up(&mut steps, self.limits.least_live, old.pattern.filler);
        }
        // Fillers may have taken the place of what was dropped.
        let gain = old.steps.len().saturating_sub(steps.len());
        if gain < stretch.len().div_ceil(2) {
            return Ok(false);
        }
        let (pattern, op_totals) = (old.pattern.clone(), old.op_totals.clone());
        self.offer(Candidate { pattern, steps, op_totals, dropped: old.dropped + gain, ..*old })
    }

    /// Takes the candidate if it is no longer, and will do.
    fn offer(&mut self, candidate: Candidate) -> Result<bool, Error> {
        let (steps, old) = (&candidate.steps, &self.best.candidate.steps);
        if steps == old {
            self.best.candidate = candidate;
            return Ok(true);
        }
        let hash = FxBuildHasher.hash_one(steps);
        if steps.len() > old.len() || steps.is_empty() || self.rejected.contains(&hash) {
            return Ok(false);
        }
        let trial = self.scorer.trial(steps, self.threshold, self.deadline())?;
        let will_do = match (&self.best.trial.score, &trial.score) {
            (Score::Failed(old), Score::Failed(new)) => old.kind == new.kind,
            (Score::Figure(_), Score::Figure(figure)) => *figure >= self.threshold,
            (_, score) => score.failure().is_some(),
        };
        match will_do {
            true => self.best = WorstCase { candidate, trial },
            false => drop(self.rejected.insert(hash)),
        }
        Ok(will_do)
    }

    fn is_failure(&self) -> bool {
        self.best.trial.score.failure().is_some()
    }

    fn has_time(&self) -> bool {
        self.scorer.now() < self.deadline()
    }

    fn deadline(&self) -> Duration {
        self.schedule.shrinking_deadline(&self.best.trial)
    }
}

/// The pattern with no more rounds or blocks than it came to, so that halving them has an effect.
fn trimmed(candidate: &Candidate) -> Pattern {
    let mut pattern = candidate.pattern.clone();
    for (stage, op_totals) in pattern.stages.iter_mut().zip(&candidate.op_totals) {
        stage.rounds = op_totals.iter().map(|totals| totals.rounds).fold(1, u64::max);
        for (op, totals) in stage.ops.iter_mut().zip(op_totals) {
            if let PatternAction::Allocate { count, .. } = &mut op.action {
                *count = totals.events.clamp(1, *count);
            }
        }
    }
    pattern
}
