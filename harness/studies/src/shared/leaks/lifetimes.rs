//! One pass over a trace, which notes how long each stack's blocks live.

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Event, Lifetime, ThreadId, Trace};

use super::LeakedBlock;
use super::buffers::{GrowthHistory, is_growth};
use super::trend::{LiveSeries, PARTS};
use crate::shared::holders::BlockClass;
use crate::shared::result::{Basis, Play};
use crate::shared::sites::Owners;
use crate::shared::walk::{TraceState, walk};

/// Shorter play is timed in events.
const FEW_FRAMES: u64 = 8;
/// Between a buffer's new block and the free of its old one, a thread may allocate this many.
const RECENT_BLOCKS: usize = 3;
/// Both must be in one frame, or else within this many events of all threads.
const NEAR_EVENTS: u64 = 64;

pub(super) struct Lifetimes {
    pub(super) stacks: Vec<StackBlocks>,
    /// Of play, in frames or else in events. Times count from its start, and stop during loading.
    pub(super) length: u64,
    /// All that is live at the end of play.
    pub(super) live_bytes: u64,
}

/// The blocks of one stack, or of one size where there are no stacks.
#[derive(Default)]
pub(super) struct StackBlocks {
    pub(super) sample: Block,
    /// The most play that any block lived through before it was freed.
    pub(super) longest_lifetime: u64,
    /// The bytes of blocks that lived long, and were then freed.
    pub(super) turnover_bytes: u64,
    /// `None` if it never changes.
    pub(super) series: Option<Box<LiveSeries>>,
    /// The blocks that play allocated and did not free.
    pub(super) survivors: Vec<Survivor>,
    /// How many of those the game freed after play.
    pub(super) freed_at_exit: usize,
    pub(super) growing_buffers: Vec<LeakedBlock>,
}

#[derive(Clone, Copy)]
pub(super) struct Survivor {
    pub(super) allocated_at: u64,
    pub(super) loss: LeakedBlock,
}

struct TrackedBlock {
    stack: usize,
    /// The time and the event of its allocation, or of its latest realloc.
    since: i64,
    event: u64,
    is_from_play: bool,
    is_resized: bool,
    history: Option<Box<GrowthHistory>>,
}

/// A new block that may prove to be an old one's larger copy.
#[derive(Clone, Copy)]
struct RecentBlock {
    slot: usize,
    event: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct StackKey {
    class: BlockClass,
    /// The leading bits of the size, where there is no stack.
    size: Option<u64>,
}

struct LifetimeCounter<'a> {
    owners: &'a Owners,
    length: u64,
    /// Negative before play.
    now: i64,
    is_play: bool,
    is_marked_loading: bool,
    stacks: Vec<StackBlocks>,
    numbers: FxHashMap<StackKey, usize>,
    by_slot: Vec<Option<TrackedBlock>>,
    /// After play, the stack of the survivor in each slot.
    survivor_slots: FxHashMap<usize, usize>,
    live_bytes: u64,
    recent: FxHashMap<ThreadId, Vec<RecentBlock>>,
}

impl Lifetimes {
    pub(super) fn take(
        mut trace: Trace,
        play: &Play,
        owners: &Owners,
    ) -> Result<Self, unheap_trace::Error> {
        let by_frames = play.frame_count() >= FEW_FRAMES;
        let events = || play.judged().map(|stretch| stretch.event_range());
        let first_event = events().next().map_or(1, |it| it.start);
        let end_event = events().next_back().map_or(1, |it| it.end);
        let (lead_in, length) = match play.frames().filter(|_| by_frames) {
            Some(frames) => (frames.start, play.frame_count()),
            None => (first_event - 1, events().map(|it| it.end - it.start).sum()),
        };
        let mut counter = LifetimeCounter {
            owners,
            length: length.max(1),
            now: -(lead_in as i64),
            is_play: false,
            is_marked_loading: false,
            stacks: Vec::new(),
            numbers: FxHashMap::default(),
            by_slot: Vec::new(),
            survivor_slots: FxHashMap::default(),
            live_bytes: 0,
            recent: FxHashMap::default(),
        };
        let end = walk(&mut trace, |event, state, _| {
            if state.event == end_event {
                counter.end_play(state);
            }
            counter.is_play = play.has_event(state.event);
            counter.is_marked_loading = !counter.is_play && play.basis == Basis::Marks;
            if state.event < end_event {
                counter.add(event, state);
            } else {
                counter.add_after_play(event);
            }
            let ticks = !by_frames || event.action == Action::Frame;
            counter.now += i64::from(ticks && (counter.is_play || state.event < first_event));
        })?;
        counter.end_play(&end);
        Ok(Self { stacks: counter.stacks, length: counter.length, live_bytes: counter.live_bytes })
    }
}

