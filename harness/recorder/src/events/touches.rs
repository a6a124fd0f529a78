//! Follows the touched bytes of live blocks. The shim measures a block as it is freed, and scans look
//! at it from outside before that. What it has at the first firm reading counts as written when it
//! was allocated, and each later change is an event.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_trace::build::{Result, TraceBuilder};
use unheap_trace::{Slot, ThreadId};

use super::touch_notes::TouchNotes;
use crate::os::page_map::ProcessPages;
use crate::pages::{self, LEAST_DISCARD};
use crate::protocol::{PAGE, UNKNOWN};

/// A new block that is still being filled after this long is filled as the game goes on.
const LONGEST_FILL_MS: u32 = 1000;

struct WatchedBlock {
    address: u64,
    size: u64,
    /// Its place among the tracked blocks.
    ordinal: u64,
    /// At the last reading.
    touched: u64,
    /// Until there is a firm reading.
    start: Option<AllocationTime>,
    /// Its pages may be anywhere while a realloc is under way.
    is_moving: bool,
}

struct AllocationTime {
    allocation: u64,
    frame: u64,
    time_ms: u32,
}

/// What a scan saw of one block.
pub(crate) struct TouchReading {
    slot: Slot,
    ordinal: u64,
    touched: u64,
}

#[derive(Default)]
pub(crate) struct Touches {
    pub(crate) notes: TouchNotes,
    live: FxHashMap<Slot, WatchedBlock>,
    /// Those that are large enough for a game to give pages of them back.
    by_address: BTreeMap<u64, Slot>,
    /// Of the blocks that have been tracked.
    pub(crate) count: u64,
}

impl WatchedBlock {
    fn read(&self, page_map: &ProcessPages) -> u64 {
        pages::touched_bytes(self.address as usize, self.size as usize, page_map)
    }

    fn untouched(&self) -> u64 {
        if self.touched == UNKNOWN { self.size } else { self.size - self.touched }
    }
}

impl Touches {
    /// The block's event must be the builder's last.
    pub(super) fn track(&mut self, slot: Slot, address: u64, size: u64, builder: &TraceBuilder) {
        let summary = &builder.summary;
        let start = Some(AllocationTime {
            allocation: summary.allocations - 1,
            frame: summary.frames,
            time_ms: summary.duration_ms,
        });
        let block = WatchedBlock {
            address,
            size,
            ordinal: self.count,
            touched: UNKNOWN,
            start,
            is_moving: false,
        };
        self.live.insert(slot, block);
        if size >= LEAST_DISCARD as u64 {
            self.by_address.insert(address, slot);
        }
        self.count += 1;
    }

    pub(super) fn set_moving(&mut self, slot: Slot, is_moving: bool) {
        self.live.entry(slot).and_modify(|block| block.is_moving = is_moving);
    }

    /// Takes the shim's reading of a block that is about to be freed or resized.
    pub(super) fn settle(
        &mut self,
        slot: Slot,
        touched: u64,
        thread: ThreadId,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let Some(block) = self.live.get(&slot) else { return Ok(()) };
        // The shim cannot see pages that are swapped out, and a late fall changes no figure.
        let known = [block.touched, touched].into_iter().filter(|&it| it != UNKNOWN).max();
        self.set(slot, known.unwrap_or(block.size), thread, builder)?;
        let large = self.live.remove(&slot).filter(|block| block.size >= LEAST_DISCARD as u64);
        if let Some(block) = large.filter(|it| self.by_address.get(&it.address) == Some(&slot)) {
            self.by_address.remove(&block.address);
        }
        Ok(())
    }

    /// Reads the blocks that may have this many untouched bytes or more.
    pub(crate) fn scan(&self, least_untouched: u64, page_map: &ProcessPages) -> Vec<TouchReading> {
        let wanted =
            self.live.iter().filter(|(_, it)| !it.is_moving && it.untouched() >= least_untouched);
        let mut readings = Vec::from_iter(wanted.filter_map(|(&slot, block)| {
            let touched = block.read(page_map);
            (touched != UNKNOWN).then_some(TouchReading { slot, ordinal: block.ordinal, touched })
        }));
        // Falls come first, since what a game gives back makes room for what it writes.
        readings.sort_by_key(|it| (it.touched >= self.live[&it.slot].touched, it.ordinal));
        readings
    }

    /// Takes a scan's reading, unless the block has died since. The reading of a block that may
    /// still be filling is firm only if its ordinal is below `settled`.
    pub(crate) fn apply(
        &mut self,
        reading: &TouchReading,
        settled: u64,
        thread: ThreadId,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let &TouchReading { slot, ordinal, touched } = reading;
        let is_same = |block: &&mut WatchedBlock| block.ordinal == ordinal && !block.is_moving;
        let Some(block) = self.live.get_mut(&slot).filter(is_same) else { return Ok(()) };
        let is_young = |start: &AllocationTime| {
            start.frame == builder.summary.frames
                && builder.summary.duration_ms - start.time_ms < LONGEST_FILL_MS
        };
        let is_growing =
            touched < block.size && (block.touched == UNKNOWN || touched > block.touched);
        if block.start.as_ref().is_some_and(is_young) && is_growing && ordinal >= settled {
            block.touched = touched;
            return Ok(());
        }
        self.set(slot, touched, thread, builder)
    }

    /// The game has just given back these written bytes, perhaps of a block.
    pub(crate) fn discard(
        &mut self,
        address: u64,
        bytes: u64,
        page_map: &ProcessPages,
        thread: ThreadId,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let before = self.by_address.range(..=address).next_back();
        let around = before.map(|(_, slot)| (*slot, &self.live[slot]));
        let Some((slot, block)) = around.filter(|(_, it)| address - it.address < it.size) else {
            return Ok(());
        };
        let left = Some(block.read(page_map)).filter(|&it| it != UNKNOWN).unwrap_or(0);
        let before = (left + bytes).max(block.size - block.untouched()).min(block.size);
        self.set(slot, before, thread, builder)?;
        self.set(slot, before.saturating_sub(bytes), thread, builder)
    }

    /// Settles the blocks that are still live, and says what is doubtful.
    pub(crate) fn finish(&mut self, page_map: &ProcessPages, has_exited: bool) -> Option<String> {
        for block in self.live.values() {
            if let Some(start) = &block.start {
                let untouched = block.size.saturating_sub(block.touched);
                self.notes.add(block.ordinal, start.allocation, untouched);
            }
        }
        match (&self.notes.error, page_map.is_open()) {
            (Some(error), _) => Some(format!("some blocks count as written in full: {error}")),
            _ if self.live.is_empty() => None,
            (_, false) => {
                Some("the last live blocks could not be seen, and count as written".into())
            }
            _ if has_exited => None,
            _ => Some(
                "the process ended abruptly, so its last writes to live blocks are missed".into(),
            ),
        }
    }

    fn set(
        &mut self,
        slot: Slot,
        touched: u64,
        thread: ThreadId,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let Some(block) = self.live.get_mut(&slot) else { return Ok(()) };
        let touched = touched.min(block.size);
        match block.start.take() {
            Some(start) => self.notes.add(block.ordinal, start.allocation, block.size - touched),
            None if touched.abs_diff(block.touched) < PAGE as u64 => return Ok(()),
            None => builder.touch(thread, slot, touched)?,
        }
        block.touched = touched;
        Ok(())
    }
}
