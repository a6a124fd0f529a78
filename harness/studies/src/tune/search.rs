//! Climbs from each back end's own settings.
//!
//! A step races each back end's best so far against its neighbours: that with one more change, or with
//! all the changes that have helped. The first step may use a short sample of the trace.

use std::time::Instant;

use unheap_backends::Spec;
use unheap_replay::Selection;

use super::family::{Family, Settings};
use super::frames::Frames;
use super::goal::Goal;
use super::race::{Standing, Track};
use crate::compare::Estimate;
use crate::shared::error::Error;

/// How many of a back end's neighbours get a second round, a third and a fourth.
const SURVIVORS: [usize; 3] = [5, 3, 2];
/// A step costs about this many rounds for each candidate.
const ROUNDS_IN_A_STEP: f64 = 1.7;
/// The share of the search's time that its first step may take.
const FIRST_STEP_SHARE: f64 = 0.45;
/// From the second step on, a back end stops if its best costs this many times the best of all.
const OUT_OF_REACH: f64 = 1.3;
const MOST_STEPS: usize = 8;
/// A change is given up once it has not paid in this many steps.
const MOST_MISSES: u32 = 3;

/// One back end's part in the search.
pub(super) struct Climber {
    pub(super) family: Family,
    pub(super) goal: Goal,
    pub(super) best: Settings,
    /// That of `best`, in the latest race.
    pub(super) cost: f64,
    changes: Vec<Change>,
    is_done: bool,
}

struct Change {
    settings: Settings,
    /// The cost with it over the cost without it, when it was last tried.
    ratio: Option<f64>,
    /// How often it has not paid.
    misses: u32,
}

struct Candidate {
    climber: usize,
    settings: Settings,
    spec: Spec,
    /// The one change by which it differs from its climber's best.
    change: Option<usize>,
}

impl Climber {
    pub(super) fn new(family: Family, goal: Goal, surveyed: &Estimate) -> Self {
        let untried =
            |settings: &Settings| Change { settings: settings.clone(), ratio: None, misses: 0 };
        let changes = family.changes.iter().map(untried).collect();
        Self {
            family,
            goal,
            best: Settings::default(),
            cost: goal.cost(surveyed),
            changes,
            is_done: false,
        }
    }

    pub(super) fn has_untried_changes(&self) -> bool {
        !self.is_done && self.changes.iter().any(|it| it.ratio.is_none())
    }

    /// Its best first, and then the likeliest to beat that.
    fn candidates(&self, climber: usize) -> Vec<Candidate> {
        let mut open = Vec::from_iter(
            self.changes.iter().enumerate().filter(|(_, it)| it.misses < MOST_MISSES),
        );
        open.sort_by(|a, b| a.1.ratio.unwrap_or(1.0).total_cmp(&b.1.ratio.unwrap_or(1.0)));
        let helpful = open.iter().filter(|(_, it)| it.ratio.is_some_and(|ratio| ratio < 0.98));
        // Of two values for one setting, the one that helped more stays.
        let together = helpful.scan(Settings::default(), |all, (_, change)| {
            *all = change.settings.with(all);
            Some((self.best.with(all), None))
        });
        let together = Vec::from_iter(together);
        let some_together =
            [1, 2, 4, together.len().saturating_sub(1)].map(|it| together.get(it).cloned());
        let alone =
            open.iter().map(|&(index, change)| (self.best.with(&change.settings), Some(index)));
        let others = some_together.into_iter().flatten().chain(alone).filter(|_| !self.is_done);
        let mut candidates: Vec<Candidate> = Vec::new();
        for (settings, change) in [(self.best.clone(), None)].into_iter().chain(others) {
            match (
                candidates.iter_mut().find(|it| it.settings == settings),
                self.family.spec(&settings),
            ) {
                (Some(same), _) => same.change = same.change.or(change),
                (None, Ok(spec)) => candidates.push(Candidate { climber, settings, spec, change }),
                (None, Err(_)) => {}
            }
        }
        candidates
    }

    /// Takes its own candidates' standings, with its best so far first.
    fn learn(&mut self, raced: &[(&Candidate, &Standing)], is_sample: bool) {
        let (goal, [(_, best), others @ ..]) = (self.goal, raced) else { return };
        if best.rounds.is_empty() {
            // It got through a sample, and not through the whole.
            (self.is_done, self.cost) = (std::mem::take(&mut self.best).is_empty(), f64::INFINITY);
            return;
        }
        for (candidate, standing) in others {
            let Some(change) = candidate.change.map(|index| &mut self.changes[index]) else {
                continue;
            };
            let ratio = standing
                .beside(best)
                .map_or(f64::INFINITY, |(own, best)| goal.cost(own) / goal.cost(best));
            change.ratio = Some(ratio);
            let pays = standing.beside(best).is_some_and(|(own, best)| goal.pays(own, best));
            let is_far_behind = !is_sample && ratio > goal.noise().powi(2);
            change.misses += if is_far_behind { MOST_MISSES } else { u32::from(!pays) };
        }
        let finishers =
            others.iter().filter(|(_, standing)| standing.rounds.len() == best.rounds.len());
        let gains = finishers.filter_map(|(candidate, standing)| {
            let (own, _) = standing.beside(best).filter(|(own, best)| goal.pays(own, best))?;
            Some((&candidate.settings, goal.cost(own)))
        });
        match gains.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((settings, cost)) => (self.best, self.cost) = (settings.clone(), cost),
            None => self.cost = best.rounds.last().map_or(self.cost, |it| goal.cost(it)),
        }
    }
}

