//! The verdict in words: what to ship, then why, then what to beware of.

use super::labels::{Labelled, label};
use super::ranking::{Measure, Ranked, Ranking};
use super::{Row, Status, TraceResult, cautions};
use crate::units::{bytes, duration, list, three_digits, times};

/// The sentences of a trace's verdict, the recommendation first.
pub fn verdict(trace: &TraceResult, rows: &[Row]) -> Vec<String> {
    let labelled = label(rows);
    let finished = |entry: &&Labelled<'_>| entry.row.status == Status::Ok && !entry.row.is_floor;
    let contenders: Vec<_> = labelled.iter().filter(finished).collect();
    let mut sentences = match &contenders[..] {
        [] => vec!["No allocator got through this trace, so there is nothing to choose.".into()],
        [only] if labelled.iter().any(|entry| entry.row.status != Status::Ok) => {
            vec![format!("Only {} got through this trace.", only.label)]
        }
        [only] => {
            vec![format!("There is nothing to weigh {} against: add another -b.", only.label)]
        }
        _ => weigh(&contenders, trace),
    };
    sentences.extend(cautions::of_comparison(&contenders, trace));
    sentences.extend(labelled.iter().flat_map(|entry| cautions::of_backend(entry, trace)));
    sentences
}

/// A measure on which the choice rests.
struct Criterion<'a> {
    measure: Measure,
    ranking: Ranking<'a>,
}

fn weigh<'a>(contenders: &[&'a Labelled<'a>], trace: &TraceResult) -> Vec<String> {
    let rank =
        |measure| Some(Criterion { measure, ranking: Ranking::by(measure, contenders, trace)? });
    let [bare, touched, footprint, stall] =
        [Measure::Time, Measure::TimeTouched, Measure::Footprint, Measure::Stall].map(rank);
    let mut reasons: Vec<_> = [&touched, &bare, &footprint, &stall]
        .into_iter()
        .flatten()
        .map(Criterion::explain)
        .collect();
    if let (Some(bare), Some(touched)) = (&bare, &touched)
        && bare.ranking.leaders.iter().all(|leader| !touched.ranking.leads(leader.entry))
    {
        reasons[1] += " So first touches change the winner.";
    }
    // A game touches its blocks, so the calls alone decide only where the time with touches cannot.
    let is_sound = cautions::overstated_touches(contenders, trace).is_none();
    let speed = touched.filter(|touched| is_sound && !touched.ranking.others.is_empty()).or(bare);
    let criteria: Vec<_> = [speed, footprint, stall].into_iter().flatten().collect();
    recommend(contenders, &criteria).into_iter().chain(reasons).collect()
}

fn recommend(contenders: &[&Labelled<'_>], criteria: &[Criterion<'_>]) -> Option<String> {
    let topics = list(criteria.iter().map(|criterion| criterion.topic()), "or");
    let unbeaten = |entry: &&&Labelled<'_>| criteria.iter().all(|c| c.ranking.leads(entry));
    let winners: Vec<_> = contenders.iter().filter(unbeaten).map(|entry| &entry.label).collect();
    Some(match winners.len() {
        _ if criteria.is_empty() => return None,
        all if all == contenders.len() => {
            format!("There is no difference in {topics} on this trace, so keep what you ship now.")
        }
        0 => trade_off(criteria),
        1 => format!("Ship {}: nothing here beats it on {topics}.", winners[0]),
        _ => format!("Ship {}: nothing here beats them on {topics}.", list(winners, "or")),
    })
}

/// For each criterion, the leader that gives up least elsewhere, and what it gives up.
fn trade_off(criteria: &[Criterion<'_>]) -> String {
    let costs = |entry: &Labelled<'_>| -> Vec<String> {
        criteria.iter().filter_map(|criterion| criterion.cost_of(entry)).collect()
    };
    let mut picks: Vec<&Labelled<'_>> = Vec::new();
    for Criterion { ranking, .. } in criteria {
        if !picks.iter().any(|pick| ranking.leads(pick)) {
            let leaders = ranking.leaders.iter().map(|leader| leader.entry);
            picks.extend(leaders.min_by_key(|entry| costs(entry).len()));
        }
    }
    let choices = picks.into_iter().map(|pick| {
        let led = criteria.iter().filter(|c| c.ranking.leads(pick) && !c.ranking.others.is_empty());
        let (gains, costs) = (list(led.map(Criterion::topic), "and"), list(costs(pick), "and"));
        format!(" For {gains}, ship {}, at the cost of {costs}.", pick.label)
    });
    "No back end wins everything, so it is a trade-off.".to_owned() + &choices.collect::<String>()
}

impl Criterion<'_> {
    fn topic(&self) -> &'static str {
        match self.measure {
            Measure::Time | Measure::TimeTouched => "speed",
            Measure::Footprint => "peak memory",
            Measure::Stall => "worst stall",
        }
    }

    fn show(&self, value: f64) -> String {
        match self.measure {
            Measure::Time | Measure::TimeTouched => format!("{} ns", three_digits(value)),
            Measure::Footprint => bytes(value as u64),
            Measure::Stall => duration(value as u64),
        }
    }

    fn cost_of(&self, entry: &Labelled<'_>) -> Option<String> {
        let (value, best) = (self.ranking.behind(entry)?, self.ranking.best().value);
        Some(match self.measure {
            Measure::Time | Measure::TimeTouched => format!("{} time per call", times(value, best)),
            Measure::Footprint => format!("{} more memory", self.show(value - best)),
            Measure::Stall => format!("a stall of {}", self.show(value)),
        })
    }

    fn explain(&self) -> String {
        let (subject, best) = match self.measure {
            Measure::TimeTouched => ("Time per call, with first touches", "fastest"),
            Measure::Time => ("Time in the calls alone", "fastest"),
            Measure::Footprint => ("Peak memory", "smallest"),
            Measure::Stall => ("Worst stall", "shortest"),
        };
        let name = |one: &Ranked<'_>| format!("{} ({})", one.entry.label, self.show(one.value));
        let Ranking { leaders, others } = &self.ranking;
        let [leading, behind] =
            [leaders, others].map(|ranked| list(ranked.iter().map(name), "and"));
        match (leaders.len(), others.len()) {
            (_, 0) => format!("{subject}: no difference beyond noise between {leading}."),
            (1, _) => format!("{subject}: {leading} is {best}, ahead of {behind}."),
            _ => format!("{subject}: {leading} are too close to call, ahead of {behind}."),
        }
    }
}
