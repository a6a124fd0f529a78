//! The verdict: what to ship, what that gains and costs, and what to beware of.

mod cautions;
mod game_time;
mod ranking;
mod rule;
mod sensitivity;
#[cfg(test)]
mod tests;

pub(crate) use game_time::{GameTime, small_percent};
pub(crate) use ranking::Ranking;
use ranking::{Entries, REQUIREMENTS};
use rule::Pick;
pub(crate) use rule::{
    ABOVE_NOISE, BEYOND_NOISE, ENOUGH_TIME_RUNS, FEW_TIME_RUNS, HITCH_NS, Measure, PickRule,
    WorstFrame, felt_bytes,
};
pub(crate) use sensitivity::{do_stalls_decide, eligible_rows, is_memory_settled, is_time_settled};
use unheap_report::units::{bytes, counted, duration, list};

use super::labels::{Labelled, label};
use super::result::{Priority, Recommendation, Row, Settings};
use crate::shared::result::{Phase, Stat};
use crate::shared::{api, platform};

/// One trace's verdict.
pub(crate) struct Verdict {
    pub recommendation: Recommendation,
    /// The first is the recommendation in words.
    pub sentences: Vec<String>,
}

/// Judges the rows of one trace, of which the first is what the game has now.
pub(crate) fn verdict(stat: &Stat, rows: &[Row], settings: &Settings) -> Verdict {
    let entries = label(rows);
    let ranking = Ranking::new(stat, &entries, settings);
    let (mut recommendation, mut sentences) = (Recommendation::default(), Vec::new());
    match ranking.pick() {
        None => sentences.push(ranking.why_none(settings)),
        Some(pick) => {
            let runner_up = ranking.runner_up(pick.winner);
            sentences.push(ranking.headline(&pick));
            sentences.extend(ranking.cost_of(pick.winner));
            sentences.extend(runner_up.map(|it| ranking.runner_up_words(it, pick.winner)));
            recommendation = Recommendation {
                backend: Some(pick.winner.row.backend.clone()),
                is_change: pick.winner.label != entries[0].label,
                decided_by: pick.decided_by.map(Measure::priority),
                runner_up: runner_up.map(|entry| entry.row.backend.clone()),
                ship: Vec::new(),
            };
            let api = stat.api.as_deref().and_then(api::named).unwrap_or_default();
            if stat.platform.is_none() {
                recommendation.add_ship_steps(api, pick.winner.row.fixed_heap_bytes);
            }
        }
    }
    sentences.extend(loading(stat, &entries));
    sentences.extend(cautions::of_comparison(&ranking.sound, stat, &ranking.rule, settings));
    sentences.extend(entries.iter().flat_map(|entry| cautions::of_backend(entry, stat)));
    let sentences = platform::qualify(stat.platform.as_deref(), sentences);
    Verdict { recommendation, sentences: stat.coverage.qualify(sentences) }
}

