//! Running totals of a trace. Any stretch of it is the difference between two of them.

use std::ops::Range;

use unheap_trace::{Action, Event};

/// Sizes are hashed into this many bins, which is enough to tell one activity from another.
pub(super) const SIZE_BINS: usize = 16;

/// All that has happened up to some place in a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) events: u64,
    pub(super) frames: u64,
    pub(super) allocations: u64,
    pub(super) frees: u64,
    /// Allocated, whether or not they are still live.
    pub(super) bytes: u64,
    pub(super) time_ms: u32,
}

impl Totals {
    pub(super) fn calls(&self) -> u64 {
        self.allocations + self.frees
    }
}

/// The totals, with what tells play from loading.
#[derive(Clone, Copy, Default)]
pub(super) struct Snapshot {
    pub(super) totals: Totals,
    pub(super) live_blocks: u64,
    pub(super) live_bytes: u64,
    pub(super) allocations_by_size: [u64; SIZE_BINS],
}

#[derive(Default)]
pub(super) struct TotalsCounter {
    pub(super) now: Snapshot,
    /// Of the live blocks, by slot.
    sizes: Vec<u64>,
}

impl TotalsCounter {
    #[inline]
    pub(super) fn add(&mut self, event: &Event) -> &Snapshot {
        let now = &mut self.now;
        now.totals.events += 1;
        now.totals.time_ms = event.time_ms;
        now.totals.frames += u64::from(event.action == Action::Frame);
        if let Action::Realloc(slot, _) | Action::Free(slot) = event.action {
            now.live_blocks -= 1;
            now.live_bytes -= self.sizes[slot.index()];
            now.totals.frees += u64::from(matches!(event.action, Action::Free(_)));
        }
        if let Action::Alloc(slot, block) | Action::Realloc(slot, block) = event.action {
            self.sizes.resize(self.sizes.len().max(slot.index() + 1), 0);
            self.sizes[slot.index()] = block.size;
            now.live_blocks += 1;
            now.live_bytes += block.size;
            now.totals.allocations += 1;
            now.totals.bytes = now.totals.bytes.saturating_add(block.size);
            now.allocations_by_size[size_bin(block.size)] += 1;
        }
        now
    }
}

fn size_bin(size: u64) -> usize {
    ((size / 8).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SIZE_BINS.ilog2())) as usize
}

/// Points at equal steps of frames or events, in a fixed amount of memory.
pub(super) struct Snapshots {
    pub(super) points: Vec<Snapshot>,
    step: u64,
    /// A longer series loses every other point.
    most_points: usize,
}

impl Snapshots {
    pub(super) fn new(most_points: usize) -> Self {
        Self { points: vec![Snapshot::default()], step: 1, most_points }
    }

    /// Takes the point after each frame or event, with the count of those so far.
    #[inline]
    pub(super) fn add(&mut self, count: u64, point: &Snapshot) {
        if count == self.step * self.points.len() as u64 {
            self.points.push(*point);
            if self.points.len() > self.most_points {
                self.points = self.points.iter().step_by(2).copied().collect();
                self.step *= 2;
            }
        }
    }

    /// The first and the last point in a span, if it has two.
    pub(super) fn within(&self, span: Range<Totals>) -> Option<Range<Totals>> {
        let totals = self.points.iter().map(|point| point.totals);
        let mut inside =
            totals.filter(|it| (span.start.events..=span.end.events).contains(&it.events));
        Some(inside.next()?..inside.next_back()?)
    }
}
