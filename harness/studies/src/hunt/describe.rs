//! Describes a pattern in plain words, with the counts and sizes that it really came to.

use std::ops::RangeInclusive;

use unheap_check::editable::{Step, StepAction};
use unheap_report::units::{bytes, count, counted};

use super::expand::{Candidate, OpTotals};
use super::limits::HuntLimits;
use super::pattern::{BlockKind, ChoiceOrder, GroupChoice, PatternAction, PatternOp, Share, Stage};
use super::result::StageDescription;

/// A trace this short is listed event by event.
pub(super) const FEW_EVENTS: usize = 20;

pub(super) fn describe(candidate: &Candidate, limits: &HuntLimits) -> Vec<StageDescription> {
    let Candidate { pattern, op_totals, fillers, dropped, .. } = candidate;
    if candidate.steps.len() <= FEW_EVENTS {
        let steps = describe_events(&candidate.steps);
        return vec![StageDescription { when: "The events".into(), steps }];
    }
    let mut described = Vec::new();
    for (stage, op_totals) in pattern.stages.iter().zip(op_totals) {
        let rounds = op_totals.iter().map(|totals| totals.rounds).max().unwrap_or(0);
        let active = stage.ops.iter().zip(op_totals).filter(|(_, totals)| totals.events > 0);
        let steps =
            active.map(|(op, totals)| describe_op(op, totals, stage, rounds, pattern.ceiling));
        if rounds > 0 {
            let when = describe_loop(stage, rounds, described.is_empty());
            described.push(StageDescription { when, steps: steps.collect() });
        }
    }
    let mut steps = Vec::new();
    if *fillers > 0 {
        let [filler, least] = [pattern.filler, limits.least_live].map(bytes);
        steps.push(format!("allocate blocks of up to {filler} until {least} is live"));
    }
    if *dropped > 0 {
        let events = counted(*dropped as u64, "event");
        steps.push(format!("leave out {events} of all this, which shrinking found needless"));
    }
    if !steps.is_empty() {
        described.push(StageDescription { when: "Last".into(), steps });
    }
    described
}

fn describe_events(steps: &[Step]) -> Vec<String> {
    let has_threads = steps.iter().any(|step| step.thread != steps[0].thread);
    let describe = |&Step { thread, action }: &Step| {
        let what = match action {
            StepAction::Alloc { block, size, align, zeroed, .. } => {
                let aligned = align.map_or(String::new(), |align| format!(", aligned to {align}"));
                let zeroed = if zeroed { ", zeroed" } else { "" };
                format!("allocate block {block} of {} bytes{aligned}{zeroed}", count(size))
            }
            StepAction::Realloc { block, size } => {
                format!("realloc block {block} to {} bytes", count(size))
            }
            StepAction::Free { block } => format!("free block {block}"),
            StepAction::ThreadEnd => "end the thread".into(),
            StepAction::Frame => "end the frame".into(),
            StepAction::ScopeBegin | StepAction::ScopeEnd => unreachable!("no pattern has scopes"),
        };
        if has_threads { format!("on thread {}, {what}", thread + 1) } else { what }
    };
    steps.iter().map(describe).collect()
}

fn describe_loop(stage: &Stage, rounds: u64, is_first: bool) -> String {
    let start = if is_first { "First" } else { "Then" };
    match (rounds, stage.threads.min(rounds)) {
        (1, _) => start.to_owned(),
        (_, 1) => format!("{start}, for {} rounds", count(rounds)),
        (_, threads) => {
            format!("{start}, for {} rounds, on each of {threads} threads in turn", count(rounds))
        }
    }
}

fn describe_op(
    op: &PatternOp,
    totals: &OpTotals,
    stage: &Stage,
    rounds: u64,
    ceiling: u64,
) -> String {
    let mut what = match &op.action {
        PatternAction::Allocate { kinds, .. } => describe_allocation(kinds, totals),
        PatternAction::Free(choice) => format!("free {}", describe_choice(choice)),
        PatternAction::Resize { choice, percent } => {
            format!("realloc {}, to {percent}% of their size", describe_choice(choice))
        }
        PatternAction::EndThread => "end the thread".into(),
        PatternAction::Frame => "end the frame".into(),
    };
    if totals.met_ceiling {
        what += &format!(", stopping short of {} live", bytes(ceiling));
    }
    // The last round may be cut short anywhere, which is not worth telling.
    if totals.rounds + 1 < rounds {
        what += &format!(", and not after round {}", count(totals.rounds));
    }
    match (op.thread, stage.threads.min(rounds)) {
        (0, _) => what,
        (thread, 1) => format!("on thread {}, {what}", thread + 1),
        (ahead, _) => format!("on the thread {ahead} after that one, {what}"),
    }
}

fn describe_allocation(kinds: &[BlockKind], totals: &OpTotals) -> String {
    let about = if totals.events.is_multiple_of(totals.rounds) { "" } else { "on average " };
    let blocks = counted(totals.events.div_ceil(totals.rounds), "block");
    let made =
        kinds.iter().zip(&totals.sizes).filter_map(|(kind, sizes)| Some((kind, sizes.as_ref()?)));
    let described: Vec<_> =
        made.map(|(kind, sizes)| (kind.run, describe_kind(kind, sizes, totals))).collect();
    if let [(_, only)] = &described[..] {
        return format!("allocate {about}{blocks} {only}");
    }
    let runs: Vec<_> =
        described.iter().map(|(run, kind)| format!("{} {kind}", count(*run))).collect();
    format!("allocate {about}{blocks}, by turns {}", runs.join("; "))
}

fn describe_kind(kind: &BlockKind, sizes: &RangeInclusive<u64>, totals: &OpTotals) -> String {
    let (low, high) = (*sizes.start(), *sizes.end());
    let mut text = format!("of {}", bytes(low));
    if bytes(high) != bytes(low) {
        text += &format!(" to {}", bytes(high));
    }
    let way = if kind.drift > 0 { "growing" } else { "shrinking" };
    let details = [
        (kind.spread > 0 && high > low).then(|| "at random".to_owned()),
        (kind.drift != 0 && high > low && totals.rounds > 1)
            .then(|| format!("{way} by {}% a round", kind.drift.abs() as f64 / 10.0)),
        kind.align
            .filter(|&align| align <= low)
            .map(|align| format!("aligned to {}", bytes(align))),
        kind.zeroed.then(|| "zeroed".to_owned()),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    if !details.is_empty() {
        text += &format!(" ({})", details.join(", "));
    }
    format!("{text} as {}", group_name(kind.group))
}

fn describe_choice(choice: &GroupChoice) -> String {
    let share = match choice.share {
        Share::All => "all".to_owned(),
        Share::OneIn(stride) => format!("1 in {stride}"),
        Share::AllButOneIn(stride) => format!("all but 1 in {stride}"),
        Share::Percent(percent) => format!("{percent}%"),
    };
    let age = if choice.only_new { "the new blocks of " } else { "" };
    let order = match choice.order {
        ChoiceOrder::Oldest => "oldest first",
        ChoiceOrder::Newest => "newest first",
        ChoiceOrder::Random => "in random order",
    };
    format!("{share} of {age}{}, {order}", group_name(choice.group))
}

fn group_name(group: usize) -> String {
    format!("group {}", char::from(b'A' + group as u8))
}
