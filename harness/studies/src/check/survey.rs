//! Learns which heaps a back end accepts, and the largest block that each serves when new.

use unheap_check::{Rule};
use unheap_report::{units};
use unheap_check::harness::{HEAPS, EditableTrace, TrialTotals, largest_served};
use unheap_replay::{Verdict};

use super::session::{Bench, Heap, Topic};
use crate::shared::error::{Error};
use super::findings::{Findings, Suspect};

/// A heap that serves this much is taken to grow.
const BOUNDLESS: u64 = 512 << 20;
/// A heap that serves its largest block this many times limits requests, and is not itself bounded.
const SEVERAL: u64 = 8;

/// Fills in the bench's heaps.
pub(super) fn heaps(bench: &mut Bench<'_>, findings: &mut Findings) -> Result<(), Error> {
    let usual = bench.usual_heap_bytes();
    let lengths = if bench.has_any_heap() { &HEAPS[..] } else { &[usual] };
    for &bytes in lengths {
        if bytes == usual || accepts(bench, bytes)? {
            let heap = measure(bench, findings, bytes)?;
            bench.heaps.push(heap);
        }
    }
    Ok(())
}

/// An allocator may rely on a heap of some size, so even a crash as it starts is only a refusal.
fn accepts(bench: &mut Bench<'_>, bytes: u64) -> Result<bool, Error> {
    let plain = bench.plain(Heap { bytes, largest: None });
    match bench.try_script(&EditableTrace::of_blocks(0, 0), plain, None) {
        Ok(Verdict::Passed(_)) => Ok(true),
        Ok(_) => {
            let length = units::bytes(bytes);
            bench.remark(
                Topic::ShortHeap,
                format!("it crashed or hung when given a heap of {length}"),
            );
            Ok(false)
        }
        Err(Error::Replay(unheap_replay::Error::Rejected { .. })) => Ok(false),
        Err(error) => Err(error),
    }
}

pub(super) fn measure(
    bench: &mut Bench<'_>,
    findings: &mut Findings,
    bytes: u64,
) -> Result<Heap, Error> {
    let unknown = Heap { bytes, largest: None };
    let (conditions, is_fixed, waived) = (bench.plain(unknown), bench.is_fixed(), bench.waived);
    bench.waived = waived.with(Rule::Capacity);
    let mut suspect = None;
    // It fails with `None` once there is nothing to be learnt.
    let mut ask = |size: u64, count: u64| -> Result<TrialTotals, Option<Error>> {
        let script = EditableTrace::of_blocks(size, count);
        match bench.try_script(&script, conditions, None)? {
            Verdict::Passed(totals) => return Ok(totals),
            Verdict::Broke(violation) => suspect = Some(Suspect { script, conditions, violation }),
            _ => {}
        }
        Err(None)
    };
    let most = if is_fixed { bytes } else { BOUNDLESS };
    let largest = largest_served(most, |size| Ok(ask(size, 1)?.has_served)).and_then(|largest| {
        let is_bounded =
            is_fixed || (1..most).contains(&largest) && ask(largest, SEVERAL)?.has_refused;
        Ok(is_bounded.then_some(largest))
    });
    bench.waived = waived;
    if let Some(suspect) = suspect {
        findings.examine(bench, suspect, None)?;
        findings.waive_known(bench, None);
        // Without the largest block, a loss of capacity would go unseen.
        if bench.waived.union(waived) != waived {
            bench.waived = bench.waived.union(waived);
            return measure(bench, findings, bytes);
        }
    }
    let largest = largest.or_else(|error: Option<Error>| error.map_or(Ok(None), Err))?;
    Ok(Heap { bytes, largest })
}
