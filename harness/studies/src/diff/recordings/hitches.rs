//! Finds a frame that allocates far more than any like it did before.

use std::cmp::Reverse;

use super::bursts::{Bursts, SiteBursts};
use super::recording::FrameStats;
use super::sites::{SiteUsage, Sites};
use crate::shared::statistics::quantile;

/// So many of the busiest frames are looked at, so that an old hitch cannot hide a new one.
const BUSIEST: usize = 16;
/// Frames within this ratio of one another are alike. A burst may be split by a frame's mark.
const ALIKE: u64 = 3;

/// What a frame is weighed by.
#[derive(Clone, Copy)]
pub(super) struct LoadMeasure {
    pub(super) of: fn(&FrameStats) -> u64,
    pub(super) of_site: fn(&SiteBursts) -> Bursts,
    /// A smaller burst is felt in no game.
    pub(super) least: u64,
}

pub(super) const ALLOCATIONS: LoadMeasure =
    LoadMeasure { of: |frame| frame.allocations, of_site: |site| site.allocations, least: 250 };
pub(super) const BYTES: LoadMeasure =
    LoadMeasure { of: |frame| frame.bytes, of_site: |site| site.bytes, least: 1 << 20 };

#[derive(Clone, Copy)]
pub(super) struct Hitch {
    pub(super) frame: FrameStats,
    /// The load of the old frame that ranks as this one does, or of a usual one.
    pub(super) old_load: u64,
}

/// The largest hitch in `new` that `old` has nothing like.
pub(super) fn find(
    old: &[FrameStats],
    new: &[FrameStats],
    LoadMeasure { of, least, .. }: LoadMeasure,
) -> Option<Hitch> {
    let [old, new] = [old, new].map(|frames| {
        let mut busiest_first = Vec::from_iter(frames);
        busiest_first.sort_by_key(|frame| Reverse(of(frame)));
        busiest_first
    });
    let usual = of(quantile(Some(&new[..]).filter(|frames| !frames.is_empty())?, 0.5));
    let is_new = |&(old_frame, frame): &(&&FrameStats, &&FrameStats)| {
        let (load, before) = (of(frame), of(old_frame).max(usual));
        let is_like = |other: &&FrameStats| are_alike(load, of(other));
        load / ALIKE > before && load - before >= least && !old.iter().any(is_like)
    };
    let (old_frame, frame) = old.iter().zip(&new).take(BUSIEST).find(is_new)?;
    Some(Hitch { frame: **frame, old_load: of(old_frame) })
}

/// The largest hitch from a site that never had such a burst. [`find`] misses it if another had.
pub(super) fn find_by_site(
    sites: &Sites,
    new: &[FrameStats],
    LoadMeasure { of, of_site, least }: LoadMeasure,
) -> Option<Hitch> {
    let mut loads = Vec::from_iter(new.iter().map(of));
    loads.sort_unstable();
    let usual = *loads.get(loads.len() / 2)?;
    let bursts = |usage: &SiteUsage| of_site(&usage.bursts);
    let pairs = || sites.all().map(|(_, site)| [&site.old, &site.new].map(bursts));
    // A function that was renamed or inlined takes its burst to another name.
    let has_moved = |load: u64| {
        pairs().any(|[old, new]| are_alike(old.in_run, load) && new.in_run < old.in_run / ALIKE)
    };
    let is_new = |[old, new]: &[Bursts; 2]| {
        new.in_play >= least
            && new.in_play / ALIKE > old.in_run.max(usual)
            && !has_moved(new.in_play)
    };
    let [_, burst] = pairs().filter(is_new).max_by_key(|[_, new]| new.in_play)?;
    Some(Hitch { frame: *new.iter().find(|frame| frame.number == burst.frame)?, old_load: usual })
}

fn are_alike(a: u64, b: u64) -> bool {
    a.max(b) / ALIKE <= a.min(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_hitch(old: &[u64], new: &[u64]) -> Option<u64> {
        let frames = |bursts: &[u64]| -> Vec<_> {
            let loads = bursts.iter().copied().chain([50; 100]);
            loads.map(|allocations| FrameStats { allocations, ..FrameStats::default() }).collect()
        };
        find(&frames(old), &frames(new), ALLOCATIONS).map(|hitch| hitch.frame.allocations)
    }

    #[test]
    fn a_hitch_is_new_only_if_nothing_was_like_it() {
        assert_eq!(new_hitch(&[], &[2000]), Some(2000));
        assert_eq!(new_hitch(&[90_000], &[90_000, 2000]), Some(2000));
        assert_eq!(new_hitch(&[2000], &[9000]), Some(9000));
        assert_eq!(new_hitch(&[2000, 1500], &[2500, 2000, 1900]), None);
        assert_eq!(new_hitch(&[90_000], &[2000]), None);
        assert_eq!(new_hitch(&[], &[200]), None);
    }
}
