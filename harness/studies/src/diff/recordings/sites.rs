//! What each site does in the compared parts of two recordings.

use std::collections::BTreeMap;

use super::align::ComparedPart;
use super::bursts::{BurstCounter, SiteBursts};
use super::hitches::Hitch;
use super::recording::Recording;
use crate::diff::result::{SiteChange, SiteShare};
use crate::shared::error::Error;
use crate::shared::holders::{BlocksByClass, SiteName};
use crate::shared::result::Holder;
use crate::shared::walk::{made_by, walk};

/// One site in one recording.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct SiteUsage {
    /// For a frame, if frames are compared.
    pub(super) allocations: f64,
    pub(super) bytes: f64,
    pub(super) peak_bytes: f64,
    /// Allocated in the compared part, less freed in it.
    pub(super) grown_bytes: f64,
    pub(super) grown_blocks: f64,
    pub(super) bursts: SiteBursts,
    /// In the frames that were asked about.
    pub(super) hitch_allocations: f64,
    pub(super) hitch_bytes: f64,
}

/// The frames to look into.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct HitchFrames {
    by_allocations: Option<u64>,
    by_bytes: Option<u64>,
}

impl HitchFrames {
    pub(super) fn of(hitches: [Option<Hitch>; 2]) -> Self {
        let [by_allocations, by_bytes] = hitches.map(|hitch| Some(hitch?.frame.number));
        Self { by_allocations, by_bytes }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct OldAndNew {
    pub(super) old: SiteUsage,
    pub(super) new: SiteUsage,
}

impl OldAndNew {
    pub(super) fn is_in_both(&self) -> bool {
        self.old != SiteUsage::default() && self.new != SiteUsage::default()
    }
}

#[derive(Default)]
pub(super) struct Sites {
    by_name: BTreeMap<SiteName, OldAndNew>,
    /// The old one's, and then the new one's.
    pub(super) blocks: Vec<ComparedBlocks>,
}

/// One recording's blocks, stack by stack.
pub(super) struct ComparedBlocks {
    pub(super) allocated: BlocksByClass,
    pub(super) at_peak: BlocksByClass,
}

impl Sites {
    pub(super) fn of(
        [old, new]: &[ComparedPart<'_>; 2],
        hitches: HitchFrames,
    ) -> Result<Self, Error> {
        let mut sites = Self::default();
        sites.add(old, HitchFrames::default(), |site| &mut site.old)?;
        sites.add(new, hitches, |site| &mut site.new)?;
        Ok(sites)
    }

    fn add(
        &mut self,
        part: &ComparedPart<'_>,
        hitches: HitchFrames,
        side: fn(&mut OldAndNew) -> &mut SiteUsage,
    ) -> Result<(), Error> {
        let PartBlocks { allocated, at_peak, freed, busiest_frame, largest_frame, bursts } =
            PartBlocks::of(part, hitches)?;
        let length = part.length();
        let mut add = |counted: &BlocksByClass, note: &dyn Fn(&mut SiteUsage, f64, f64)| {
            for Holder { kind, name, blocks, bytes, .. } in
                counted.by_function(&part.recording.owners)
            {
                let usage = side(self.by_name.entry(SiteName { kind, name }).or_default());
                note(usage, blocks as f64, bytes as f64);
            }
        };
        add(&allocated, &|it, blocks, bytes| {
            (it.allocations, it.bytes) = (blocks / length, bytes / length);
            (it.grown_blocks, it.grown_bytes) = (blocks, bytes);
        });
        add(&freed, &|it, blocks, bytes| {
            it.grown_blocks -= blocks;
            it.grown_bytes -= bytes;
        });
        add(&at_peak, &|it, _, bytes| it.peak_bytes = bytes);
        add(&busiest_frame, &|it, blocks, _| it.hitch_allocations = blocks);
        add(&largest_frame, &|it, _, bytes| it.hitch_bytes = bytes);
        for (name, bursts) in bursts.finish() {
            side(self.by_name.entry(name).or_default()).bursts = bursts;
        }
        self.blocks.push(ComparedBlocks { allocated, at_peak });
        Ok(())
    }

    pub(super) fn get(&self, name: &SiteName) -> OldAndNew {
        self.by_name.get(name).copied().unwrap_or_default()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&str, &OldAndNew)> + Clone {
        self.by_name.iter().map(|(key, site)| (key.name.as_str(), site))
    }

    /// Each site's part of an old and a new figure.
    pub(super) fn causes(
        &self,
        old: fn(&SiteUsage) -> f64,
        new: fn(&SiteUsage) -> f64,
    ) -> Vec<SiteShare> {
        let cause = |(SiteName { kind, name }, site): (&SiteName, &OldAndNew)| SiteShare {
            kind: *kind,
            name: name.clone(),
            old: old(&site.old),
            new: new(&site.new),
        };
        self.by_name.iter().map(cause).collect()
    }

    /// Those that changed, from the one that added the most allocations.
    pub(super) fn changed(&self) -> Vec<SiteChange> {
        let shown = |it: &SiteUsage| [it.allocations, it.bytes, it.peak_bytes];
        let changed = self.by_name.iter().filter(|(_, site)| shown(&site.old) != shown(&site.new));
        let mut sites = Vec::from_iter(changed.map(|(site, OldAndNew { old, new })| SiteChange {
            kind: site.kind,
            name: site.name.clone(),
            old_allocations: old.allocations,
            new_allocations: new.allocations,
            old_bytes: old.bytes,
            new_bytes: new.bytes,
            old_peak_bytes: Some(old.peak_bytes),
            new_peak_bytes: Some(new.peak_bytes),
        }));
        sites.sort_by(|a, b| b.added_allocations().total_cmp(&a.added_allocations()));
        sites
    }
}

/// The blocks of one compared part.
#[derive(Default)]
struct PartBlocks {
    allocated: BlocksByClass,
    at_peak: BlocksByClass,
    freed: BlocksByClass,
    busiest_frame: BlocksByClass,
    largest_frame: BlocksByClass,
    bursts: BurstCounter,
}

impl PartBlocks {
    fn of(part: &ComparedPart<'_>, hitches: HitchFrames) -> Result<Self, Error> {
        let (mut blocks, mut judged) = (Self::default(), 0);
        let Recording { stored, play, owners, .. } = part.recording;
        let last_frame = part.frames.last().map(|frame| frame.number);
        let end = walk(&mut stored.open()?, |event, state, _| {
            if state.event == part.peak.event + 1 {
                blocks.at_peak = BlocksByClass::live_at(state);
            }
            let (made, is_judged) = (made_by(event), play.has_event(state.event));
            if is_judged && part.has(state.frame, judged) {
                made.iter().for_each(|block| blocks.allocated.add(block));
                state.ending(event).iter().for_each(|block| blocks.freed.add(block));
            }
            if let Some(block) = made {
                judged += u64::from(is_judged);
                let is_in_play = is_judged && Some(state.frame) <= last_frame;
                if hitches.by_allocations == Some(state.frame) {
                    blocks.busiest_frame.add(&block);
                }
                if hitches.by_bytes == Some(state.frame) {
                    blocks.largest_frame.add(&block);
                }
                blocks.bursts.add(&block, state.frame, is_in_play, owners);
            }
        })?;
        if end.event == part.peak.event {
            blocks.at_peak = BlocksByClass::live_at(&end);
        }
        Ok(blocks)
    }
}
