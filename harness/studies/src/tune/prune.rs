//! Keeps only the settings that pay, and tests the rest where the search has not looked.

use std::ops::RangeInclusive;
use std::time::Instant;

use unheap_backends::Spec;
use unheap_replay::Selection;

use super::family::{Setting, Settings};
use super::frames::Frames;
use super::race::{Standing, Track, all_stay};
use super::result::{Gain, Pick, SettingGain};
use super::search::Climber;
use crate::compare::Estimate;
use crate::shared::error::Error;

/// With fewer than the least, no small gain could be told from noise.
const ROUNDS: RangeInclusive<usize> = 4..=9;
const UNSEEN_ROUNDS: RangeInclusive<usize> = 2..=3;

/// `None` if no setting is left, or if they fail or lose on what the search did not see.
pub(super) fn pick(
    track: &mut Track<'_>,
    frames: &Frames,
    climber: &Climber,
    deadline: Instant,
) -> Result<Option<Pick>, Error> {
    let mut pruner = Pruner { track, climber, deadline };
    let (settings, gains) = pruner.prune(&frames.seen)?;
    if settings.is_empty() {
        return Ok(None);
    }
    let (specs, goal) = (pruner.specs([settings, Settings::default()]), climber.goal);
    let unseen = frames.unseen.as_ref().unwrap_or(&frames.whole);
    let standings = track.race(unseen, &specs, UNSEEN_ROUNDS, deadline, all_stay)?;
    let holds = standings[0].beside(&standings[1]).filter(|(tuned, base)| !goal.pays(base, tuned));
    Ok(holds.map(|(tuned, base)| Pick {
        backend: specs[0].to_string(),
        tuned_from: specs[1].to_string(),
        settings: gains,
        unseen: Gain::of(tuned, base),
        has_unseen_frames: frames.unseen.is_some(),
    }))
}

struct Pruner<'a, 'b> {
    track: &'a mut Track<'b>,
    climber: &'a Climber,
    deadline: Instant,
}

impl Pruner<'_, '_> {
    fn prune(&mut self, frames: &Selection) -> Result<(Settings, Vec<SettingGain>), Error> {
        let (mut settings, goal) = (self.climber.best.clone(), self.climber.goal);
        while !settings.is_empty() {
            let less_each = settings.iter().map(|it| settings.without(&[it]));
            let standings = self.race(frames, [settings.clone()].into_iter().chain(less_each))?;
            if standings[0].rounds.is_empty() {
                break;
            }
            let mut gains = Vec::new();
            let mut idle: Vec<(&Setting, f64)> = Vec::new();
            for (setting, without) in settings.iter().zip(&standings[1..]) {
                let pays = goal.surely_pays(&standings[0], without);
                match standings[0].beside(without) {
                    Some((with, without)) if !pays => {
                        idle.push((setting, goal.cost(without) / goal.cost(with)));
                    }
                    both => gains.push(SettingGain {
                        setting: setting.to_string(),
                        gain: both.map(|(with, without)| Gain::of(with, without)),
                    }),
                }
            }
            idle.sort_by(|a, b| a.1.total_cmp(&b.1));
            let idle = Vec::from_iter(idle.into_iter().map(|(setting, _)| setting));
            let slim = settings.without(&idle);
            // Two settings may each make up for the lack of the other.
            if idle.len() > 1 && self.loses(frames, &slim, &settings)? {
                settings = settings.without(&idle[..1]);
            } else if idle.is_empty() || Instant::now() > self.deadline {
                return Ok((slim, gains));
            } else {
                settings = slim;
            }
        }
        Ok(Default::default())
    }

    fn loses(
        &mut self,
        frames: &Selection,
        slim: &Settings,
        full: &Settings,
    ) -> Result<bool, Error> {
        let standings = self.race(frames, [full.clone(), slim.clone()])?;
        Ok(self.climber.goal.surely_pays(&standings[0], &standings[1]))
    }

    /// Those that are surely behind the first get no more rounds.
    fn race(
        &mut self,
        frames: &Selection,
        all: impl IntoIterator<Item = Settings>,
    ) -> Result<Vec<Standing>, Error> {
        let (specs, goal) = (self.specs(all), self.climber.goal);
        let stay = |round: usize, standings: &[Standing]| {
            let is_close = |(first, own): (&Estimate, &Estimate)| {
                goal.cost(own) < goal.cost(first) * goal.noise()
            };
            let stays = standings
                .iter()
                .map(|it| round < 2 || standings[0].beside(it).is_some_and(is_close));
            let stays = Vec::from_iter(stays);
            if stays[1..].contains(&true) { stays } else { vec![false; stays.len()] }
        };
        self.track.race(frames, &specs, ROUNDS, self.deadline, stay)
    }

    fn specs(&self, all: impl IntoIterator<Item = Settings>) -> Vec<Spec> {
        let spec = |settings| {
            self.climber.family.spec(&settings).expect("each setting was accepted alone")
        };
        all.into_iter().map(spec).collect()
    }
}
