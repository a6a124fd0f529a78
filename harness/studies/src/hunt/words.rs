//! Tells a recipe in plain words, with the counts and sizes that it really came to.

use unheap_report::units::{bytes, count, counted};

use super::recipe::{Action, Choice, Kind, Order, Phase, Share, Stage};
use super::steps::{Op, Step};
use super::{result as saved};
use super::limits::{Limits};
use super::expand::{Candidate, Tally};

/// A trace this short is told event by event.
pub(super) const FEW_EVENTS: usize = 20;

pub(super) fn describe(candidate: &Candidate, limits: &Limits) -> Vec<saved::Stage> {
    let Candidate { recipe, tallies, fillers, dropped, .. } = candidate;
    if candidate.steps.len() <= FEW_EVENTS {
        let steps = tell_events(&candidate.steps);
        return vec![saved::Stage { when: "The events".into(), steps }];
    }
    let mut told = Vec::new();
    for (stage, tallies) in recipe.stages.iter().zip(tallies) {
        let rounds = tallies.iter().map(|tally| tally.rounds).max().unwrap_or(0);
        let active = stage.phases.iter().zip(tallies).filter(|(_, tally)| tally.events > 0);
        let steps =
            active.map(|(phase, tally)| tell_phase(phase, tally, stage, rounds, recipe.ceiling));
        if rounds > 0 {
            let when = tell_loop(stage, rounds, told.is_empty());
            told.push(saved::Stage { when, steps: steps.collect() });
        }
    }
    let mut steps = Vec::new();
    if *fillers > 0 {
        let [filler, least] = [recipe.filler, limits.least_live].map(bytes);
        steps.push(format!("allocate blocks of up to {filler} until {least} is live"));
    }
    if *dropped > 0 {
        let events = counted(*dropped as u64, "event");
        steps.push(format!("leave out {events} of all this, which shrinking found needless"));
    }
    if !steps.is_empty() {
        told.push(saved::Stage { when: "Last".into(), steps });
    }
    told
}

fn tell_events(steps: &[Step]) -> Vec<String> {
    let has_threads = steps.iter().any(|step| step.lane != steps[0].lane);
    let tell = |&Step { lane, op }: &Step| {
        let what = match op {
            Op::Alloc { block, size, align, zeroed } => {
                let aligned = align.map_or(String::new(), |align| format!(", aligned to {align}"));
                let zeroed = if zeroed { ", zeroed" } else { "" };
                format!("allocate block {block} of {} bytes{aligned}{zeroed}", count(size))
            }
            Op::Realloc { block, size } => {
                format!("realloc block {block} to {} bytes", count(size))
            }
            Op::Free { block } => format!("free block {block}"),
            Op::EndThread => "end the thread".into(),
            Op::Frame => "end the frame".into(),
        };
        if has_threads { format!("on thread {}, {what}", lane + 1) } else { what }
    };
    steps.iter().map(tell).collect()
}

fn tell_loop(stage: &Stage, rounds: u64, is_first: bool) -> String {
    let start = if is_first { "First" } else { "Then" };
    match (rounds, stage.crew.min(rounds)) {
        (1, _) => start.to_owned(),
        (_, 1) => format!("{start}, for {} rounds", count(rounds)),
        (_, crew) => {
            format!("{start}, for {} rounds, on each of {crew} threads in turn", count(rounds))
        }
    }
}

fn tell_phase(phase: &Phase, tally: &Tally, stage: &Stage, rounds: u64, ceiling: u64) -> String {
    let mut what = match &phase.action {
        Action::Allocate { kinds, .. } => tell_allocation(kinds, tally),
        Action::Free(choice) => format!("free {}", tell_choice(choice)),
        Action::Resize { choice, percent } => {
            format!("realloc {}, to {percent}% of their size", tell_choice(choice))
        }
        Action::EndThread => "end the thread".into(),
        Action::Frame => "end the frame".into(),
    };
    if tally.met_ceiling {
        what += &format!(", stopping short of {} live", bytes(ceiling));
    }
    // The last round may be cut short anywhere, which is not worth telling.
    if tally.rounds + 1 < rounds {
        what += &format!(", and not after round {}", count(tally.rounds));
    }
    match (phase.thread, stage.crew.min(rounds)) {
        (0, _) => what,
        (thread, 1) => format!("on thread {}, {what}", thread + 1),
        (ahead, _) => format!("on the thread {ahead} after that one, {what}"),
    }
}

fn tell_allocation(kinds: &[Kind], tally: &Tally) -> String {
    let about = if tally.events.is_multiple_of(tally.rounds) { "" } else { "on average " };
    let blocks = counted(tally.events.div_ceil(tally.rounds), "block");
    let made = kinds.iter().zip(&tally.sizes).filter_map(|(kind, sizes)| Some((kind, (*sizes)?)));
    let told: Vec<_> =
        made.map(|(kind, sizes)| (kind.run, tell_kind(kind, sizes, tally))).collect();
    if let [(_, only)] = &told[..] {
        return format!("allocate {about}{blocks} {only}");
    }
    let runs: Vec<_> = told.iter().map(|(run, kind)| format!("{} {kind}", count(*run))).collect();
    format!("allocate {about}{blocks}, by turns {}", runs.join("; "))
}

fn tell_kind(kind: &Kind, [low, high]: [u64; 2], tally: &Tally) -> String {
    let mut text = format!("of {}", bytes(low));
    if bytes(high) != bytes(low) {
        text += &format!(" to {}", bytes(high));
    }
    let way = if kind.drift > 0 { "growing" } else { "shrinking" };
    let details = [
        (kind.spread > 0 && high > low).then(|| "at random".to_owned()),
        (kind.drift != 0 && high > low && tally.rounds > 1)
            .then(|| format!("{way} by {}% a round", kind.drift.abs() as f64 / 10.0)),
        kind.align
            .filter(|&align| u64::from(align) <= low)
            .map(|align| format!("aligned to {}", bytes(align.into()))),
        kind.zeroed.then(|| "zeroed".to_owned()),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    if !details.is_empty() {
        text += &format!(" ({})", details.join(", "));
    }
    format!("{text} as {}", group_name(kind.group))
}

fn tell_choice(choice: &Choice) -> String {
    let share = match choice.share {
        Share::All => "all".to_owned(),
        Share::OneIn(stride) => format!("1 in {stride}"),
        Share::AllButOneIn(stride) => format!("all but 1 in {stride}"),
        Share::Percent(percent) => format!("{percent}%"),
    };
    let age = if choice.only_new { "the new blocks of " } else { "" };
    let order = match choice.order {
        Order::Oldest => "oldest first",
        Order::Newest => "newest first",
        Order::Random => "in random order",
    };
    format!("{share} of {age}{}, {order}", group_name(choice.group))
}

fn group_name(group: usize) -> String {
    format!("group {}", char::from(b'A' + group as u8))
}
