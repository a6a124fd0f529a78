//! Finds a frame that allocates far more than any like it did before.

use std::cmp::Reverse;

use super::recording::Frame;
use crate::statistics::quantile;

/// So many of the busiest frames are looked at, so that an old hitch cannot hide a new one.
const BUSIEST: usize = 16;
/// Frames within this ratio of one another are alike. A burst may be split by a frame's mark.
const ALIKE: u64 = 3;

/// What a frame is weighed by.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) of: fn(&Frame) -> u64,
    /// A smaller burst is felt in no game.
    pub(super) least: u64,
}

pub(super) const ALLOCATIONS: Load = Load { of: |frame| frame.allocations, least: 250 };
pub(super) const BYTES: Load = Load { of: |frame| frame.bytes, least: 1 << 20 };

#[derive(Clone, Copy)]
pub(super) struct Hitch {
    pub(super) frame: Frame,
    /// The load of the old frame that ranks as this one does.
    pub(super) old_load: u64,
}

/// The largest hitch in `new` that `old` has nothing like.
pub(super) fn find(old: &[Frame], new: &[Frame], Load { of, least }: Load) -> Option<Hitch> {
    let [old, new] = [old, new].map(|frames| {
        let mut busiest_first = Vec::from_iter(frames);
        busiest_first.sort_by_key(|frame| Reverse(of(frame)));
        busiest_first
    });
    let usual = of(quantile(Some(&new[..]).filter(|frames| !frames.is_empty())?, 0.5));
    let is_new = |&(old_frame, frame): &(&&Frame, &&Frame)| {
        let (load, before) = (of(frame), of(old_frame).max(usual));
        let is_like = |other: &&Frame| load / ALIKE <= of(other) && of(other) / ALIKE <= load;
        load / ALIKE > before && load - before >= least && !old.iter().any(is_like)
    };
    let (old_frame, frame) = old.iter().zip(&new).take(BUSIEST).find(is_new)?;
    Some(Hitch { frame: **frame, old_load: of(old_frame) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_hitch(old: &[u64], new: &[u64]) -> Option<u64> {
        let frames = |bursts: &[u64]| -> Vec<_> {
            let loads = bursts.iter().copied().chain([50; 100]);
            loads.map(|allocations| Frame { allocations, ..Frame::default() }).collect()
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
