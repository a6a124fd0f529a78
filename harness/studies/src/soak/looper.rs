//! Joins laps into one endless, valid trace.
//!
//! The heap must not empty between laps, or it would forget all that a soak looks for. So what a lap
//! leaves is freed during the next. A block that is left stands in for one of its class that play
//! inherits from loading and frees. Any others go as new ones come.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use unheap_replay::SoakStep::Act;
use unheap_replay::{Interrupted, SoakStep};
use unheap_trace::{Action, Block, Event, Lifetime, Slot, Trace};

use super::looped_trace::{FRAME_NS, LoopedTrace};
use crate::shared::holders::BlockClass;

/// What an allocator may fairly add to a block.
const OVERHEAD_BYTES: u64 = 32;

type Result<T> = std::result::Result<T, Interrupted>;

/// Takes a thread's number and its step.
pub(super) type Sink<'a> = dyn FnMut(usize, SoakStep) -> Result<()> + 'a;

#[derive(Clone, Copy)]
struct LiveBlock {
    number: usize,
    class: BlockClass,
    size: u64,
    touched: u64,
    at_lap_end: AtLapEnd,
}

impl LiveBlock {
    fn new(number: usize, block: &Block, at_lap_end: AtLapEnd) -> Self {
        let Block { size, touched, .. } = *block;
        Self { number, class: BlockClass::of(block), size, touched, at_lap_end }
    }
}

/// What becomes of a block that is live when its lap ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtLapEnd {
    /// It was made before the range, and is the same block in every lap.
    Loaded,
    Leaked,
    /// Its declared lifetime cannot be stretched.
    Freed,
    Carried,
}

/// What is remembered of one trace.
#[derive(Default)]
struct TraceBlocks {
    by_slot: Vec<Option<LiveBlock>>,
    /// The class of what each slot holds as the range begins.
    inherited: Vec<BlockClass>,
    stand_ins: FxHashMap<BlockClass, VecDeque<LiveBlock>>,
    /// How many inherited blocks of each class this lap has ended, and so the next will need.
    stand_ins_needed: FxHashMap<BlockClass, usize>,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LapTotals {
    /// A lap plays each trace once.
    pub(super) laps: u64,
    /// By the traces' clocks, or else their frames.
    pub(super) played_ns: u64,
    /// What the traces have leaked, as requested, and as it may fairly weigh in a footprint.
    pub(super) leaked_bytes: u64,
    pub(super) leaked_weight: u64,
}

#[derive(Default)]
pub(super) struct Looper<'a> {
    traces: &'a [LoopedTrace],
    seed: u64,
    blocks_by_trace: Vec<TraceBlocks>,
    pub(super) totals: LapTotals,
    position: Position,
    trace: Option<Trace>,
    leftovers: VecDeque<LiveBlock>,
    /// Bytes that have come, and that leftovers have yet to make way for.
    owed_bytes: i64,
    /// By index in the trace.
    threads: BTreeMap<usize, LiveThread>,
    thread_numbers: NumberPool,
    block_numbers: NumberPool,
}

#[derive(Default)]
struct LiveThread {
    /// In the worker.
    number: usize,
    open_scopes: u32,
}

impl LiveThread {
    fn close_scopes(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        let open = std::mem::take(&mut self.open_scopes);
        (0..open).try_for_each(|_| sink(self.number, Act(Action::ScopeEnd)))
    }
}

#[derive(Default)]
struct Position {
    trace: usize,
    event: u64,
    time_ms: u32,
}

#[derive(Default)]
struct NumberPool {
    spare: Vec<usize>,
    count: usize,
}

