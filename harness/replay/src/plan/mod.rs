//! Turns a trace's events into windows of work for a worker's threads.

mod cells;
mod epoch;
mod stored;
#[cfg(test)]
mod tests;
mod window;

use std::ops::ControlFlow;

use unheap_trace::{Action, Block, Event, Lifetime, Summary, Trace};

use crate::protocol::{Call, Op, WINDOW, Work};
use crate::selection::Part;
use crate::{Interrupted, Selection, Step, os};
use cells::Cells;
use epoch::{Epoch, Position};
pub(crate) use stored::StoredPlan;
use window::Packer;
pub(crate) use window::{Planned, Window};

/// How many events ahead a block's record is fetched into the cache.
const FORESIGHT: usize = 16;

/// How closely the threads keep to the recorded order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// One thread makes every call.
    OneThread,
    /// Each thread makes its own calls, one thread at a time.
    Exact,
    /// Threads overlap, as far as keeps live bytes within `slack` of the trace's.
    Overlapping { slack: u64 },
}

impl Order {
    pub(crate) fn overlapping(peak_live_bytes: u64) -> Self {
        // Below the floor, threads would do little but hand over.
        Self::Overlapping { slack: (peak_live_bytes / 100).max(64 << 10) }
    }
}

/// All that a plan depends on, besides the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Manner {
    pub(crate) order: Order,
    /// Whether no event may come sooner than it was recorded.
    pub(crate) is_paced: bool,
    pub(crate) selection: Selection,
}

/// Takes a window, and may ask for no more.
pub(crate) type Visit<'a> = dyn FnMut(&Window) -> Result<ControlFlow<()>, Interrupted> + 'a;

/// Plans a whole trace, a window at a time.
pub(crate) fn plan(
    mut trace: Trace,
    manner: &Manner,
    visit: &mut Visit<'_>,
) -> Result<(), Interrupted> {
    let mut planner = Planner::new(manner.order);
    let (mut part_end, mut now_ms) = (0, 0);
    (planner.window.part, part_end) = manner.selection.part_after(part_end);
    'trace: while let Some(batch) = trace.next_batch()? {
        for (index, event) in batch.events.iter().enumerate() {
            planner.foresee(batch.events.get(index + FORESIGHT));
            if manner.is_paced && event.time_ms > now_ms {
                now_ms = event.time_ms;
                planner.chore(Work::WaitUntil { ms: now_ms });
            }
            planner.add(event);
            if planner.event == manner.selection.events.end {
                break 'trace;
            }
            let ends_part = planner.event == part_end;
            if ends_part && planner.window.part == Part::LeadIn {
                planner.chore(Work::Begin);
            }
            if (ends_part || planner.is_full()) && planner.hand_over(visit)?.is_break() {
                return Ok(());
            }
            if ends_part {
                (planner.window.part, part_end) = manner.selection.part_after(part_end);
            }
        }
    }
    planner.chore(Work::Finish);
    planner.hand_over(visit).map(drop)
}

/// How many cells a worker needs: a freed one may wait for the window's end to be reused.
pub(crate) fn cells_for(summary: &Summary) -> usize {
    summary.peak_live_blocks as usize + WINDOW
}

/// How many lanes a worker needs: lane 0 is not reused when its thread ends.
pub(crate) fn lanes_for(summary: &Summary) -> usize {
    summary.peak_live_threads as usize + 1
}

#[derive(Clone, Copy)]
struct LiveBlock {
    op: Op,
    touched: u64,
    last_use: Position,
}

pub(crate) struct Planner {
    order: Order,
    window: Window,
    packer: Packer,
    /// No less than the window's events, ops or runs will be, once the epoch is added.
    load: usize,
    epoch: Epoch,
    cells: Cells,
    blocks: Vec<LiveBlock>,
    lane_of_thread: Vec<u16>,
    lane_count: u16,
    idle_lanes: Vec<u16>,
    event: u64,
}

impl Planner {
    pub(crate) fn new(order: Order) -> Self {
        Self {
            order,
            window: Window { first_event: 1, ..Window::default() },
            packer: Packer::new(),
            load: 0,
            epoch: Epoch::new(if let Order::Overlapping { slack } = order {
                Some(slack)
            } else {
                None
            }),
            cells: Cells::default(),
            blocks: Vec::new(),
            lane_of_thread: Vec::new(),
            lane_count: 0,
            idle_lanes: Vec::new(),
            event: 0,
        }
    }

    /// Whether there may be no room for a wait, a realloc's two ops, and one more chore.
    pub(crate) fn is_full(&self) -> bool {
        self.load + 4 > WINDOW
    }