impl Ranking<'_> {
    fn why_none(&self, settings: &Settings) -> String {
        let allocators = || self.entries.iter().filter(|entry| !entry.row.is_floor);
        let over: Entries<'_> = allocators().filter(|entry| entry.row.overrun.is_some()).collect();
        let Some(budget) = settings.budget_bytes.filter(|_| !over.is_empty()) else {
            return match allocators().count() {
                0 => "No allocator was measured: add a -b.".into(),
                _ => "No allocator gave a sound result, so none is recommended.".into(),
            };
        };
        let which = if over.len() == allocators().count() { "" } else { " that ran soundly" };
        let nearest = self.rule.best(Measure::Peak, &over).map(|Labelled { label, row }| {
            let peak = bytes(row.peak_footprint_bytes.unwrap_or(0));
            format!(" The smallest is {label}, at {peak}.")
        });
        let (budget, nearest) = (bytes(budget), nearest.unwrap_or_default());
        format!(
            "Every back end{which} is over the budget of {budget}, so none is recommended.{nearest}"
        )
    }

    fn headline(&self, &Pick { winner, decided_by }: &Pick<'_>) -> String {
        let (name, current) = (&winner.label, &self.entries[0]);
        let now = &current.label;
        let is_measured = Measure::ALL.iter().any(|&it| self.rule.value(it, winner.row).is_some());
        let unmet = REQUIREMENTS
            .iter()
            .find(|(_, is_met)| !is_met(current.row, self.stat) && is_met(winner.row, self.stat));
        let why = match unmet {
            // That game has another heap, so there is nothing to keep or to replace.
            _ if self.stat.platform.is_some()
                && current.row.backend.split(':').next() == Some("system") =>
            {
                return format!("Of these, {name} is the one to use on Linux.");
            }
            _ if self.entries.iter().filter(|entry| !entry.row.is_floor).count() == 1 => {
                return format!("Only {name} was measured: add a -b to compare it with.");
            }
            _ if name == now && self.eligible.len() == 1 => {
                let flaw = if self.sound.len() == 1 { "gave a sound result" } else { "qualifies" };
                return format!("You have {now}: keep it, since no other {flaw}.");
            }
            _ if name == now && !is_measured => {
                return format!("You have {now}: keep it, since these passes rank nothing.");
            }
            _ if name == now => {
                return format!("You have {now}: keep it. No change is worth making.");
            }
            _ if current.row.is_floor => return format!("Ship {name}."),
            _ if current.row.overrun.is_some() => "yours is over the budget".to_owned(),
            _ if !current.row.is_rankable() => "yours gave no sound result".to_owned(),
            Some((requirement, _)) => format!("yours is not {requirement}"),
            None => {
                let gain = decided_by.and_then(|it| self.gain_words(it, winner.row, current.row));
                format!("it {}", gain.unwrap_or_default())
            }
        };
        // The figures of one that may not be shipped are no loss.
        let others =
            || self.rule.measures().into_iter().filter(|&it| decided_by.is_some_and(|by| by != it));
        let matters = |it, better: &Row, worse: &Row| self.rule.gain(it, better, worse).is_some();
        let gains = others().filter(|&it| matters(it, winner.row, current.row));
        let gains =
            list(gains.filter_map(|it| self.gain_words(it, winner.row, current.row)), "and");
        let costs =
            others().filter(|&it| it == Measure::Peak || matters(it, current.row, winner.row));
        let costs =
            list(costs.filter_map(|it| self.loss_words(it, winner.row, current.row)), "and");
        let parts = [("It also", gains), ("It", costs)].into_iter().filter(|it| !it.1.is_empty());
        let rest: String = parts.map(|(start, words)| format!(" {start} {words}.")).collect();
        format!("Ship {name} in place of {now}: {why}.{rest}")
    }

    /// What the game pays for a back end.
    fn cost_of(&self, Labelled { label, row }: &Labelled<'_>) -> Option<String> {
        let hitches = self.rule.frames(row).and_then(|frames| frames.hitches);
        let time = self.rule.value(Measure::Time, row);
        let facts = [
            (row.calls == 0).then(|| "gets no calls".to_owned()),
            time.map(|ns| format!("takes {}", self.rule.game_time.show(ns))),
            hitches.filter(|_| row.calls > 0).map(|count| match count {
                0 => "causes no hitch".to_owned(),
                _ => format!("causes a hitch in {}", counted(count, "frame")),
            }),
        ];
        let in_play = list(facts.into_iter().flatten(), "and");
        let peak = row.peak_footprint_bytes.map(bytes);
        match (in_play.is_empty(), peak) {
            (true, peak) => Some(format!("{label} peaks at {}.", peak?)),
            (false, None) => Some(format!("In play, {label} {in_play}.")),
            (false, Some(peak)) => Some(format!("In play, {label} {in_play}. Its peak is {peak}.")),
        }
    }

    fn runner_up_words(&self, runner_up: &Labelled<'_>, winner: &Labelled<'_>) -> String {
        let (own, other) = (runner_up.row, winner.row);
        let shown = |measure: &Measure, better, worse| {
            measure.priority() != Priority::Stalls
                || self.rule.gain(*measure, better, worse).is_some()
        };
        let measures = || self.rule.measures().into_iter();
        let gains = measures().filter(|it| shown(it, own, other));
        let gains = list(gains.filter_map(|it| self.gain_words(it, own, other)), "and");
        let losses = measures().filter(|it| shown(it, other, own));
        let losses = list(losses.filter_map(|it| self.loss_words(it, own, other)), "and");
        let words = match (gains.is_empty(), losses.is_empty()) {
            (true, true) => "gains nothing".to_owned(),
            (true, false) => format!("gains nothing: it {losses}"),
            (false, true) => gains,
            (false, false) => format!("{gains}, but {losses}"),
        };
        let is_wanted = |it: &Measure| {
            shown(it, own, other) && self.rule.caring_for(*it).gain(*it, own, other).is_some()
        };
        let wanted = measures().find(is_wanted);
        let hint = wanted.map(Measure::priority).filter(|&it| Some(it) != self.rule.priority);
        let hint = hint.map(|it| format!(" If {} is what counts, use --for {0}.", it.name()));
        format!("The runner-up, {}, {words}.{}", runner_up.label, hint.unwrap_or_default())
    }

    /// What `row` gains over `other`, if anything.
    fn gain_words(&self, measure: Measure, row: &Row, other: &Row) -> Option<String> {
        let (own, other) = (self.rule.value(measure, row)?, self.rule.value(measure, other)?);
        (own < other).then(|| self.change_words(measure, own, other))
    }

    fn loss_words(&self, measure: Measure, row: &Row, other: &Row) -> Option<String> {
        let (own, other) = (self.rule.value(measure, row)?, self.rule.value(measure, other)?);
        (own > other).then(|| self.change_words(measure, own, other))
    }

    fn change_words(&self, measure: Measure, own: f64, other: f64) -> String {
        let (gap, is_gain) = ((own - other).abs(), own < other);
        let verb = if is_gain { "cuts" } else { "raises" };
        let stall = |what: &str| {
            let [from, to] = [other, own].map(|ns| duration(ns as u64));
            format!("{verb} the worst {what} from {from} to {to}")
        };
        match (measure, is_gain) {
            (Measure::WorstFrame, _) => stall("frame"),
            (Measure::WorstStall, _) => stall("stall"),
            (Measure::Hitches, _) => format!("{verb} the hitches from {other} to {own}"),
            (Measure::Time, true) => format!("saves {}", self.rule.game_time.show(gap)),
            (Measure::Time, false) => format!("adds {}", self.rule.game_time.show(gap)),
            (Measure::Peak, true) => format!("needs {} less memory", bytes(gap as u64)),
            (Measure::Peak, false) => format!("needs {} more memory", bytes(gap as u64)),
        }
    }
}

fn loading(stat: &Stat, entries: &[Labelled<'_>]) -> Option<String> {
    stat.play.as_ref()?.of(Phase::Loading).next()?;
    let allocators = entries.iter().filter(|entry| !entry.row.is_floor);
    let times =
        allocators.filter_map(|it| Some(format!("{} {}", it.label, duration(it.row.loading_ns?))));
    let times = list(times, "and");
    (!times.is_empty()).then(|| format!("Loading is not judged. Its allocations take {times}."))
}
