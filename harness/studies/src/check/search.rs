//! Tries generated traces until the time is up, or until they have stopped showing new faults.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unheap_check::Case;
use unheap_check::editable::EditableTrace;
use unheap_check::oracle::{LeakThreshold, STARVED_ROOM};
use unheap_replay::Verdict;

use super::findings::Suspect;
use super::session::{CheckSession, Conditions, TestedHeap};
use super::{edges, edits};
use crate::shared::error::Error;

/// After a new finding the search goes on for this long. It is the default `--time`, so a finding
/// costs no fault that a default search would have met, and nobody waits out a much longer one.
const TIME_AFTER_FINDING: Duration = Duration::from_secs(20);
const LONGEST_TRIAL: Duration = Duration::from_millis(1500);
/// How often a sweep is played again, to get past what it has found.
const MOST_RETRIES: usize = 6;
/// Blocks that are mapped alone, large size classes, and a small one. The largest that shows a fault
/// gives the shortest trace.
const STARVING_SIZES: [u64; 4] = [1_000_000, 200_000, 30_000, 1000];
/// Three times what the system gives a starved back end.
const STARVING_BYTES: u64 = 24 << 20;

pub(super) fn generated(session: &mut CheckSession<'_>) -> Result<(), Error> {
    sweeps(session)?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(session.options.seed);
    // Each kind keeps to its share of the time, whatever a back end or a busy machine makes slow.
    let mut time_per_share = BTreeMap::<TrialKind, Duration>::new();
    while Instant::now() < session.end() {
        let quiet_after = session.latest_finding().map(|after| after + TIME_AFTER_FINDING);
        if quiet_after.is_some_and(|after| session.start.elapsed() > after) {
            break;
        }
        // From a dozen operations to a thousand.
        let mut bytes = vec![0_u8; 96 << random.random_range(0..7)];
        random.fill(&mut bytes[..]);
        let case = Case::from_bytes(&bytes);
        let (mut conditions, room) = conditions_for(&case, session);
        if let apis @ [_, _, ..] = session.spec.apis() {
            conditions.api = apis[random.random_range(0..apis.len())];
        }
        let kind = TrialKind::of(&case, conditions, session);
        if time_per_share.get(&kind) > time_per_share.values().min() {
            continue;
        }
        session.waive_known(None);
        let (start, trace) = (Instant::now(), case.calls(room));
        let deadline = session.end().min(start + LONGEST_TRIAL);
        let verdict = session.try_trace(&trace, conditions, Some(deadline))?;
        *time_per_share.entry(kind).or_default() += start.elapsed() / kind.share();
        if let Verdict::Broke(violation) = verdict {
            session.examine(Suspect { trace, conditions, violation }, None)?;
        }
        session.poll_confirmation()?;
    }
    Ok(())
}

fn sweeps(session: &mut CheckSession<'_>) -> Result<(), Error> {
    let once = conditions_in(session.heaps[session.heaps.len() - 1], session);
    let mut sweeps = vec![
        (edges::every_small_size(), once),
        (edges::every_edge(&[16, 64, 256, 1024, 4096, 1 << 16], 3), once),
        (edges::every_edge(&[8, 4096], 1), Conditions { effort: 1, ..once }),
        (edges::every_alignment(), once),
        (EditableTrace::of_blocks(64, 5000), Conditions { effort: 1, ..once }),
    ];
    if session.room(once.heap).is_none() {
        let starved = Conditions { is_starved: true, ..once };
        let blocks = |size| EditableTrace::of_blocks(size, STARVING_BYTES / size);
        sweeps.extend(STARVING_SIZES.map(|size| (blocks(size), starved)));
    }
    sweeps.into_iter().try_for_each(|(trace, conditions)| {
        session.with_each_api(conditions).try_for_each(|it| sweep(trace.clone(), it, session))
    })
}

/// A trial ends at its first fault, so the sweep is played again without that rule or those calls.
fn sweep(
    mut trace: EditableTrace,
    conditions: Conditions,
    session: &mut CheckSession<'_>,
) -> Result<(), Error> {
    for _ in 0..=MOST_RETRIES {
        session.waive_known(None);
        let deadline = Instant::now() + session.time / 8;
        let verdict = session.try_trace(&trace, conditions, Some(deadline))?;
        let Verdict::Broke(violation) = verdict else { break };
        let (rule, event) = (violation.rule, violation.event);
        session.examine(Suspect { trace: trace.clone(), conditions, violation }, None)?;
        session.waive_known(None);
        if !session.waived.contains(rule) {
            let rest = event.and_then(|event| edits::without_calls_like(&trace, event));
            let Some(rest) = rest else { break };
            trace = rest;
        }
    }
    Ok(())
}

/// Whatever is slow to show is only suspected, and is confirmed after shrinking.
fn conditions_in(heap: TestedHeap, session: &CheckSession<'_>) -> Conditions {
    let timeout = session.options.timeout / 4;
    Conditions { leak_threshold: LeakThreshold::SUSPECTED, timeout, ..session.plain(heap) }
}

/// As near as the back end allows to what a case asks for, and the room that it then has.
fn conditions_for(case: &Case, session: &CheckSession<'_>) -> (Conditions, u64) {
    let setting = case.setting();
    let fitting = session.heaps.partition_point(|heap| heap.bytes < setting.heap_bytes);
    let heap = session.heaps[fitting.min(session.heaps.len() - 1)];
    let is_starved = setting.starved && session.room(heap).is_none();
    let conditions = Conditions {
        is_starved,
        at_once: setting.at_once && session.is_thread_safe(),
        effort: setting.effort,
        ..conditions_in(heap, session)
    };
    let assumed = if is_starved { STARVED_ROOM } else { setting.heap_bytes };
    (conditions, session.room(heap).unwrap_or(assumed))
}

/// Trials of one kind cost about the same, and those of another up to a thousand times as much.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TrialKind {
    Once,
    Repeated,
    InTurn,
    AtOnce,
    Starved,
}

impl TrialKind {
    fn of(case: &Case, conditions: Conditions, session: &CheckSession<'_>) -> Self {
        match conditions {
            Conditions { is_starved: true, .. } => Self::Starved,
            Conditions { at_once: true, .. } => Self::AtOnce,
            _ if case.setting().threads > 1 && session.is_thread_safe() => Self::InTurn,
            Conditions { effort: 0, .. } => Self::Once,
            _ => Self::Repeated,
        }
    }

    fn share(self) -> u32 {
        match self {
            Self::Once => 8,
            Self::Repeated | Self::AtOnce => 4,
            Self::InTurn => 3,
            Self::Starved => 1,
        }
    }
}
