//! Learns which heaps a back end accepts, and the largest block that each serves when new.

use unheap_check::Rule;
use unheap_check::editable::EditableTrace;
use unheap_check::oracle::{HEAPS, TrialTotals, largest_served};
use unheap_replay::Verdict;
use unheap_report::units;

use super::findings::Suspect;
use super::session::{CheckSession, NoteTopic, TestedHeap};
use crate::shared::error::Error;

/// A heap that serves this much is taken to grow.
const GROWING_HEAP_BYTES: u64 = 512 << 20;
/// A heap that serves its largest block this many times limits requests, and is not itself bounded.
const SEVERAL: u64 = 8;

/// Fills in the session's heaps.
pub(super) fn find(session: &mut CheckSession<'_>) -> Result<(), Error> {
    let usual = session.usual_heap_bytes();
    let lengths = if session.has_any_heap() { &HEAPS[..] } else { &[usual] };
    for &bytes in lengths {
        if bytes == usual || accepts(session, bytes)? {
            let heap = measure(session, bytes)?;
            session.heaps.push(heap);
        }
    }
    Ok(())
}

/// An allocator may rely on a heap of some size, so even a crash as it starts is only a refusal.
fn accepts(session: &mut CheckSession<'_>, bytes: u64) -> Result<bool, Error> {
    let plain = session.plain(TestedHeap { bytes, largest: None });
    match session.try_trace(&EditableTrace::of_blocks(0, 0), plain, None) {
        Ok(Verdict::Passed(_)) => Ok(true),
        Ok(_) => {
            let note = format!("it crashed or hung when given a heap of {}", units::bytes(bytes));
            session.notes.insert(NoteTopic::ShortHeap, note);
            Ok(false)
        }
        Err(Error::Replay(unheap_replay::Error::Rejected { .. })) => Ok(false),
        Err(error) => Err(error),
    }
}

pub(super) fn measure(session: &mut CheckSession<'_>, bytes: u64) -> Result<TestedHeap, Error> {
    let conditions = session.plain(TestedHeap { bytes, largest: None });
    let (is_fixed, waived) = (session.is_fixed(), session.waived);
    session.waived = waived.with(Rule::Capacity);
    let mut suspect = None;
    // It fails with `None` once there is nothing to be learnt.
    let mut ask = |size: u64, count: u64| -> Result<TrialTotals, Option<Error>> {
        let trace = EditableTrace::of_blocks(size, count);
        match session.try_trace(&trace, conditions, None)? {
            Verdict::Passed(totals) => return Ok(totals),
            Verdict::Broke(violation) => suspect = Some(Suspect { trace, conditions, violation }),
            _ => {}
        }
        Err(None)
    };
    let most = if is_fixed { bytes } else { GROWING_HEAP_BYTES };
    let largest = largest_served(most, |size| Ok(ask(size, 1)?.has_served)).and_then(|largest| {
        let is_bounded =
            is_fixed || (1..most).contains(&largest) && ask(largest, SEVERAL)?.has_refused;
        Ok(is_bounded.then_some(largest))
    });
    session.waived = waived;
    if let Some(suspect) = suspect {
        session.examine(suspect, None)?;
        session.waive_known(None);
        // Without the largest block, a loss of capacity would go unseen.
        if session.waived.union(waived) != waived {
            session.waived = session.waived.union(waived);
            return measure(session, bytes);
        }
    }
    let largest = largest.or_else(|error: Option<Error>| error.map_or(Ok(None), Err))?;
    Ok(TestedHeap { bytes, largest })
}
