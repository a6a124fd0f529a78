//! The most that each site allocates in one frame.

use std::collections::{BTreeMap};

use rustc_hash::{FxHashMap};
use unheap_trace::{Block};

use crate::shared::sites::{Owners};
use crate::shared::holders::{Class, SiteName};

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
struct Tally {
    frame: u64,
    allocations: u64,
    bytes: u64,
    bursts: SiteBursts,
}

#[derive(Default)]
pub(super) struct BurstCounter {
    /// Both give a place in `tallies`.
    by_class: FxHashMap<Class, usize>,
    by_name: BTreeMap<SiteName, usize>,
    tallies: Vec<Tally>,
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
        let place = *self.by_class.entry(Class::of(block)).or_insert_with_key(|class| {
            *self.by_name.entry(class.site_name(owners)).or_insert_with(|| {
                self.tallies.push(Tally::default());
                self.tallies.len() - 1
            })
        });
        let tally = &mut self.tallies[place];
        if tally.frame != frame {
            *tally = Tally { frame, bursts: tally.bursts, ..Tally::default() };
        }
        tally.allocations += 1;
        tally.bytes = tally.bytes.saturating_add(block.size);
        tally.bursts.allocations.note(tally.allocations, frame, is_in_play);
        tally.bursts.bytes.note(tally.bytes, frame, is_in_play);
    }

    pub(super) fn finish(self) -> impl Iterator<Item = (SiteName, SiteBursts)> {
        self.by_name.into_iter().map(move |(name, place)| (name, self.tallies[place].bursts))
    }
}