/// What the search has seen of a candidate, as ratios to the first back end in the same rounds.
pub(super) struct Tried {
    pub(super) spec: Spec,
    pub(super) ratios: Estimate,
}

/// Moves each climber's best, and returns all that were tried.
pub(super) fn search(
    track: &mut Track<'_>,
    frames: &Frames,
    climbers: &mut [Climber],
    deadline: Instant,
) -> Result<Vec<Tried>, Error> {
    let mut tried = Vec::new();
    let mut seconds_each = track.round_cost.as_secs_f64() * ROUNDS_IN_A_STEP;
    for step in 0..MOST_STEPS {
        let mut candidates = in_turns(climbers);
        let seconds = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        let seconds = if step == 0 { seconds * FIRST_STEP_SHARE } else { seconds };
        let selection = match step {
            0 => frames.sample(seconds / (seconds_each * candidates.len() as f64)),
            _ => frames.seen.clone(),
        };
        let share = frames.share_of(&selection);
        // However short the time, each back end tries its likeliest change.
        let least = if step == 0 { 2 * climbers.len() } else { 0 };
        candidates.truncate(least.max((seconds / (seconds_each * share)) as usize));
        if candidates.len() <= climbers.len() {
            break;
        }
        let began = Instant::now();
        let is_sample = selection != frames.seen;
        if !race(track, &selection, is_sample, climbers, &candidates, deadline, &mut tried)? {
            break;
        }
        seconds_each = began.elapsed().as_secs_f64() / candidates.len() as f64 / share;
        let least_cost = climbers
            .iter()
            .filter(|it| it.family.is_shippable)
            .map(|it| it.cost)
            .fold(f64::INFINITY, f64::min);
        for climber in climbers.iter_mut().filter(|_| step > 0) {
            climber.is_done |= climber.cost.is_finite() && climber.cost > least_cost * OUT_OF_REACH;
        }
    }
    Ok(tried)
}

/// Each climber's best, then each one's likeliest neighbour, and so on. So the list can be cut short.
fn in_turns(climbers: &[Climber]) -> Vec<Candidate> {
    let each = climbers
        .iter()
        .enumerate()
        .flat_map(|(index, it)| it.candidates(index).into_iter().enumerate());
    let mut all = Vec::from_iter(each);
    all.sort_by_key(|&(rank, _)| rank);
    all.into_iter().map(|(_, candidate)| candidate).collect()
}

/// Returns whether there was time for a whole round.
fn race(
    track: &mut Track<'_>,
    selection: &Selection,
    is_sample: bool,
    climbers: &mut [Climber],
    candidates: &[Candidate],
    deadline: Instant,
    tried: &mut Vec<Tried>,
) -> Result<bool, Error> {
    let mut specs = Vec::from_iter(candidates.iter().map(|it| it.spec.clone()));
    // The common measure of all steps.
    specs.push(climbers[0].family.base.clone());
    let stay = |round, standings: &[Standing]| survivors(climbers, candidates, round, standings);
    let standings = track.race(selection, &specs, 2..=SURVIVORS.len() + 1, deadline, stay)?;
    if standings.iter().all(|it| it.rounds.is_empty()) {
        return Ok(false);
    }
    for (spec, standing) in specs.into_iter().zip(&standings) {
        let Some((own, first)) = standing.beside(&standings[candidates.len()]) else { continue };
        tried.retain(|it| it.spec.to_string() != spec.to_string());
        let ratios = Estimate {
            time_ns: own.time_ns / first.time_ns,
            stall_ns: own.stall_ns / first.stall_ns,
            peak_bytes: own.peak_bytes / first.peak_bytes,
        };
        tried.push(Tried { spec, ratios });
    }
    for (index, climber) in climbers.iter_mut().enumerate() {
        let own = candidates.iter().zip(&standings).filter(|(it, _)| it.climber == index);
        climber.learn(&Vec::from_iter(own), is_sample);
    }
    Ok(true)
}

/// Each climber's best stays, with those few neighbours that lead and may yet beat it.
fn survivors(
    climbers: &[Climber],
    candidates: &[Candidate],
    round: usize,
    standings: &[Standing],
) -> Vec<bool> {
    let mut stays = Vec::from_iter(
        (0..standings.len()).map(|it| it < climbers.len() || it == candidates.len()),
    );
    for (index, Climber { goal, .. }) in climbers.iter().enumerate() {
        let cost = |at: usize| standings[at].rounds.get(round).map(|it| goal.cost(it));
        let most =
            cost(index).unwrap_or(0.0) * goal.noise().powf(0.5_f64.powi(2 * round as i32 + 1));
        let own = (climbers.len()..candidates.len()).filter(|&at| candidates[at].climber == index);
        let mut leaders =
            Vec::from_iter(own.filter_map(|at| Some((at, cost(at).filter(|&it| it < most)?))));
        leaders.sort_by(|a, b| a.1.total_cmp(&b.1));
        leaders.truncate(SURVIVORS.get(round).copied().unwrap_or(0));
        leaders.into_iter().for_each(|(at, _)| stays[at] = true);
    }
    stays
}
