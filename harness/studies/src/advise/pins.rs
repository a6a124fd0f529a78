//! The blocks that outlive a peak, and keep pages that are otherwise free.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_replay::{Interrupted, PlacedBlock, Replay};
use unheap_trace::Action;

use super::Analysis;
use super::group::Group;
use super::result::{Pin, Pins};
use crate::shared::holders::BlockCount;
use crate::shared::walk::{TraceState, made_by, walk, walk_until};

const NAMED: usize = 5;
/// A page is pinned if no more than one part in this many is in use.
const SPARSE: u64 = 4;
/// Fewer pages are not worth a word.
const LEAST_PAGES: u64 = 16;

/// Where live bytes are furthest below an earlier peak.
#[derive(Clone, Copy, Default)]
struct LowPoint {
    fall: u64,
    peak_event: u64,
    event: u64,
    frame: u64,
}

#[derive(Default)]
struct PageContents {
    used: u64,
    /// Each block's group and address, or `None` for one that came after the peak.
    occupants: Vec<Option<(Group, u64)>>,
}

pub(super) fn find(
    analysis: &Analysis<'_>,
    replay: &Replay<'_>,
    page_bytes: u64,
) -> Result<Option<Pins>, Interrupted> {
    let (low, grouping) = (low_point(analysis)?, &analysis.grouping);
    if low.fall < LEAST_PAGES * page_bytes {
        return Ok(None);
    }
    let placed = replay.placement(low.event)?;
    let mut survivors: FxHashMap<u64, Option<Group>> =
        placed.iter().filter(|it| it.event <= low.peak_event).map(|it| (it.event, None)).collect();
    let is_done = |state: &TraceState| state.event > low.peak_event;
    walk_until(&mut analysis.stored.open()?, is_done, |event, state, _| {
        if let Some(group) = survivors.get_mut(&state.event) {
            let block = made_by(event).filter(|block| grouping.heap.has(block));
            *group = block.map(|block| grouping.group(&block));
        }
    })?;
    let group_of = |block: &PlacedBlock| survivors.get(&block.event).copied().flatten();
    let mut sites = Vec::new();
    for (group, BlockCount { blocks, bytes }) in pinned_pages(&placed, page_bytes, group_of) {
        if bytes >= LEAST_PAGES * page_bytes {
            sites.push(Pin { subject: grouping.subject(group), blocks, pinned_bytes: bytes });
        }
    }
    sites.sort_by_key(|pin| Reverse(pin.pinned_bytes));
    sites.truncate(NAMED);
    let frame = analysis.span.has_frames.then_some(low.frame);
    Ok((!sites.is_empty()).then_some(Pins { event: low.event, frame, sites }))
}

/// At the end of a frame of play, or with no frames at the end of play. The last frames may be the
/// start of the game's exit, so they are left out.
fn low_point(analysis: &Analysis<'_>) -> Result<LowPoint, unheap_replay::Error> {
    let (span, mut low) = (&analysis.span, LowPoint::default());
    let end_frame = span.ticks.end - span.length() / 16;
    let (mut peak, mut peak_event) = (0, 0);
    walk(&mut analysis.stored.open()?, |event, state, _| {
        let live = state.live_after(event).bytes;
        if live >= peak {
            (peak, peak_event) = (live, state.event);
        }
        let is_a_moment = match span.has_frames {
            true => event.action == Action::Frame && state.frame < end_frame,
            false => state.event == span.ticks.end,
        };
        if is_a_moment && span.play.has_event(state.event) && peak - live > low.fall {
            low =
                LowPoint { fall: peak - live, peak_event, event: state.event, frame: state.frame };
        }
    })?;
    Ok(low)
}

/// For each group, its blocks on pinned pages and their share of those pages' free bytes.
fn pinned_pages(
    blocks: &[PlacedBlock],
    page_bytes: u64,
    group_of: impl Fn(&PlacedBlock) -> Option<Group>,
) -> FxHashMap<Group, BlockCount> {
    let mut pages = FxHashMap::<u64, PageContents>::default();
    for block in blocks {
        // Only its first and last pages can have room.
        let end = block.address.saturating_add(block.size);
        let (first, last) = (block.address / page_bytes, (end - 1) / page_bytes);
        for number in std::iter::once(first).chain((last != first).then_some(last)) {
            let start = number * page_bytes;
            let page = pages.entry(number).or_default();
            page.used += end.min(start.saturating_add(page_bytes)) - block.address.max(start);
            // The end of a large block is rounding, and pins nothing.
            let group = group_of(block).filter(|_| block.size <= page_bytes / SPARSE);
            page.occupants.push(group.map(|group| (group, block.address)));
        }
    }
    let mut pinned = FxHashMap::<Group, BlockCount>::default();
    let mut counted = FxHashSet::default();
    for PageContents { used, occupants } in pages.values() {
        if used * SPARSE <= page_bytes && occupants.iter().all(Option::is_some) {
            for &(group, address) in occupants.iter().flatten() {
                let BlockCount { blocks, bytes } = pinned.entry(group).or_default();
                *blocks += u64::from(counted.insert(address));
                *bytes += (page_bytes - used) / occupants.len() as u64;
            }
        }
    }
    pinned
}
