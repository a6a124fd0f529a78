//! The verdict in words: what to ship, then why, then what to beware of.

use super::labels::{Labelled, label};
use super::ranking::{Measure, Ranked, Ranking};
use super::{Row, cautions};
use crate::Stat;
use crate::units::{bytes, duration, list, three_digits, times};

/// Medians further apart than this are not alike, even where the runs are too few to rank them.
const ALIKE: f64 = 1.2;

type Requirement = fn(&Row, &Stat) -> bool;
type Entries<'a> = Vec<&'a Labelled<'a>>;

/// The sentences of a trace's verdict, the recommendation first.
pub fn verdict(stat: &Stat, rows: &[Row]) -> Vec<String> {
    let labelled = label(rows);
    let contenders: Entries<'_> =
        labelled.iter().filter(|entry| entry.row.is_contender()).collect();
    let mut sentences = match (&contenders[..], rows.iter().all(Row::is_sound)) {
        ([] | [_], true) => vec!["It takes two allocators to choose between: add a -b.".into()],
        ([], false) => vec!["No allocator gave a sound result, so none is recommended.".into()],
        ([only], false) => vec![format!("Only {} gave a sound result.", only.label)],
        _ => recommend(&contenders, stat).into_iter().chain(reasons(&contenders)).collect(),
    };
    sentences.extend(cautions::of_comparison(&contenders, stat));
    sentences.extend(labelled.iter().flat_map(|entry| cautions::of_backend(entry, stat)));
    stat.coverage.qualify(sentences)
}

/// Whether some back end seems well behind on speed with touches, but the runs do not yet show it.
pub fn is_speed_undecided(rows: &[Row]) -> bool {
    let labelled = label(rows);
    let timed =
        |entry: &&Labelled<'_>| !entry.row.is_floor && entry.row.ns_per_op_touched.is_some();
    let contenders: Entries<'_> = labelled.iter().filter(timed).collect();
    Ranking::by(Measure::TimeTouched, &contenders)
        .is_some_and(|ranking| contenders.iter().any(|entry| ranking.lag(entry) > Some(ALIKE)))
}

/// A measure on which the choice rests.
struct Criterion<'a> {
    measure: Measure,
    ranking: Ranking<'a>,
}

/// Time with touches, time without, footprint and stall, as far as they were measured.
fn rank<'a>(entries: &Entries<'a>) -> [Option<Criterion<'a>>; 4] {
    [Measure::TimeTouched, Measure::Time, Measure::Footprint, Measure::Stall]
        .map(|measure| Some(Criterion { measure, ranking: Ranking::by(measure, entries)? }))
}

fn reasons(contenders: &Entries<'_>) -> Vec<String> {
    let criteria = rank(contenders);
    let mut reasons: Vec<_> = criteria.iter().flatten().map(Criterion::explain).collect();
    if let [Some(touched), Some(bare), ..] = &criteria
        && bare.ranking.leaders.iter().all(|leader| !touched.ranking.leads(leader.entry))
    {
        reasons[1] += " So first touches change the winner.";
    }
    reasons
}

/// Those that meet each requirement, unless none does, and the requirements that left any out.
fn eligible<'a>(contenders: &Entries<'a>, stat: &Stat) -> (Entries<'a>, Vec<&'static str>) {
    let requirements: [(&str, Requirement); 2] = [
        ("thread-safe", |row, stat| !row.is_serialised(stat)),
        ("within the frame budget", |row, _| row.frames_over_budget() == 0),
    ];
    let (mut eligible, mut applied) = (contenders.clone(), Vec::new());
    for (name, is_met) in requirements {
        if (1..eligible.len())
            .contains(&eligible.iter().filter(|entry| is_met(entry.row, stat)).count())
        {
            eligible.retain(|entry| is_met(entry.row, stat));
            applied.push(name);
        }
    }
    (eligible, applied)
}

fn recommend(contenders: &Entries<'_>, stat: &Stat) -> Option<String> {
    let (eligible, requirements) = eligible(contenders, stat);
    let required = list(&requirements, "and");
    if let [only] = eligible[..] {
        return Some(format!("Ship {}: no other is {required}.", only.label));
    }
    let [touched, bare, footprint, stall] = rank(&eligible);
    // A game touches its blocks, so the calls alone decide only where the time with touches cannot.
    let decides = |touched: &Criterion<'_>| {
        let is_apart =
            |entry: &&Labelled<'_>| touched.ranking.lag(entry).is_none_or(|lag| lag > ALIKE);
        eligible.iter().any(is_apart) && cautions::overstated_touches(contenders, stat).is_none()
    };
    let criteria: Vec<_> =
        [touched.filter(decides).or(bare), footprint, stall].into_iter().flatten().collect();
    let choice = choose(&eligible, &criteria)?;
    Some(match requirements[..] {
        [] => choice,
        _ => format!("{choice} This is among those that are {required}."),
    })
}

fn choose(eligible: &Entries<'_>, criteria: &[Criterion<'_>]) -> Option<String> {
    let first = criteria.first()?;
    let topics = list(criteria.iter().map(Criterion::topic), "or");
    let unbeaten = |entry: &&&Labelled<'_>| criteria.iter().all(|c| c.ranking.leads(entry));
    let winners: Vec<_> = eligible.iter().filter(unbeaten).collect();
    let names = list(winners.iter().map(|entry| &entry.label), "or");
    let mut choice = match winners.len() {
        0 => return Some(trade_off(criteria)),
        all if all == eligible.len() => {
            format!("There is no difference in {topics} on this trace, so keep what you ship now.")
        }
        1 => format!("Ship {names}: nothing here beats it on {topics}."),
        _ => format!("Ship {names}: nothing here beats them on {topics}."),
    };
    let is_speed = matches!(first.measure, Measure::Time | Measure::TimeTouched);
    if is_speed && winners.iter().any(|winner| first.ranking.lag(winner) > Some(ALIKE)) {
        let fastest = &first.ranking.best().entry.label;
        choice += &format!(" But {fastest} may be faster: more --runs would tell.");
    }
    Some(choice)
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