    pub(crate) fn hand_over(
        &mut self,
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>, Interrupted> {
        self.epoch.close(&mut self.window);
        let is_empty = self.window.runs.is_empty();
        let flow = if is_empty { Ok(ControlFlow::Continue(())) } else { visit(&self.window) };
        self.window.restart(self.event + 1);
        self.cells.share_freed();
        self.load = 0;
        flow
    }

    #[inline(always)]
    fn foresee(&self, event: Option<&Event>) {
        if let Some(Event { action: Action::Free(slot), .. }) = event {
            os::prefetch(self.blocks.as_ptr().wrapping_add(slot.index()));
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event) {
        let step = match event.action {
            Action::Alloc(slot, block) => Step::Alloc(slot.index(), block),
            Action::Realloc(slot, block) => Step::Realloc(slot.index(), block),
            Action::Free(slot) => Step::Free(slot.index()),
            Action::ThreadEnd => Step::ThreadEnd,
            Action::Frame => Step::Frame,
            Action::ScopeBegin => Step::ScopeBegin,
            Action::ScopeEnd => Step::ScopeEnd,
            Action::ThreadStart => return self.start_thread(event.thread.index()),
            _ => return self.skip(),
        };
        self.call(event.thread.index(), step);
    }

    /// Adds an event that asks nothing of a back end. Its number still takes room in the window.
    fn skip(&mut self) {
        self.event += 1;
        self.load += 1;
    }

    /// Adds a step that is an event.
    #[inline(always)]
    pub(crate) fn call(&mut self, thread: usize, step: Step) {
        self.event += 1;
        let lane = self.lane_of_thread[thread];
        match step {
            Step::Alloc(slot, block) => self.alloc(lane, slot, &block),
            Step::Realloc(slot, block) => self.realloc(lane, slot, &block),
            Step::Free(slot) => self.free(lane, slot),
            Step::ThreadEnd => self.end_thread(lane),
            // Arenas are reset at a frame mark, so no thread may cross one early or late.
            Step::Frame => self.mark(lane, Call::Frame, true),
            Step::ScopeBegin => self.mark(lane, Call::ScopeBegin, false),
            Step::ScopeEnd => self.mark(lane, Call::ScopeEnd, false),
            _ => {}
        }
    }

    #[inline(always)]
    fn alloc(&mut self, lane: u16, slot: usize, block: &Block) {
        let op = Op {
            size: block.size.max(1),
            cell: self.cells.take(lane),
            lifetime: encode(block.lifetime),
            align_log2: block.align_or_natural().bytes().ilog2() as u8,
            call: Some(if block.zeroed { Call::Calloc } else { Call::Alloc }),
        };
        let last_use = self.epoch.admit(lane, op.size as i64, None, false, &mut self.window);
        self.push(lane, op, block.touched);
        let live = LiveBlock { op, touched: block.touched, last_use };
        match self.blocks.get_mut(slot) {
            Some(reused) => *reused = live,
            None => self.blocks.push(live),
        }
    }

    fn realloc(&mut self, lane: u16, slot: usize, block: &Block) {
        let old = self.blocks[slot];
        let (size, lifetime) = (block.size.max(1), encode(block.lifetime));
        let op = Op { size, lifetime, call: Some(Call::Realloc), ..old.op };
        let last_use = self.admit_use(lane, &old, size as i64 - old.op.size as i64);
        self.push(lane, Op { call: None, ..old.op }, old.touched);
        self.push(lane, op, block.touched);
        self.blocks[slot] = LiveBlock { op, touched: block.touched, last_use };
    }

    #[inline(always)]
    fn free(&mut self, lane: u16, slot: usize) {
        let block = self.blocks[slot];
        self.admit_use(lane, &block, -(block.op.size as i64));
        self.push(lane, Op { call: Some(Call::Free), ..block.op }, block.touched);
        self.cells.release(lane, block.op.cell);
    }

    /// Lets a block's cell be used again, though the block is never freed.
    pub(crate) fn forget(&mut self, slot: usize) {
        let block = self.blocks[slot];
        self.cells.release(block.last_use.lane, block.op.cell);
    }

    #[inline(always)]
    fn admit_use(&mut self, lane: u16, block: &LiveBlock, growth: i64) -> Position {
        // The owner of a scope must not leave it until another thread is done with its block.
        let alone = block.op.lifetime == Op::SCOPE && block.last_use.lane != lane;
        self.epoch.admit(lane, growth, Some(block.last_use), alone, &mut self.window)
    }

    fn mark(&mut self, lane: u16, call: Call, alone: bool) {
        self.epoch.admit(lane, 0, None, alone, &mut self.window);
        self.push(lane, Op::mark(call), 0);
    }

    #[inline(always)]
    fn push(&mut self, lane: u16, op: Op, touched: u64) {
        self.load += 1;
        let planned = Planned { op, touched, event: self.event };
        self.epoch.push(lane, self.packer.pack(planned, &mut self.window));
    }

    /// The first thread is the worker's main thread, which some allocators treat apart.
    pub(crate) fn start_thread(&mut self, thread: usize) {
        let lane = match self.idle_lanes.pop() {
            Some(lane) => lane,
            None if self.order == Order::OneThread && self.lane_count > 0 => 0,
            None => {
                self.epoch.add_lane();
                self.cells.add_lane();
                self.lane_count += 1;
                self.lane_count - 1
            }
        };
        self.lane_of_thread.resize(self.lane_of_thread.len().max(thread + 1), 0);
        self.lane_of_thread[thread] = lane;
        if lane != 0 {
            self.chore(Work::StartThread { lane });
        }
    }

    fn end_thread(&mut self, lane: u16) {
        if lane == 0 {
            self.load += 1;
        } else {
            self.chore(Work::EndThread { lane });
            self.idle_lanes.push(lane);
        }
    }

    pub(crate) fn chore(&mut self, work: Work) {
        self.load += 1;
        self.epoch.close(&mut self.window);
        self.window.push_chore(work);
    }
}

fn encode(lifetime: Lifetime) -> u16 {
    match lifetime {
        Lifetime::Scope => Op::SCOPE,
        Lifetime::Frames(frames) if frames.get() != Op::SCOPE => frames.get(),
        _ => 0,
    }
}
