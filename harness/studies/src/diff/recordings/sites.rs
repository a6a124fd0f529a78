//! What each site does in the compared parts of two recordings.

use std::ops::{ControlFlow};
use std::collections::{BTreeMap};

use unheap_trace::{Block};

use super::hitches::{Hitch};
use crate::shared::error::{Error};
use crate::diff::result::{Cause, SiteChange};
use crate::shared::walk::{Place, made_by, walk};
use super::align::{Window};
use crate::shared::holders::{Holdings, SiteName};
use super::recording::{Recording};
use super::bursts::{BurstCounter, SiteBursts};

/// One site in one recording.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Usage {
    /// For a frame, if frames are compared.
    pub(super) allocations: f64,
    pub(super) bytes: f64,
    pub(super) peak_bytes: f64,
    /// Allocated in the window, less freed in it.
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
    pub(super) old: Usage,
    pub(super) new: Usage,
}

/// By kind and name.
#[derive(Default)]
pub(super) struct Sites(BTreeMap<(String, String), OldAndNew>);

impl Sites {
    pub(super) fn of([old, new]: &[Window<'_>; 2], hitches: HitchFrames) -> Result<Self, Error> {
        let mut sites = Self::default();
        sites.add(old, HitchFrames::default(), |site| &mut site.old)?;
        sites.add(new, hitches, |site| &mut site.new)?;
        Ok(sites)
    }

    fn add(
        &mut self,
        window: &Window<'_>,
        hitches: HitchFrames,
        side: fn(&mut OldAndNew) -> &mut Usage,
    ) -> Result<(), Error> {
        let Reading { allocated, at_peak, freed, busiest_frame, largest_frame, bursts } =
            Reading::of(window, hitches)?;
        let length = window.length();
        let mut add = |holdings: Holdings, note: &dyn Fn(&mut Usage, f64, f64)| {
            for holder in holdings.by_site(&window.recording.owners) {
                let usage = side(self.0.entry((holder.kind, holder.name)).or_default());
                note(usage, holder.blocks as f64, holder.bytes as f64);
            }
        };
        add(allocated, &|it, blocks, bytes| {
            (it.allocations, it.bytes) = (blocks / length, bytes / length);
            (it.grown_blocks, it.grown_bytes) = (blocks, bytes);
        });
        add(freed, &|it, blocks, bytes| {
            it.grown_blocks -= blocks;
            it.grown_bytes -= bytes;
        });
        add(at_peak, &|it, _, bytes| it.peak_bytes = bytes);
        add(busiest_frame, &|it, blocks, _| it.hitch_allocations = blocks);
        add(largest_frame, &|it, _, bytes| it.hitch_bytes = bytes);
        for (SiteName { kind, name }, bursts) in bursts.finish() {
            side(self.0.entry((kind.to_owned(), name)).or_default()).bursts = bursts;
        }
        Ok(())
    }

    pub(super) fn get(&self, kind: &str, name: &str) -> OldAndNew {
        self.0.get(&(kind.to_owned(), name.to_owned())).copied().unwrap_or_default()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&str, &OldAndNew)> + Clone {
        self.0.iter().map(|((_, name), site)| (name.as_str(), site))
    }

    /// Each site's part of an old and a new figure.
    pub(super) fn causes(&self, old: fn(&Usage) -> f64, new: fn(&Usage) -> f64) -> Vec<Cause> {
        let cause = |((kind, name), site): (&(String, String), &OldAndNew)| Cause {
            kind: kind.clone(),
            name: name.clone(),
            old: old(&site.old),
            new: new(&site.new),
        };
        self.0.iter().map(cause).collect()
    }

    /// Those that changed, from the one that added the most allocations.
    pub(super) fn changed(&self) -> Vec<SiteChange> {
        let change =
            |((kind, name), OldAndNew { old, new }): (&(String, String), &OldAndNew)| SiteChange {
                kind: kind.clone(),
                name: name.clone(),
                old_allocations: old.allocations,
                new_allocations: new.allocations,
                old_bytes: old.bytes,
                new_bytes: new.bytes,
                old_peak_bytes: Some(old.peak_bytes),
                new_peak_bytes: Some(new.peak_bytes),
            };
        let shown = |it: &Usage| [it.allocations, it.bytes, it.peak_bytes];
        let changed = self.0.iter().filter(|(_, site)| shown(&site.old) != shown(&site.new));
        let mut sites: Vec<_> = changed.map(change).collect();
        sites.sort_by(|a, b| b.added_allocations().total_cmp(&a.added_allocations()));
        sites
    }
}

/// The blocks of one window.
#[derive(Default)]
struct Reading {
    allocated: Holdings,
    at_peak: Holdings,
    freed: Holdings,
    busiest_frame: Holdings,
    largest_frame: Holdings,
    bursts: BurstCounter,
}

impl Reading {
    fn of(window: &Window<'_>, hitches: HitchFrames) -> Result<Self, Error> {
        let (mut reading, mut judged) = (Self::default(), 0);
        let live = |place: &Place| {
            let mut holdings = Holdings::default();
            place.blocks.iter().flatten().for_each(|block| holdings.add(block));
            holdings
        };
        let Recording { script, play, owners, .. } = window.recording;
        let last_frame = window.frames.last().map(|frame| frame.number);
        let end = walk(&mut script.open()?, |event, place, _| {
            if place.event == window.peak.event + 1 {
                reading.at_peak = live(place);
            }
            let (made, is_judged) = (made_by(event), play.has_event(place.event));
            if is_judged && window.has(place.frame, judged) {
                made.iter().for_each(|block| reading.allocated.add(block));
                place.ending(event).iter().for_each(|block| reading.freed.add(block));
            }
            if let Some(block) = made {
                judged += u64::from(is_judged);
                let is_in_play = is_judged && Some(place.frame) <= last_frame;
                reading.add_to_hitches(&block, place.frame, hitches);
                reading.bursts.add(&block, place.frame, is_in_play, owners);
            }
            ControlFlow::Continue(())
        })?;
        if end.event == window.peak.event {
            reading.at_peak = live(&end);
        }
        Ok(reading)
    }

    fn add_to_hitches(&mut self, block: &Block, frame: u64, hitches: HitchFrames) {
        if hitches.by_allocations == Some(frame) {
            self.busiest_frame.add(block);
        }
        if hitches.by_bytes == Some(frame) {
            self.largest_frame.add(block);
        }
    }
}
