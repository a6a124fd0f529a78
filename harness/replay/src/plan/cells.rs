//! Places in the worker's table of addresses.
//!
//! A trace's own slots will not do: one thread takes the slot that another has just freed, and
//! would have to wait for it. Within a window, a cell is reused only by the lane that freed it.

#[derive(Default)]
pub(super) struct Cells {
    freed_by_lane: Vec<Vec<u32>>,
    freed_earlier: Vec<u32>,
    count: u32,
}

impl Cells {
    pub(super) fn add_lane(&mut self) {
        self.freed_by_lane.push(Vec::new());
    }

    #[inline]
    pub(super) fn take(&mut self, lane: u16) -> u32 {
        let reused =
            self.freed_by_lane[usize::from(lane)].pop().or_else(|| self.freed_earlier.pop());
        reused.unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }

    #[inline]
    pub(super) fn release(&mut self, lane: u16, cell: u32) {
        self.freed_by_lane[usize::from(lane)].push(cell);
    }

    pub(super) fn share_freed(&mut self) {
        self.freed_by_lane.iter_mut().for_each(|freed| self.freed_earlier.append(freed));
    }
}
