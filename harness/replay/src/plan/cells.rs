//! Places in the worker's table of addresses.
//!
//! A trace's own slots will not do: one thread takes the slot that another has just freed, and
//! would have to wait for it. Within a window, a cell is reused only by the lane that freed it.
//! Cells change lanes seldom and in bulk, or lanes would contend for the table's cache lines.

/// A lane takes this many new cells at once.
pub(super) const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct CellAllocator {
    lanes: Vec<FreeCells>,
    /// Those that may have some to spare.
    donors: Vec<usize>,
    count: u32,
}

#[derive(Default)]
struct FreeCells {
    of_this_window: Vec<u32>,
    of_earlier_windows: Vec<u32>,
}

impl CellAllocator {
    pub(super) fn add_lane(&mut self) {
        self.lanes.push(FreeCells::default());
    }

    #[inline]
    pub(super) fn take(&mut self, lane: u16) -> u32 {
        let own = &mut self.lanes[usize::from(lane)];
        let reused = own.of_this_window.pop().or_else(|| own.of_earlier_windows.pop());
        reused.unwrap_or_else(|| self.take_more(lane))
    }

    #[cold]
    fn take_more(&mut self, lane: u16) -> u32 {
        let has_spare = |&donor: &usize| self.lanes[donor].of_earlier_windows.len() > BATCH;
        self.donors.truncate(self.donors.iter().rposition(has_spare).map_or(0, |last| last + 1));
        self.lanes[usize::from(lane)].of_earlier_windows = match self.donors.last() {
            Some(&donor) => {
                let spare = &mut self.lanes[donor].of_earlier_windows;
                let taken = spare.split_off(spare.len() / 2);
                self.donors.insert(0, lane.into());
                taken
            }
            None => {
                self.count += BATCH as u32;
                (self.count - BATCH as u32..self.count).rev().collect()
            }
        };
        self.take(lane)
    }

    #[inline]
    pub(super) fn release(&mut self, lane: u16, cell: u32) {
        self.lanes[usize::from(lane)].of_this_window.push(cell);
    }

    pub(super) fn end_window(&mut self) {
        self.lanes.iter_mut().for_each(|it| it.of_earlier_windows.append(&mut it.of_this_window));
        self.donors = (0..self.lanes.len()).collect();
    }
}
