//! Tries generated traces until the time is up, or soon after a finding.

use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unheap_check::Case;
use unheap_check::harness::{Patience, STARVED_ROOM};
use unheap_replay::Verdict;

use super::bench::{Bench, Conditions};
use super::findings::{Findings, Suspect};
use crate::Error;

pub(super) fn generated(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(bench.options.seed);
    let mut end = bench.end();
    while Instant::now() < end {
        // From a dozen operations to a thousand.
        let mut bytes = vec![0_u8; 96 << random.random_range(0..7)];
        random.fill(&mut bytes[..]);
        let case = Case::from_bytes(&bytes);
        let (conditions, room) = conditions_for(&case, bench);
        let script = case.script(room);
        if let Verdict::Broke(violation) = bench.try_script(&script, conditions, Some(end))? {
            findings.examine(bench, Suspect { script, conditions, violation }, None)?;
        }
        // Its author has enough to go on, and should not wait for long to hear of another rule.
        if findings.has_a_short_one() {
            end = end.min(Instant::now() + bench.time / 8);
        }
    }
    Ok(())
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
        patience: Patience::SUSPICION,
        timeout: bench.options.timeout / 4,
        ..bench.plain(heap)
    };
    let imagined = if is_starved { STARVED_ROOM } else { setting.heap_bytes };
    (conditions, bench.room(heap).unwrap_or(imagined))
}
