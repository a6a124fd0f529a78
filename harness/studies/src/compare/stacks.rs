//! The call stacks behind the peak, behind each of the worst frames, and behind each back end's waste.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_report::Unit;

use super::chart_data::CallTrees;
use super::labels::label;
use super::result::{Row, Settings, WasteSite};
use super::verdict::Ranking;
use crate::shared::call_trees::TreeBuilder;
use crate::shared::error::Error;
use crate::shared::holders::{BlockClass, BlockCount, BlocksByClass};
use crate::shared::load::Loaded;
use crate::shared::result::{CallTree, Stat};
use crate::shared::sites::{Hints, Line, Owners, StackSurvey};
use crate::shared::walk::{made_by, walk};

/// For each back end.
pub(super) const WORST_FRAMES_SHOWN: usize = 3;
const MOST_NODES: usize = 400;
const WASTE_SITES_KEPT: usize = 10;

/// Those that the report lists, each once.
pub(super) fn worst_frames(stat: &Stat, rows: &[Row], settings: &Settings) -> Vec<u64> {
    let rule = Ranking::new(stat, &label(rows), settings).rule;
    let mut frames = Vec::new();
    for worst in rows.iter().flat_map(|row| rule.worst_frames(row).take(WORST_FRAMES_SHOWN)) {
        frames.extend(worst.frame.filter(|frame| !frames.contains(frame)));
    }
    frames
}

#[derive(Default)]
struct FrameBlocks {
    allocated: BlocksByClass,
    /// With those that it frees.
    calls: BlocksByClass,
}

/// A block that keeps waste resident in one back end.
struct Pin {
    event: u64,
    row: usize,
    bytes: u64,
}

/// Also gives each row its most wasteful sites.
pub(super) fn find(
    Loaded { stored, play, has_sites, .. }: &Loaded,
    rows: &mut [Row],
    worst_frames: &[u64],
    settings: &Settings,
) -> Result<Option<CallTrees>, Error> {
    if !has_sites {
        return Ok(None);
    }
    let mut pins = Vec::new();
    for (row, waste) in rows.iter_mut().map(|row| std::mem::take(&mut row.waste)).enumerate() {
        pins.extend(waste.iter().map(|block| Pin { event: block.event, row, bytes: block.bytes }));
    }
    pins.sort_unstable_by_key(|pin| Reverse(pin.event));

    let (mut survey, mut in_play, mut at_peak) =
        (StackSurvey::default(), BlocksByClass::default(), None);
    let mut frames =
        BTreeMap::from_iter(worst_frames.iter().map(|&it| (it, FrameBlocks::default())));
    let mut waste = Vec::from_iter(rows.iter().map(|_| BlocksByClass::default()));
    let (peak_bytes, first_frame) =
        (stored.measured().peak_live_bytes, settings.first_frame.unwrap_or(0));
    let mut trace = stored.open()?;
    let end = walk(&mut trace, |event, state, symbols| {
        survey.add(event, symbols);
        if state.live.bytes == peak_bytes && state.frame >= first_frame {
            at_peak.get_or_insert_with(|| BlocksByClass::live_at(state));
        }
        let made = made_by(event);
        if let Some(frame) = frames.get_mut(&state.frame) {
            made.iter().for_each(|block| frame.allocated.add(block));
            made.or(state.ending(event)).iter().for_each(|block| frame.calls.add(block));
        }
        made.iter().filter(|_| play.has_event(state.event)).for_each(|block| in_play.add(block));
        while let Some(pin) = pins.pop_if(|pin| pin.event == state.event) {
            made.iter().for_each(|block| waste[pin.row].add_bytes(block, pin.bytes));
        }
    })?;
    let at_peak = at_peak.unwrap_or_else(|| BlocksByClass::live_at(&end));

    let owners = &Owners::of(survey, trace.symbols().clone(), &Hints::default());
    let mut builder = TreeBuilder::new(owners, MOST_NODES);
    let heap = vec![
        builder.of_blocks("Live bytes at the peak", Unit::Bytes, at_peak.iter()),
        builder.of_blocks("Allocations in play", Unit::Count, in_play.iter()),
        builder.of_blocks("Bytes allocated in play", Unit::Bytes, in_play.iter()),
    ];
    let mut frame_trees = Vec::new();
    for frame in worst_frames {
        let FrameBlocks { allocated, calls } = &frames[frame];
        for (what, unit, blocks) in
            [("calls", Unit::Count, calls), ("bytes allocated", Unit::Bytes, allocated)]
        {
            let tree = builder.of_blocks(format!("Frame {frame}: {what}"), unit, blocks.iter());
            frame_trees.push(CallTree { frame: Some(*frame), ..tree });
        }
    }
    let entries = label(rows);
    let waste_trees = entries.iter().zip(&waste).map(|(entry, blocks)| {
        builder.of_blocks(format!("Waste in {}", entry.label), Unit::Bytes, blocks.iter())
    });
    let trees = CallTrees { heap, waste: waste_trees.collect(), worst_frames: frame_trees };
    for (row, blocks) in rows.iter_mut().zip(&waste) {
        row.waste_sites = waste_sites(blocks, owners);
    }
    Ok(Some(trees))
}

fn waste_sites(waste: &BlocksByClass, owners: &Owners) -> Vec<WasteSite> {
    let mut classes = Vec::from_iter(waste.iter());
    classes.sort_by_key(|(class, count)| (Reverse(count.bytes), class.site.map(|it| it.index())));
    let mut lines = FxHashMap::<Line, (BlockClass, BlockCount)>::default();
    for (class, count) in classes {
        let Some(line) = class.line(owners) else { continue };
        lines.entry(line).or_insert((class, BlockCount::default())).1.add(count);
    }
    let mut sites = Vec::from_iter(lines.into_iter().map(|(line, (largest, count))| WasteSite {
        location: owners.location(line),
        callers: largest.callers(owners),
        blocks: count.blocks,
        wasted_bytes: count.bytes,
    }));
    sites.sort_by(|a, b| (b.wasted_bytes, &a.location).cmp(&(a.wasted_bytes, &b.location)));
    sites.truncate(WASTE_SITES_KEPT);
    sites
}
