//! Counts each frame's allocations, and keeps the stacks of the busiest frames.

use std::cmp::Reverse;

use super::result::BusyFrame;
use crate::shared::holders::BlockCount;
use crate::shared::walk::entry;

const BUSIEST_KEPT: usize = 5;

#[derive(Default)]
pub(super) struct FrameTally {
    /// For each frame so far, or 0 where it is not counted.
    pub(super) allocations: Vec<u64>,
    /// Busiest first.
    pub(super) busiest: Vec<FrameStacks>,
    /// The frame under way, by class.
    current: Vec<BlockCount>,
    /// The classes that have allocated in it.
    active: Vec<usize>,
}

pub(super) struct FrameStacks {
    pub(super) totals: BusyFrame,
    pub(super) classes: Vec<(usize, BlockCount)>,
}

impl FrameTally {
    #[inline]
    pub(super) fn add(&mut self, class: usize, bytes: u64) {
        let count = entry(&mut self.current, class);
        self.active.extend((count.blocks == 0).then_some(class));
        count.add(BlockCount { blocks: 1, bytes });
    }

    /// Only a frame of play can be among the busiest.
    pub(super) fn end_frame(&mut self, is_in_play: bool) {
        let counts =
            self.active.drain(..).map(|class| (class, std::mem::take(&mut self.current[class])));
        let (classes, mut sum) = (Vec::from_iter(counts), BlockCount::default());
        classes.iter().for_each(|&(_, count)| sum.add(count));
        let frame = self.allocations.len() as u64;
        self.allocations.push(sum.blocks);
        if is_in_play && sum.blocks > 0 {
            let totals = BusyFrame { frame, allocations: sum.blocks, bytes: sum.bytes };
            self.busiest.push(FrameStacks { totals, classes });
            self.busiest.sort_by_key(|it| Reverse(it.totals.allocations));
            self.busiest.truncate(BUSIEST_KEPT);
        }
    }

    /// Whether the frame under way has any.
    pub(super) fn has_allocations(&self) -> bool {
        !self.active.is_empty()
    }
}
