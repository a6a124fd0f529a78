//! Decides which calls may change places or overlap.
//!
//! An epoch is a stretch of the trace within which threads may get ahead of one another. An op
//! joins its lane's current step, or else the step after another lane's last use of its block.
//!
//! Each lane's share of the live bytes swings within some range during an epoch. Hold the lane with
//! the widest range at any point: wherever the others are, the total is off by no more than the sum
//! of their ranges. The epoch ends before that sum would pass the slack.

use super::window::Window;
use crate::protocol::{Call, PackedOp, Run, Work};

/// Where lanes take turns, a run has no more ops than this, so that a slow call shows in its time.
const LONGEST_TURN: usize = 512;

/// Where an op will run. Steps are numbered through the whole trace.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) lane: u16,
    step: u64,
}

#[derive(Default)]
pub(super) struct Epoch {
    /// `None` if no call may change places.
    slack: Option<u64>,
    /// How many lanes may run at once.
    cores: usize,
    lanes: Vec<LaneQueue>,
    /// Each lane's ops in each step, in order of appearance.
    segments: Vec<Segment>,
    first_step: u64,
    /// The one lane that has ops, while there is only one.
    sole_lane: Option<u16>,
    /// Whether no other lane may join it.
    exclusive: bool,
    range_sum: u64,
    widest_range: u64,
}

#[derive(Default)]
struct LaneQueue {
    ops: Vec<PackedOp>,
    step: u64,
    /// How many of the ops have gone to the window, while the epoch closes.
    taken: usize,
    segment: usize,
    live_bytes: LiveBytesRange,
}

struct Segment {
    at: Position,
    /// The index in its lane's ops at which it ends, once that is known.
    end: Option<usize>,
}

/// A lane's net growth in live bytes: now, and at its least and most.
#[derive(Clone, Copy, Default)]
struct LiveBytesRange {
    now: i64,
    least: i64,
    most: i64,
}

impl LiveBytesRange {
    #[inline]
    fn after(self, growth: i64) -> Self {
        let now = self.now.saturating_add(growth);
        Self { now, least: self.least.min(now), most: self.most.max(now) }
    }

    #[inline]
    fn range(self) -> u64 {
        self.most.abs_diff(self.least)
    }
}

impl Epoch {
    pub(super) fn new(slack: Option<u64>, cores: usize) -> Self {
        Self { slack, cores, ..Self::default() }
    }

    pub(super) fn add_lane(&mut self) {
        self.lanes.push(LaneQueue::default());
    }

    /// Finds the place for a lane's next event, closing the epoch if that is in the next one. An
    /// event that is `alone` comes after every earlier one, and before every later one.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        lane: u16,
        growth: i64,
        after: Option<Position>,
        alone: bool,
        window: &mut Window,
    ) -> Position {
        if self.sole_lane != Some(lane) {
            self.join(lane, growth, after, alone, window);
        }
        self.exclusive |= alone;
        let state = &mut self.lanes[usize::from(lane)];
        state.live_bytes = state.live_bytes.after(growth);
        Position { lane, step: state.step }
    }

    #[inline]
    pub(super) fn push(&mut self, lane: u16, op: PackedOp) {
        self.lanes[usize::from(lane)].ops.push(op);
    }

    fn join(
        &mut self,
        lane: u16,
        growth: i64,
        after: Option<Position>,
        alone: bool,
        window: &mut Window,
    ) {
        if alone || self.exclusive || !self.take_slack(lane, growth) {
            self.close(window);
        }
        self.sole_lane = self.segments.is_empty().then_some(lane);
        let state = &mut self.lanes[usize::from(lane)];
        let earliest = after.filter(|used| used.lane != lane).map_or(0, |used| used.step + 1);
        let step = state.step.max(self.first_step).max(earliest);
        if state.ops.is_empty() || step != state.step {
            if !state.ops.is_empty() {
                self.segments[state.segment].end = Some(state.ops.len());
            }
            (state.step, state.segment) = (step, self.segments.len());
            self.segments.push(Segment { at: Position { lane, step }, end: None });
        }
    }

    /// Accounts for a lane's growth, and says whether the epoch can bear it.
    fn take_slack(&mut self, lane: u16, growth: i64) -> bool {
        if let Some(sole) = self.sole_lane {
            // While a lane is by itself, only its own swing is kept up.
            self.widest_range = self.lanes[usize::from(sole)].live_bytes.range();
            self.range_sum = self.widest_range;
        }
        let live_bytes = self.lanes[usize::from(lane)].live_bytes;
        let range = live_bytes.after(growth).range();
        self.range_sum = self.range_sum.saturating_add(range - live_bytes.range());
        self.widest_range = self.widest_range.max(range);
        self.slack.is_some_and(|slack| self.range_sum - self.widest_range <= slack)
    }

    /// Later ops come no sooner than the latest step so far. A lane that waits for another's blocks
    /// is then a step behind it, and the two still run at once.
    pub(super) fn catch_up(&mut self) {
        self.first_step = self.segments.iter().map(|it| it.at.step).fold(self.first_step, u64::max);
    }

    /// Moves the epoch's ops to the window, step by step.
    pub(super) fn close(&mut self, window: &mut Window) {
        self.segments.sort_by_key(|segment| segment.at.step);
        let steps = self.segments.chunk_by(|a, b| a.at.step == b.at.step);
        for at_once in steps.flat_map(|step| step.chunks(self.cores)) {
            let step_end = (window.runs.len() + at_once.len()) as u32;
            for segment in at_once {
                let lane = &mut self.lanes[usize::from(segment.at.lane)];
                let ops = &lane.ops[lane.taken..segment.end.unwrap_or(lane.ops.len())];
                match self.cores {
                    1 => push_turns(segment.at.lane, ops, window),
                    _ => push_run(segment.at.lane, ops, step_end, window),
                }
                lane.taken = segment.end.unwrap_or(0);
                if segment.end.is_none() {
                    lane.ops.clear();
                    lane.live_bytes = LiveBytesRange::default();
                }
            }
            self.first_step = at_once[0].at.step + 1;
        }
        self.segments.clear();
        (self.sole_lane, self.exclusive) = (None, false);
        (self.range_sum, self.widest_range) = (0, 0);
    }
}

fn push_run(lane: u16, ops: &[PackedOp], step_end: u32, window: &mut Window) {
    let start = window.packed.len() as u32;
    window.packed.extend(ops);
    let work = Work::Ops { start, end: window.packed.len() as u32 };
    window.runs.push(Run { lane, is_probed: false, work, step_end });
}

/// Each run is a step of its own, and lies within one frame.
fn push_turns(lane: u16, mut ops: &[PackedOp], window: &mut Window) {
    while !ops.is_empty() {
        let is_last = |(index, &packed): (usize, &PackedOp)| match window.unpack(packed).op.call {
            Some(Call::Frame) => true,
            call => call.is_some() && index + 1 >= LONGEST_TURN,
        };
        let length = ops.iter().enumerate().position(is_last).map_or(ops.len(), |last| last + 1);
        push_run(lane, &ops[..length], window.runs.len() as u32 + 1, window);
        ops = &ops[length..];
    }
}
