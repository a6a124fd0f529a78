//! What is known of all the blocks together. It is kept only while threads take turns, since a lock
//! around it would keep them from ever racing.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;

use rustc_hash::FxHashSet;
use unheap_backends::Request;

use super::fill::{self, FillPattern};
use super::{Refusal, TrialTotals};
use crate::os;
use crate::sizes::MAX_WRITTEN_BYTES;

const REMEMBERED_LAYOUTS: usize = 128;

/// A live block.
#[derive(Clone, Copy)]
pub(super) struct CheckedBlock {
    pub(super) start: NonNull<u8>,
    pub(super) request: Request,
    /// At least its size.
    pub(super) usable: usize,
    pub(super) fill: FillPattern,
}

// SAFETY: only the thread whose turn it is at a block's slot reads or writes the block.
unsafe impl Send for CheckedBlock {}

impl CheckedBlock {
    pub(super) fn address(&self) -> usize {
        self.start.addr().get()
    }

    pub(super) fn size(&self) -> usize {
        self.request.layout.size()
    }

    /// The usable bytes that were not asked for. An arena poisons them for AddressSanitizer.
    pub(super) fn slack(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        fill::parts(self.size()..if cfg!(asan) { self.size() } else { self.usable })
    }
}

#[derive(Default)]
pub(super) struct ShadowMap {
    /// Each live block by its address, with its slot.
    live: BTreeMap<usize, (usize, CheckedBlock)>,
    /// With room for each block's header and padding.
    live_bytes: u64,
    /// Some of the layouts that have been served.
    pub(super) served: Vec<Layout>,
    seen: FxHashSet<Layout>,
    /// The pages that have been filled, if they are to be counted.
    pub(super) pages: Option<FxHashSet<usize>>,
    /// Only the refusals are kept here.
    pub(super) totals: TrialTotals,
}

impl ShadowMap {
    /// A live block whose usable bytes meet those of this one, and its slot.
    pub(super) fn overlapping(&self, block: &CheckedBlock) -> Option<(usize, CheckedBlock)> {
        let start = block.address();
        let (_, &(slot, other)) =
            self.live.range(..start.saturating_add(block.usable)).next_back()?;
        let below = self.live.range(..=start).next_back().map(|(_, &entry)| entry);
        let reaches = |(_, other): &(usize, CheckedBlock)| other.address() + other.usable > start;
        below.filter(reaches).or(Some((slot, other)).filter(reaches))
    }

    pub(super) fn insert(&mut self, slot: usize, block: CheckedBlock) {
        self.live.insert(block.address(), (slot, block));
        self.live_bytes = self.live_bytes.wrapping_add(cost(block.request.layout));
        if let Some(pages) = &mut self.pages {
            let page_of = |offset: usize| (block.address() + offset) / os::page_bytes();
            for part in fill::parts(0..block.size()) {
                pages.extend(page_of(part.start)..=page_of(part.end - 1));
            }
        }
    }

    pub(super) fn remove(&mut self, block: &CheckedBlock) {
        self.live.remove(&block.address());
        self.live_bytes = self.live_bytes.wrapping_sub(cost(block.request.layout));
    }

    pub(super) fn note_served(&mut self, layout: Layout) {
        let is_wanted = self.served.len() < REMEMBERED_LAYOUTS && cost(layout) <= MAX_WRITTEN_BYTES;
        if is_wanted && self.seen.insert(layout) {
            self.served.push(layout);
        }
    }

    /// A refusal is unexpected if the heap, with the block, would be all but empty.
    pub(super) fn note_refused(&mut self, layout: Layout, room: u64) {
        self.totals.has_refused = true;
        if self.live_bytes.saturating_add(cost(layout)) <= room / 16 {
            let (size, align) = (layout.size() as u64, layout.align() as u64);
            self.totals.keep_if_least(Refusal { size, align });
        }
    }

    /// The resident bytes among the pages that have been filled.
    pub(super) fn footprint(&self) -> u64 {
        let pages = self.pages.iter().flatten().filter(|&&page| os::is_resident(page));
        (pages.count() * os::page_bytes()) as u64
    }
}

fn cost(layout: Layout) -> u64 {
    (layout.size() as u64).saturating_add(layout.align() as u64 + 16)
}
