//! Tries generated traces until the time is up, or soon after a finding.

use std::time::{Duration, Instant};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unheap_check::Case;
use unheap_check::harness::{Patience, STARVED_ROOM, Script};
use unheap_replay::Verdict;

use super::bench::{Bench, Conditions, Heap};
use super::findings::{Findings, Suspect};
use crate::Error;

const ENCORE: Duration = Duration::from_secs(2);
const LONGEST_TRIAL: Duration = Duration::from_millis(1500);

pub(super) fn generated(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    sweep(bench, findings)?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(bench.options.seed);
    let mut shares = Shares::default();
    while Instant::now() < bench.end() {
        // From a dozen operations to a thousand.
        let mut bytes = vec![0_u8; 96 << random.random_range(0..7)];
        random.fill(&mut bytes[..]);
        let case = Case::from_bytes(&bytes);
        let (conditions, room) = conditions_for(&case, bench);
        let kind = Kind::of(&case, conditions, bench);
        if shares.is_ahead(kind) {
            continue;
        }
        let (start, script) = (Instant::now(), case.script(room));
        let deadline = bench.end().min(start + LONGEST_TRIAL);
        let verdict = bench.try_script(&script, conditions, Some(deadline))?;
        shares.charge(kind, start.elapsed());
        if let Verdict::Broke(violation) = verdict {
            findings.examine(bench, Suspect { script, conditions, violation }, None)?;
        }
        findings.poll_proof(bench)?;
        // Its author has enough to go on, and should not wait for long to hear of another rule.
        if findings.has_a_short_one() {
            bench.time = bench.time.min(bench.start.elapsed() + ENCORE);
        }
    }
    Ok(())
}

fn sweep(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    let once = conditions_in(bench.heaps[bench.heaps.len() - 1], bench);
    let sweeps = [
        (Script::of_every_small_size(), once),
        (Script::of_every_edge(&[16, 64, 256, 1024, 4096, 1 << 16], 3), once),
        (Script::of_every_edge(&[8, 4096], 1), Conditions { effort: 1, ..once }),
        (Script::of_blocks(64, 5000), Conditions { effort: 1, ..once }),
    ];
    for (script, conditions) in sweeps {
        let deadline = Instant::now() + bench.time / 8;
        if let Verdict::Broke(violation) = bench.try_script(&script, conditions, Some(deadline))? {
            findings.examine(bench, Suspect { script, conditions, violation }, None)?;
        }
    }
    Ok(())
}

/// Whatever is slow to show is only suspected, and is proved after shrinking.
fn conditions_in(heap: Heap, bench: &Bench<'_>) -> Conditions {
    let timeout = bench.options.timeout / 4;
    Conditions { patience: Patience::SUSPICION, timeout, ..bench.plain(heap) }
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