impl LifetimeCounter<'_> {
    fn add(&mut self, event: &Event, state: &TraceState) {
        match (event.action, state.ending(event)) {
            (Action::Alloc(slot, block), _) => {
                self.by_slot.resize_with(self.by_slot.len().max(slot.index() + 1), || None);
                self.by_slot[slot.index()] = Some(self.track(&block, state.event));
                let recent = self.recent.entry(event.thread).or_default();
                recent.truncate(RECENT_BLOCKS - 1);
                recent.insert(0, RecentBlock { slot: slot.index(), event: state.event });
            }
            (Action::Realloc(slot, new), Some(old)) => {
                let Some(tracked) = self.by_slot[slot.index()].take() else { return };
                let successor = TrackedBlock { is_resized: true, ..self.track(&new, state.event) };
                self.by_slot[slot.index()] = Some(successor);
                self.release(tracked, &old, (new.size >= old.size).then_some(slot.index()));
            }
            (Action::Free(slot), Some(old)) => {
                let Some(tracked) = self.by_slot[slot.index()].take() else { return };
                let successor = self.larger_copy(event.thread, &tracked, &old, state);
                self.release(tracked, &old, successor);
            }
            (Action::ThreadEnd, _) => _ = self.recent.remove(&event.thread),
            _ => {}
        }
    }

    fn add_after_play(&mut self, event: &Event) {
        match event.action {
            // A site may be accepted though only shutdown uses it.
            Action::Alloc(_, block) => _ = self.stack_of(&block),
            Action::Free(slot) => {
                if let Some(stack) = self.survivor_slots.remove(&slot.index()) {
                    self.stacks[stack].freed_at_exit += 1;
                }
            }
            _ => {}
        }
    }

    fn stack_of(&mut self, block: &Block) -> usize {
        let width = 1 << block.size.max(1).ilog2().saturating_sub(4);
        let size = block.site.is_none().then(|| block.size / width * width);
        *self.numbers.entry(StackKey { class: BlockClass::of(block), size }).or_insert_with(|| {
            self.stacks.push(StackBlocks { sample: *block, ..StackBlocks::default() });
            self.stacks.len() - 1
        })
    }

    fn track(&mut self, block: &Block, event: u64) -> TrackedBlock {
        TrackedBlock {
            stack: self.stack_of(block),
            since: self.now,
            event,
            is_from_play: self.is_play && block.lifetime == Lifetime::Heap,
            is_resized: false,
            history: None,
        }
    }

    /// The slot of a larger block that the same function has just allocated.
    fn larger_copy(
        &mut self,
        thread: ThreadId,
        tracked: &TrackedBlock,
        old: &Block,
        state: &TraceState,
    ) -> Option<usize> {
        let recent = self.recent.get_mut(&thread)?;
        let owner = |block: &Block| block.site.and_then(|site| self.owners.owner(site));
        let is_same_container = |new: &Block| match owner(old).zip(owner(new)) {
            Some((old, new)) => {
                old.line.function() == new.line.function() || old.shares_a_grower_with(new)
            }
            None => old.site == new.site && old.tag == new.tag,
        };
        let at = recent.iter().position(|it| {
            let is_fresh = |successor: &TrackedBlock| {
                successor.since == self.now || state.event - it.event <= NEAR_EVENTS
            };
            it.event > tracked.event
                && self.by_slot[it.slot]
                    .as_ref()
                    .is_some_and(|successor| successor.event == it.event && is_fresh(successor))
                && state.blocks[it.slot]
                    .is_some_and(|new| is_growth(old.size, new.size) && is_same_container(&new))
        })?;
        Some(recent.remove(at).slot)
    }

    /// A block ends. If its buffer grew, `successor` is the slot in which that lives on.
    fn release(&mut self, mut tracked: TrackedBlock, block: &Block, successor: Option<usize>) {
        let now = self.now.max(0) as u64;
        let lifetime = now - tracked.since.max(0) as u64;
        let is_lasting = lifetime > self.length / PARTS as u64;
        // What is freed in the very last of play may be freed by the game's exit.
        let is_at_exit = now >= self.length - (self.length / PARTS as u64).max(1);
        let is_unusual = is_lasting || lifetime > 2 * self.stacks[tracked.stack].longest_lifetime;
        if is_at_exit && is_unusual && successor.is_none() {
            self.stacks[tracked.stack].freed_at_exit += usize::from(tracked.is_from_play);
            return self.survive(tracked, block);
        }
        if tracked.is_from_play || self.is_play {
            let stack = &mut self.stacks[tracked.stack];
            stack.longest_lifetime = stack.longest_lifetime.max(lifetime);
            if is_lasting && successor.is_none() {
                stack.turnover_bytes = stack.turnover_bytes.saturating_add(block.size);
            }
            self.count(&tracked, block, Some(now));
        }
        match successor.and_then(|slot| self.by_slot[slot].as_mut()) {
            Some(successor) => {
                let history = tracked.history.take().filter(|_| !self.is_marked_loading);
                let mut history = history.unwrap_or_else(|| GrowthHistory::since(tracked.since));
                history.grow(self.now, block.size, self.length);
                successor.history = Some(history);
            }
            None if is_at_exit => self.judge_buffer(&tracked, block),
            None => {}
        }
    }

    fn count(&mut self, tracked: &TrackedBlock, block: &Block, freed_at: Option<u64>) {
        let part = |time: u64| ((time * PARTS as u64 / self.length) as usize).min(PARTS - 1);
        let allocated_at = tracked.is_from_play.then(|| part(tracked.since.max(0) as u64));
        let series = &mut self.stacks[tracked.stack].series;
        LiveSeries::count(series, block.size, allocated_at, freed_at.map(part));
    }

    fn survive(&mut self, tracked: TrackedBlock, block: &Block) {
        self.count(&tracked, block, None);
        self.judge_buffer(&tracked, block);
        if tracked.is_from_play {
            let alloc_event = (!tracked.is_resized).then_some(tracked.event);
            let loss = LeakedBlock { block: *block, bytes: block.size, alloc_event };
            let survivor = Survivor { allocated_at: tracked.since.max(0) as u64, loss };
            self.stacks[tracked.stack].survivors.push(survivor);
        }
    }

    fn judge_buffer(&mut self, tracked: &TrackedBlock, block: &Block) {
        let gain = tracked.history.as_ref().and_then(|it| it.gain(block.size, self.length));
        let loss = gain.map(|bytes| LeakedBlock { block: *block, bytes, alloc_event: None });
        self.stacks[tracked.stack].growing_buffers.extend(loss);
    }

    fn end_play(&mut self, state: &TraceState) {
        let all_tracked = std::mem::take(&mut self.by_slot).into_iter().zip(&state.blocks);
        for (slot, (tracked, block)) in all_tracked.enumerate() {
            let Some((tracked, block)) = tracked.zip(*block) else { continue };
            self.live_bytes = self.live_bytes.saturating_add(block.size);
            self.survivor_slots.extend(tracked.is_from_play.then_some((slot, tracked.stack)));
            self.survive(tracked, &block);
        }
    }
}
