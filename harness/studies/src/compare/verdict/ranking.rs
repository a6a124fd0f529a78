//! Which back ends may be shipped, and which of those the rule picks.

use super::cautions;
use super::game_time::GameTime;
use super::rule::{Measure, Pick, PickRule};
use crate::compare::labels::Labelled;
use crate::compare::result::{Row, Settings};
use crate::shared::result::Stat;

pub(crate) type Entries<'a> = Vec<&'a Labelled<'a>>;
type Requirement = fn(&Row, &Stat) -> bool;

/// What a back end must be, unless none is.
pub(crate) const REQUIREMENTS: [(&str, Requirement); 2] = [
    ("thread-safe", |row, stat| !row.is_serialised(stat)),
    ("within the frame budget", |row, _| row.frames_over_budget() == 0),
];

/// The back ends of one trace, and those of them that may be shipped.
pub(crate) struct Ranking<'a> {
    pub(crate) entries: &'a [Labelled<'a>],
    pub(crate) stat: &'a Stat,
    /// The allocators that gave a result.
    pub(crate) sound: Entries<'a>,
    /// Those of them that meet the requirements.
    pub(crate) eligible: Entries<'a>,
    pub(crate) rule: PickRule,
}

impl<'a> Ranking<'a> {
    pub(crate) fn new(stat: &'a Stat, entries: &'a [Labelled<'a>], settings: &Settings) -> Self {
        let sound: Entries<'_> = entries.iter().filter(|it| it.row.is_rankable()).collect();
        let mut eligible = sound.clone();
        for (_, is_met) in REQUIREMENTS {
            if eligible.iter().any(|entry| is_met(entry.row, stat)) {
                eligible.retain(|entry| is_met(entry.row, stat));
            }
        }
        let counts_touches = cautions::overstated_touches(&sound, stat).is_none();
        let rule = PickRule {
            game_time: GameTime::of(stat),
            priority: settings.priority,
            counts_touches,
            by_fastest_run: false,
        };
        Self { entries, stat, sound, eligible, rule }
    }

    pub(crate) fn pick(&self) -> Option<Pick<'a>> {
        let current = self.eligible.first().filter(|it| it.label == self.entries[0].label);
        self.rule.pick(&self.eligible, current.copied())
    }

    /// One that would gain something that matters, or else the best of the rest.
    pub(crate) fn runner_up(&self, winner: &Labelled<'_>) -> Option<&'a Labelled<'a>> {
        let mut rest = self.eligible.clone();
        rest.retain(|entry| entry.label != winner.label);
        let leader = |measure| self.rule.best(measure, &rest);
        let gains = |measure| {
            leader(measure).filter(|it| self.rule.gain(measure, it.row, winner.row).is_some())
        };
        let first = self.rule.measures()[0];
        let by_priority = self.rule.priority.and_then(|_| leader(first));
        let by_default =
            || [Measure::Time, Measure::WorstStall, Measure::Peak].into_iter().find_map(leader);
        self.rule.measures().into_iter().find_map(gains).or(by_priority).or_else(by_default)
    }
}
