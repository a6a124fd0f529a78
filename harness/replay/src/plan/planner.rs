//! Turns actions into ops, and gives each thread a lane and each block a cell.

use std::ops::ControlFlow;

use unheap_trace::{Action, Block, Event, Lifetime};

use super::cells::CellAllocator;
use super::concurrency::ConcurrencyCounter;
use super::epoch::{Epoch, Position};
use super::window::Packer;
use super::{Order, PlannedOp, Visit, Window};
use crate::protocol::{Call, Op, WINDOW, Work};
use crate::{Interrupted, os};

/// No call changes places with one that came this much later, since timers would see it.
const LONGEST_EPOCH_MS: u64 = 8;

#[derive(Clone, Copy)]
struct LiveBlock {
    op: Op,
    touched: u64,
    last_use: Position,
}

#[derive(Default)]
pub(crate) struct Planner {
    order: Order,
    pub(super) window: Window,
    packer: Packer,
    /// No less than the window's events, ops or runs will be, once the epoch is added.
    load: usize,
    epoch: Epoch,
    cells: CellAllocator,
    blocks: Vec<LiveBlock>,
    lane_of_thread: Vec<u16>,
    lane_count: u16,
    idle_lanes: Vec<u16>,
    concurrency: ConcurrencyCounter,
    pub(super) event: u64,
    now_ms: u64,
    /// The time of the last tick, and of the last one that closed an epoch.
    ticked_ms: u64,
    closed_ms: u64,
}

impl Planner {
    pub(crate) fn new(order: Order) -> Self {
        let epoch = match order {
            Order::OneThread | Order::Exact => Epoch::new(None, 1),
            Order::Batched { slack } => Epoch::new(Some(slack), 1),
            Order::Overlapping { slack, cores } => Epoch::new(Some(slack), cores),
        };
        let mut planner = Self { order, epoch, ..Self::default() };
        planner.window.restart(1);
        planner
    }

    /// Whether there may be no room for a wait or a tick, a realloc's two ops, and one more control op.
    pub(crate) fn is_full(&self) -> bool {
        self.load + 4 > WINDOW
    }

    pub(crate) fn hand_over(
        &mut self,
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>, Interrupted> {
        self.epoch.close(&mut self.window);
        self.window.header.concurrency = self.concurrency.take();
        let is_empty = self.window.runs.is_empty();
        let flow = if is_empty { Ok(ControlFlow::Continue(())) } else { visit(&self.window) };
        self.window.restart(self.event + 1);
        self.cells.end_window();
        self.load = 0;
        flow
    }

    /// The next call shows this time to the back end.
    pub(crate) fn set_time(&mut self, ms: u64) {
        self.now_ms = ms;
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, event: Option<&Event>) {
        if let Some(Event { action: Action::Free(slot), .. }) = event {
            os::prefetch(self.blocks.as_ptr().wrapping_add(slot.index()));
        }
    }

    /// Adds the next event of a valid trace. Threads and slots have numbers that the caller may
    /// reuse, of which a new one is the least that has not been used.
    #[inline(always)]
    pub(crate) fn add(&mut self, thread: usize, action: Action) {
        // Several threads' scopes would not nest on one.
        let has_scopes = thread == 0 || self.order != Order::OneThread;
        match action {
            Action::ThreadStart => return self.start_thread(thread),
            Action::Phase(_) => return self.pass_over(),
            Action::ScopeBegin | Action::ScopeEnd if !has_scopes => return self.pass_over(),
            _ => self.event += 1,
        }
        let lane = self.lane_of_thread[thread];
        if self.now_ms != self.ticked_ms {
            self.tick(lane);
        }
        self.concurrency.add(lane);
        match action {
            Action::Touch(slot, touched) => self.touch(lane, slot.index(), touched),
            Action::Alloc(slot, block) => self.alloc(lane, slot.index(), &block, has_scopes),
            Action::Realloc(slot, block) => self.realloc(lane, slot.index(), &block, has_scopes),
            Action::Free(slot) => self.free(lane, slot.index()),
            Action::ThreadEnd => self.end_thread(lane),
            // Arenas are reset at a frame mark, so no thread may cross one early or late.
            Action::Frame => self.mark(lane, Call::Frame, true),
            Action::ScopeBegin => self.mark(lane, Call::ScopeBegin, false),
            Action::ScopeEnd => self.mark(lane, Call::ScopeEnd, false),
            _ => {}
        }
    }

    /// The event asks nothing of a back end, but its number takes room in the window.
    fn pass_over(&mut self) {
        (self.event, self.load) = (self.event + 1, self.load + 1);
    }

    #[cold]
    fn tick(&mut self, lane: u16) {
        self.ticked_ms = self.now_ms;
        if self.lane_count > 1 && self.now_ms - self.closed_ms >= LONGEST_EPOCH_MS {
            self.closed_ms = self.now_ms;
            self.epoch.close(&mut self.window);
        }
        self.epoch.admit(lane, 0, None, false, &mut self.window);
        self.push(lane, Op { size: self.now_ms, ..Op::mark(Call::Tick) }, 0);
    }

    #[inline(always)]
    fn alloc(&mut self, lane: u16, slot: usize, block: &Block, has_scopes: bool) {
        let op = Op {
            size: block.size.max(1),
            cell: self.cells.take(lane),
            lifetime: encode_lifetime(block, has_scopes),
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

    fn realloc(&mut self, lane: u16, slot: usize, block: &Block, has_scopes: bool) {
        let old = self.blocks[slot];
        let (size, lifetime) = (block.size.max(1), encode_lifetime(block, has_scopes));
        let op = Op { size, lifetime, call: Some(Call::Realloc), ..old.op };
        let last_use = self.admit_use(lane, &old, size as i64 - old.op.size as i64);
        self.push(lane, Op { call: None, ..old.op }, old.touched);
        self.push(lane, op, block.touched);
        self.blocks[slot] = LiveBlock { op, touched: block.touched, last_use };
    }

    fn touch(&mut self, lane: u16, slot: usize, touched: u64) {
        let old = self.blocks[slot];
        // It may be all that keeps a peak apart from another thread's.
        let last_use = self.epoch.admit(lane, 0, Some(old.last_use), true, &mut self.window);
        self.push(lane, Op { call: None, ..old.op }, old.touched);
        self.push(lane, Op { call: Some(Call::Touch), ..old.op }, touched);
        self.blocks[slot] = LiveBlock { touched, last_use, ..old };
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
        let planned = PlannedOp { op, touched, event: self.event };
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
            self.control_op(Work::StartThread { lane });
        }
    }

    fn end_thread(&mut self, lane: u16) {
        if lane == 0 {
            self.load += 1;
        } else {
            self.control_op(Work::EndThread { lane });
            self.idle_lanes.push(lane);
        }
    }

    pub(crate) fn control_op(&mut self, work: Work) {
        self.load += 1;
        self.epoch.close(&mut self.window);
        if matches!(work, Work::StartThread { .. } | Work::EndThread { .. }) {
            self.concurrency.fence();
        }
        self.window.push_control_op(work);
    }
}

fn encode_lifetime(block: &Block, has_scopes: bool) -> u16 {
    match block.lifetime {
        Lifetime::Scope if has_scopes => Op::SCOPE,
        Lifetime::Frames(frames) if frames.get() < Op::POOL => frames.get(),
        _ if block.allocator.is_some() => Op::POOL,
        _ => 0,
    }
}
