//! Puts allocations, frees and marks in order of time. The file has each pool's blocks by themselves,
//! and a free within its block's record.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pools::{Cursor, Pools, Record};
use crate::error::Result;

/// A frame's end, or a sign of a thread's life.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) time: i64,
    pub(super) thread: u64,
    pub(super) is_frame: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Free {
    pub(super) time: i64,
    /// The count of allocations before its own, which settles a tie.
    order: u64,
    pub(super) pool: usize,
    pub(super) address: u64,
    pub(super) thread: u16,
}

pub(super) enum Step {
    Alloc { time: i64, pool: usize, record: Record },
    Free(Free),
    Mark(Mark),
}

#[derive(Default)]
pub(super) struct Merge {
    pub(super) allocations: u64,
    /// By pool, with its next block.
    cursors: Vec<(Cursor, Record)>,
    /// The time of each pool's next block.
    upcoming: BinaryHeap<Reverse<(i64, usize)>>,
    frees: BinaryHeap<Reverse<Free>>,
    marks_done: usize,
}

impl Merge {
    pub(super) fn start(pools: &mut Pools) -> Result<Self> {
        let mut merge = Self::default();
        for pool in 0..pools.all.len() {
            let mut cursor = Cursor::new(&pools.all[pool]);
            let (time, record) = pools.next(&mut cursor)?.expect("empty pools are left out");
            merge.cursors.push((cursor, record));
            merge.upcoming.push(Reverse((time, pool)));
        }
        Ok(merge)
    }

    /// `marks` are in order of time. A coarse clock gives many ties. Frees go first then, as they
    /// must where an address is used again.
    pub(super) fn next(&mut self, pools: &mut Pools, marks: &[Mark]) -> Result<Option<Step>> {
        let alloc = self.upcoming.peek().map(|&Reverse(first)| first);
        let is_before_alloc = |time| alloc.is_none_or(|(alloc, _)| time <= alloc);
        let mark = marks.get(self.marks_done).filter(|mark| is_before_alloc(mark.time));
        if let Some(&Reverse(free)) = self.frees.peek()
            && mark.map_or(is_before_alloc(free.time), |mark| free.time <= mark.time)
        {
            self.frees.pop();
            return Ok(Some(Step::Free(free)));
        }
        if let Some(&mark) = mark {
            self.marks_done += 1;
            return Ok(Some(Step::Mark(mark)));
        }
        let Some(Reverse((time, pool))) = self.upcoming.pop() else { return Ok(None) };
        let (cursor, upcoming) = &mut self.cursors[pool];
        let record = *upcoming;
        if let Some((time, next)) = pools.next(cursor)? {
            *upcoming = next;
            self.upcoming.push(Reverse((time, pool)));
        }
        let Record { address, freeing_thread: thread, .. } = record;
        let (order, freed) = (self.allocations, record.lifetime.map(|it| time.saturating_add(it)));
        self.frees.extend(freed.map(|time| Reverse(Free { time, order, pool, address, thread })));
        self.allocations += 1;
        Ok(Some(Step::Alloc { time, pool, record }))
    }
}