impl NumberPool {
    fn take(&mut self) -> usize {
        self.spare.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

impl<'a> Looper<'a> {
    pub(super) fn new(traces: &'a [LoopedTrace], seed: u64) -> Self {
        let blocks_by_trace = traces.iter().map(|_| TraceBlocks::default()).collect();
        Self { traces, seed, blocks_by_trace, ..Self::default() }
    }

    /// Plays a few thousand events. Says whether a lap has ended with them.
    pub(super) fn advance(&mut self, sink: &mut Sink<'_>) -> Result<bool> {
        let looped = &self.traces[self.position.trace];
        let mut trace =
            self.trace.take().map_or_else(|| looped.open(self.seed, self.totals.laps), Ok)?;
        let range = looped.events.clone();
        let Some(batch) = trace.next_batch()? else { return self.end_trace(sink) };
        for (number, event) in batch.numbered() {
            self.position.event = number;
            if self.position.event == range.end {
                return self.end_trace(sink);
            }
            let is_lead_in = self.position.event < range.start;
            let elapsed_ms =
                event.time_ms - std::mem::replace(&mut self.position.time_ms, event.time_ms);
            if !is_lead_in {
                let frame_ns = if event.action == Action::Frame { FRAME_NS } else { 0 };
                self.totals.played_ns +=
                    if looped.has_clock { u64::from(elapsed_ms) * 1_000_000 } else { frame_ns };
            }
            if !is_lead_in || self.totals.laps == 0 {
                if elapsed_ms > 0 {
                    let thread = self.thread(event.thread.index(), sink)?.number;
                    sink(thread, SoakStep::Elapse(elapsed_ms))?;
                }
                self.play(event, is_lead_in, sink)?;
            }
        }
        self.trace = Some(trace);
        Ok(false)
    }

    fn play(&mut self, event: &Event, is_lead_in: bool, sink: &mut Sink<'_>) -> Result<()> {
        let LiveThread { number: thread, open_scopes: scopes } =
            self.thread(event.thread.index(), sink)?;
        let (thread, is_in_scope) = (*thread, *scopes > 0);
        match event.action {
            Action::Alloc(slot, mut block) => {
                // Its scope began before the range.
                if block.lifetime == Lifetime::Scope && !is_in_scope {
                    block.lifetime = Lifetime::Heap;
                }
                self.alloc(thread, slot.index(), block, is_lead_in, sink)
            }
            Action::Realloc(slot, mut block) => match self.take_block(slot.index()) {
                Some(live) => {
                    if live.at_lap_end != AtLapEnd::Freed {
                        block.lifetime = Lifetime::Heap;
                    }
                    let live = LiveBlock { size: block.size, touched: block.touched, ..live };
                    self.blocks_by_trace[self.position.trace].by_slot[slot.index()] = Some(live);
                    sink(thread, Act(Action::Realloc(Slot::new(live.number), block)))
                }
                None => {
                    block.lifetime = Lifetime::Heap;
                    self.alloc(thread, slot.index(), block, false, sink)
                }
            },
            Action::Free(slot) => match self.take_block(slot.index()) {
                Some(live) if live.at_lap_end == AtLapEnd::Leaked => self.leak(live, sink),
                Some(live) => {
                    if live.at_lap_end == AtLapEnd::Loaded && !is_lead_in {
                        let blocks = &mut self.blocks_by_trace[self.position.trace];
                        *blocks.stand_ins_needed.entry(live.class).or_default() += 1;
                    }
                    self.free(thread, live, sink)
                }
                None => Ok(()),
            },
            Action::Touch(slot, touched) => {
                let blocks = &mut self.blocks_by_trace[self.position.trace];
                let Some(live) = &mut blocks.by_slot[slot.index()] else { return Ok(()) };
                live.touched = touched.min(live.size);
                sink(thread, Act(Action::Touch(Slot::new(live.number), live.touched)))
            }
            Action::Frame => sink(thread, Act(Action::Frame)),
            Action::ScopeBegin => {
                *scopes += 1;
                sink(thread, Act(Action::ScopeBegin))
            }
            Action::ScopeEnd if is_in_scope => {
                *scopes -= 1;
                sink(thread, Act(Action::ScopeEnd))
            }
            Action::ThreadEnd => self.end_thread(event.thread.index(), sink),
            _ => Ok(()),
        }
    }

    /// Starts it if need be. The first thread is the worker's own, so it starts before any other.
    fn thread(&mut self, index: usize, sink: &mut Sink<'_>) -> Result<&mut LiveThread> {
        if !self.threads.contains_key(&index) {
            if index != 0 {
                self.thread(0, sink)?;
            }
            let number = self.thread_numbers.take();
            self.threads.entry(index).or_default().number = number;
            sink(number, Act(Action::ThreadStart))?;
        }
        Ok(self.threads.entry(index).or_default())
    }

    fn end_thread(&mut self, index: usize, sink: &mut Sink<'_>) -> Result<()> {
        let live = self.thread(index, sink)?;
        live.close_scopes(sink)?;
        let thread = live.number;
        if index == 0 {
            return Ok(());
        }
        self.threads.remove(&index);
        self.thread_numbers.spare.push(thread);
        sink(thread, Act(Action::ThreadEnd))
    }

    fn alloc(
        &mut self,
        thread: usize,
        slot: usize,
        block: Block,
        is_lead_in: bool,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let looped = &self.traces[self.position.trace];
        let at_lap_end = match block.lifetime {
            Lifetime::Heap if is_lead_in => AtLapEnd::Loaded,
            Lifetime::Heap if looped.leaked_events.contains(&self.position.event) => {
                AtLapEnd::Leaked
            }
            Lifetime::Heap => AtLapEnd::Carried,
            _ => AtLapEnd::Freed,
        };
        self.owed_bytes = self.owed_bytes.saturating_add_unsigned(block.size + OVERHEAD_BYTES);
        while self.owed_bytes > 0 {
            let Some(old) = self.leftovers.pop_front() else { break };
            self.owed_bytes = self.owed_bytes.saturating_sub_unsigned(old.size + OVERHEAD_BYTES);
            self.free(thread, old, sink)?;
        }
        let live = LiveBlock::new(self.block_numbers.take(), &block, at_lap_end);
        let blocks = &mut self.blocks_by_trace[self.position.trace];
        blocks.by_slot.resize(blocks.by_slot.len().max(slot + 1), None);
        blocks.by_slot[slot] = Some(live);
        if is_lead_in {
            blocks.inherited.resize(blocks.inherited.len().max(slot + 1), live.class);
            blocks.inherited[slot] = live.class;
        }
        sink(thread, Act(Action::Alloc(Slot::new(live.number), block)))
    }

    /// Takes the block in a slot, or else the stand-in for the one that the first lap had there.
    fn take_block(&mut self, slot: usize) -> Option<LiveBlock> {
        let TraceBlocks { by_slot, inherited, stand_ins, stand_ins_needed } =
            &mut self.blocks_by_trace[self.position.trace];
        by_slot[slot].take().or_else(|| {
            let class = inherited.get(slot)?;
            *stand_ins_needed.entry(*class).or_default() += 1;
            stand_ins.get_mut(class)?.pop_front()
        })
    }

    fn leak(&mut self, live: LiveBlock, sink: &mut Sink<'_>) -> Result<()> {
        self.totals.leaked_bytes += live.size;
        self.totals.leaked_weight += live.touched + OVERHEAD_BYTES;
        self.block_numbers.spare.push(live.number);
        let main = self.thread(0, sink)?.number;
        sink(main, SoakStep::Forget(live.number))
    }

    /// A new block that is never freed stands for what each buffer has gained.
    fn leak_growth(&mut self, thread: usize, sink: &mut Sink<'_>) -> Result<()> {
        for loss in self.traces[self.position.trace].leaked_growth() {
            let (mut block, number) = (loss.block, self.block_numbers.take());
            (block.size, block.touched) = (loss.bytes, block.touched.min(loss.bytes));
            block.lifetime = Lifetime::Heap;
            sink(thread, Act(Action::Alloc(Slot::new(number), block)))?;
            self.leak(LiveBlock::new(number, &block, AtLapEnd::Leaked), sink)?;
        }
        Ok(())
    }

    fn free(&mut self, thread: usize, live: LiveBlock, sink: &mut Sink<'_>) -> Result<()> {
        self.block_numbers.spare.push(live.number);
        sink(thread, Act(Action::Free(Slot::new(live.number))))
    }

    fn end_trace(&mut self, sink: &mut Sink<'_>) -> Result<bool> {
        let (index, main) = (self.position.trace, self.thread(0, sink)?.number);
        self.leak_growth(main, sink)?;
        let mut blocks = std::mem::take(&mut self.blocks_by_trace[index]);
        let mut to_free = Vec::from_iter(self.leftovers.drain(..));
        to_free.extend(blocks.stand_ins.drain().flat_map(|(_, unused)| unused));
        for slot in &mut blocks.by_slot {
            let Some(live) = slot.take_if(|it| it.at_lap_end != AtLapEnd::Loaded) else { continue };
            match live.at_lap_end {
                AtLapEnd::Leaked => self.leak(live, sink)?,
                AtLapEnd::Carried => match blocks.stand_ins_needed.get_mut(&live.class) {
                    Some(needed @ 1..) => {
                        *needed -= 1;
                        blocks.stand_ins.entry(live.class).or_default().push_back(live);
                    }
                    _ => self.leftovers.push_back(live),
                },
                _ => to_free.push(live),
            }
        }
        blocks.stand_ins_needed.clear();
        (self.blocks_by_trace[index], self.owed_bytes) = (blocks, 0);
        to_free.into_iter().try_for_each(|live| self.free(main, live, sink))?;
        self.threads.values_mut().try_for_each(|thread| thread.close_scopes(sink))?;
        self.position = Position { trace: (index + 1) % self.traces.len(), ..Position::default() };
        self.totals.laps += u64::from(self.position.trace == 0);
        Ok(self.position.trace == 0)
    }
}
