//! Tries generated traces until the time is up, or until they have stopped showing new faults.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use unheap_check::harness::{LeakThreshold, STARVED_ROOM, EditableTrace};
use rand::rngs::{Xoshiro256PlusPlus};
use unheap_check::{Case};
use unheap_replay::{Verdict};

use crate::shared::error::{Error};
use super::findings::{Findings, Suspect};
use super::session::{Bench, Conditions, Heap};

/// After a new finding the search goes on for this long. It is the default `--time`, so a finding
/// costs no fault that a default search would have met, and nobody waits out a much longer one.
const ENCORE: Duration = Duration::from_secs(20);
const LONGEST_TRIAL: Duration = Duration::from_millis(1500);
/// How often a sweep is played again, to get past what it has found.
const MOST_RETRIES: usize = 6;
/// Blocks that are mapped alone, large size classes, and a small one. The largest that shows a fault
/// gives the shortest trace.
const STARVING_SIZES: [u64; 4] = [1_000_000, 200_000, 30_000, 1000];
/// Three times what the system gives a starved back end.
const STARVING_BYTES: u64 = 24 << 20;

pub(super) fn generated(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    sweeps(bench, findings)?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(bench.options.seed);
    let mut shares = Shares::default();
    let is_quiet = |findings: &Findings, now| findings.latest().is_some_and(|at| now > at + ENCORE);
    while Instant::now() < bench.end() && !is_quiet(findings, bench.start.elapsed()) {
        // From a dozen operations to a thousand.
        let mut bytes = vec![0_u8; 96 << random.random_range(0..7)];
        random.fill(&mut bytes[..]);
        let case = Case::from_bytes(&bytes);
        let (conditions, room) = conditions_for(&case, bench);
        let kind = Kind::of(&case, conditions, bench);
        if shares.is_ahead(kind) {
            continue;
        }
        findings.waive_known(bench, None);
        let (start, script) = (Instant::now(), case.script(room));
        let deadline = bench.end().min(start + LONGEST_TRIAL);
        let verdict = bench.try_script(&script, conditions, Some(deadline))?;
        shares.charge(kind, start.elapsed());
        if let Verdict::Broke(violation) = verdict {
            findings.examine(bench, Suspect { script, conditions, violation }, None)?;
        }
        findings.poll_proof(bench)?;
    }
    Ok(())
}

fn sweeps(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    let once = conditions_in(bench.heaps[bench.heaps.len() - 1], bench);
    let mut sweeps = vec![
        (EditableTrace::of_every_small_size(), once),
        (EditableTrace::of_every_edge(&[16, 64, 256, 1024, 4096, 1 << 16], 3), once),
        (EditableTrace::of_every_edge(&[8, 4096], 1), Conditions { effort: 1, ..once }),
        (EditableTrace::of_every_alignment(), once),
        (EditableTrace::of_blocks(64, 5000), Conditions { effort: 1, ..once }),
    ];
    if bench.room(once.heap).is_none() {
        let starved = Conditions { is_starved: true, ..once };
        let blocks = |size| EditableTrace::of_blocks(size, STARVING_BYTES / size);
        sweeps.extend(STARVING_SIZES.map(|size| (blocks(size), starved)));
    }
    sweeps
        .into_iter()
        .try_for_each(|(script, conditions)| sweep(script, conditions, bench, findings))
}

/// A trial ends at its first fault, so the sweep is played again without that rule or those calls.
fn sweep(
    mut script: EditableTrace,
    conditions: Conditions,
    bench: &mut Bench<'_>,
    findings: &mut Findings,
) -> Result<(), Error> {
    for _ in 0..=MOST_RETRIES {
        findings.waive_known(bench, None);
        let deadline = Instant::now() + bench.time / 8;
        let Verdict::Broke(violation) = bench.try_script(&script, conditions, Some(deadline))?
        else {
            break;
        };
        let (rule, event) = (violation.rule, violation.event);
        findings.examine(bench, Suspect { script: script.clone(), conditions, violation }, None)?;
        findings.waive_known(bench, None);
        if !bench.waived.contains(rule) {
            let Some(rest) = event.and_then(|event| script.without_calls_like(event)) else {
                break;
            };
            script = rest;
        }
    }
    Ok(())
}

/// Whatever is slow to show is only suspected, and is proved after shrinking.
fn conditions_in(heap: Heap, bench: &Bench<'_>) -> Conditions {
    let timeout = bench.options.timeout / 4;
    Conditions { leak_threshold: LeakThreshold::SUSPECTED, timeout, ..bench.plain(heap) }
}

/// As near as the back end allows to what a case asks for, and the room that it then has.
fn conditions_for(case: &Case, bench: &Bench<'_>) -> (Conditions, u64) {
    let setting = case.setting();
    let fitting = bench.heaps.partition_point(|heap| heap.bytes < setting.heap_bytes);
    let heap = bench.heaps[fitting.min(bench.heaps.len() - 1)];
    let is_starved = setting.starved && bench.room(heap).is_none();
    let conditions = Conditions {
        is_starved,
        at_once: setting.at_once && bench.is_thread_safe(),
        effort: setting.effort,
        ..conditions_in(heap, bench)
    };
    let imagined = if is_starved { STARVED_ROOM } else { setting.heap_bytes };
    (conditions, bench.room(heap).unwrap_or(imagined))
}

/// Trials of one kind cost about the same, and those of another up to a thousand times as much.
#[derive(Clone, Copy)]
enum Kind {
    Once,
    Repeated,
    InTurn,
    AtOnce,
    Starved,
}

impl Kind {
    fn of(case: &Case, conditions: Conditions, bench: &Bench<'_>) -> Self {
        match conditions {
            Conditions { is_starved: true, .. } => Self::Starved,
            Conditions { at_once: true, .. } => Self::AtOnce,
            _ if case.setting().threads > 1 && bench.is_thread_safe() => Self::InTurn,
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

/// Keeps each kind to its share of the time, whatever a back end or a busy machine makes slow.
#[derive(Default)]
struct Shares([Option<Duration>; 5]);

impl Shares {
    fn is_ahead(&self, kind: Kind) -> bool {
        let least = self.0.iter().flatten().min();
        self.0[kind as usize].zip(least).is_some_and(|(own, &least)| own > least)
    }

    fn charge(&mut self, kind: Kind, time: Duration) {
        *self.0[kind as usize].get_or_insert_default() += time / kind.share();
    }
}
