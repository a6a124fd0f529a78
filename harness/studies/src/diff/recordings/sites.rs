//! What each site does in the compared parts of two recordings.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use unheap_report::diff::{Cause, SiteChange};
use unheap_trace::Block;

use super::align::Window;
use crate::Error;
use crate::holders::Holdings;
use crate::walk::{Place, made_by, walk};

/// One site in one recording.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Usage {
    /// For a frame, if frames are compared.
    pub(super) allocations: f64,
    pub(super) bytes: f64,
    pub(super) peak_bytes: f64,
    /// Live at the window's end, less at its start.
    pub(super) grown_bytes: f64,
    /// In the frames that were asked about.
    pub(super) hitch_allocations: f64,
    pub(super) hitch_bytes: f64,
}

/// The frames to look into.
#[derive(Clone, Copy, Default)]
pub(super) struct HitchFrames {
    pub(super) by_allocations: Option<u64>,
    pub(super) by_bytes: Option<u64>,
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
        let Reading { allocated, at_peak, at_start, at_end, busiest_frame, largest_frame } =
            Reading::of(window, hitches)?;
        let length = window.length();
        let mut add = |holdings: Holdings, note: &dyn Fn(&mut Usage, f64, f64)| {
            for holder in holdings.by_site(&window.recording.owners) {
                let usage = side(self.0.entry((holder.kind, holder.name)).or_default());
                note(usage, holder.blocks as f64, holder.bytes as f64);
            }
        };
        add(allocated, &|it, blocks, bytes| {
            (it.allocations, it.bytes) = (blocks / length, bytes / length)
        });
        add(at_peak, &|it, _, bytes| it.peak_bytes = bytes);
        add(at_start, &|it, _, bytes| it.grown_bytes -= bytes);
        add(at_end, &|it, _, bytes| it.grown_bytes += bytes);
        add(busiest_frame, &|it, blocks, _| it.hitch_allocations = blocks);
        add(largest_frame, &|it, _, bytes| it.hitch_bytes = bytes);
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
    at_start: Holdings,
    at_end: Holdings,
    busiest_frame: Holdings,
    largest_frame: Holdings,
}

impl Reading {
    fn of(window: &Window<'_>, hitches: HitchFrames) -> Result<Self, Error> {
        let (mut reading, mut judged) = (Self::default(), 0);
        let (mut has_begun, mut has_ended) = (false, false);
        let live = |place: &Place| {
            let mut holdings = Holdings::default();
            place.blocks.iter().flatten().for_each(|block| holdings.add(block));
            holdings
        };
        let play = &window.recording.play;
        let last_event = play.judged().next_back().map_or(0, |stretch| stretch.events[1] - 1);
        let end = walk(&mut window.recording.script.open()?, |event, place, _| {
            let (is_before, is_after) = match (window.frames.first(), window.frames.last()) {
                (Some(first), Some(last)) => {
                    (place.frame < first.number, place.frame > last.number)
                }
                _ => (judged < window.allocations.start, judged >= window.allocations.end),
            };
            let is_judged = play.has_event(place.event);
            if !has_begun && is_judged && !is_before {
                (reading.at_start, has_begun) = (live(place), true);
            }
            if !has_ended && has_begun && (is_after || place.event > last_event) {
                (reading.at_end, has_ended) = (live(place), true);
            }
            if place.event == window.peak.event + 1 {
                reading.at_peak = live(place);
            }
            if let Some(block) = made_by(event).filter(|_| is_judged) {
                judged += 1;
                if has_begun && !has_ended {
                    reading.add(&block, place.frame, hitches);
                }
            }
            ControlFlow::Continue(())
        })?;
        if !has_ended {
            reading.at_end = live(&end);
        }
        if end.event == window.peak.event {
            reading.at_peak = live(&end);
        }
        Ok(reading)
    }

    fn add(&mut self, block: &Block, frame: u64, hitches: HitchFrames) {
        self.allocated.add(block);
        if hitches.by_allocations == Some(frame) {
            self.busiest_frame.add(block);
        }
        if hitches.by_bytes == Some(frame) {
            self.largest_frame.add(block);
        }
    }
}
