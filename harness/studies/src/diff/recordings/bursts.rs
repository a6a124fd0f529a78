//! The most that each site allocates in one frame.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_trace::Block;

use crate::shared::holders::{BlockClass, SiteName};
use crate::shared::sites::Owners;

/// One site's largest loads in a frame, by one measure.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Bursts {
    /// With loading and shutdown.
    pub(super) in_run: u64,
    pub(super) in_play: u64,
    /// That of `in_play`.
    pub(super) frame: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct SiteBursts {
    pub(super) allocations: Bursts,
    pub(super) bytes: Bursts,
}

/// A site's load in the last frame in which it allocated.
#[derive(Default)]
struct FrameTotals {
    frame: u64,
    allocations: u64,
    bytes: u64,
    bursts: SiteBursts,
}

#[derive(Default)]
pub(super) struct BurstCounter {
    /// Both give a place in `site_totals`.
    by_class: FxHashMap<BlockClass, usize>,
    by_name: BTreeMap<SiteName, usize>,
    site_totals: Vec<FrameTotals>,
}

impl Bursts {
    fn note(&mut self, load: u64, frame: u64, is_in_play: bool) {
        self.in_run = self.in_run.max(load);
        if is_in_play && load > self.in_play {
            (self.in_play, self.frame) = (load, frame);
        }
    }
}

impl BurstCounter {
    pub(super) fn add(&mut self, block: &Block, frame: u64, is_in_play: bool, owners: &Owners) {
        let place = *self.by_class.entry(BlockClass::of(block)).or_insert_with_key(|class| {
            *self.by_name.entry(class.site_name(owners)).or_insert_with(|| {
                self.site_totals.push(FrameTotals::default());
                self.site_totals.len() - 1
            })
        });
        let totals = &mut self.site_totals[place];
        if totals.frame != frame {
            *totals = FrameTotals { frame, bursts: totals.bursts, ..FrameTotals::default() };
        }
        totals.allocations += 1;
        totals.bytes = totals.bytes.saturating_add(block.size);
        totals.bursts.allocations.note(totals.allocations, frame, is_in_play);
        totals.bursts.bytes.note(totals.bytes, frame, is_in_play);
    }

    pub(super) fn finish(self) -> impl Iterator<Item = (SiteName, SiteBursts)> {
        self.by_name.into_iter().map(move |(name, place)| (name, self.site_totals[place].bursts))
    }
}
