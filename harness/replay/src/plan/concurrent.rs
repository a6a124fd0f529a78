//! Plans a window again, so that threads that ran at once in the game do so in the replay.
//!
//! With nothing between their calls they would meet far more often than they did. So a pause before
//! each burst stands for the game's own work, as the recorded times show it.

use rustc_hash::FxHashMap;

use super::concurrency::LONGEST_CONCURRENT_BURST;
use super::epoch::{Epoch, Position};
use super::window::{PlannedOp, Window};
use crate::protocol::{Call, Op, PackedOp, Run, Work};

/// Lanes are brought into step after this many ops.
const SLICE: usize = 8192;
/// What a call takes in a recording, with no work of the game's around it. The first of a burst
/// also fetches the recorder's cache lines from another core.
const RECORDED_CALL_NS: u64 = 120;
const RECORDED_BURST_NS: u64 = 220;
/// The longest pause before a burst, and for each op in it. Threads that are in the allocator for a
/// tenth of their time already seldom collide, and pay mostly for the cache lines that they share.
const LONGEST_PAUSE_NS: u64 = 2000;
const LONGEST_PAUSE_NS_PER_OP: u64 = 250;
/// A recorder's clock may stand still for some milliseconds while it is this busy.
const BUSY_OPS_PER_MS: u64 = 500;

#[derive(Clone, Copy)]
struct LaneOp {
    lane: u16,
    packed: PackedOp,
    planned: PlannedOp,
}

/// `window` must be one in which lanes take turns. Live bytes may stray from the recorded order by
/// `slack`.
pub(crate) fn concurrently(window: &Window, cores: usize, slack: u64) -> Window {
    let mut new =
        Window { shapes: window.shapes.clone(), header: window.header, ..Window::default() };
    let mut epoch = Epoch::new(Some(slack), cores);
    (0..=window.runs.iter().map(|run| run.lane).max().unwrap_or(0)).for_each(|_| epoch.add_lane());
    let mut pauses = FxHashMap::default();
    let is_ops = |run: &Run| matches!(run.work, Work::Ops { .. });
    for runs in window.runs.chunk_by(|a, b| is_ops(a) && is_ops(b)) {
        if is_ops(&runs[0]) {
            let entries = in_recorded_order(window, runs);
            find_pauses(&entries, &mut pauses);
            arrange(&entries, &mut epoch, &mut new);
        } else {
            new.push_control_op(runs[0].work);
        }
    }
    // An event's ops stay in a row, and the first of them gets its pause.
    new.pauses =
        Vec::from_iter(new.ops().map(|planned| pauses.remove(&planned.event).unwrap_or(0)));
    for step in new.runs.chunk_by_mut(|a, b| a.step_end == b.step_end) {
        match step {
            [alone] => new.pauses[alone.ops()].fill(0),
            _ => step.iter_mut().for_each(|run| run.is_probed = true),
        }
    }
    new
}

fn in_recorded_order(window: &Window, runs: &[Run]) -> Vec<LaneOp> {
    let mut entries = Vec::new();
    for run in runs {
        let entry = |&packed| LaneOp { lane: run.lane, packed, planned: window.unpack(packed) };
        entries.extend(window.packed[run.ops()].iter().map(entry));
    }
    entries.sort_by_key(|entry| entry.planned.event);
    entries
}

fn bursts(entries: &[LaneOp]) -> impl Iterator<Item = &[LaneOp]> {
    entries.chunk_by(|a, b| a.lane == b.lane)
}

fn is_long(burst: &[LaneOp]) -> bool {
    calls_in(burst) > LONGEST_CONCURRENT_BURST as u64
}

fn calls_in(entries: &[LaneOp]) -> u64 {
    entries.iter().filter(|entry| entry.planned.op.event_call().is_some()).count() as u64
}

/// In each recorded millisecond, a lane's time outside its calls is shared among those. Adds the
/// pauses by event.
fn find_pauses(entries: &[LaneOp], pauses: &mut FxHashMap<u64, u32>) {
    let tick = |entry: &LaneOp| Some(entry.planned.op).filter(|op| op.call == Some(Call::Tick));
    let moments = Vec::from_iter(entries.chunk_by(|_, next| tick(next).is_none()));
    let whole_ms = |pair: &[&[LaneOp]]| Some(tick(&pair[1][0])?.size - tick(&pair[0][0])?.size);
    let mut rates = moments.windows(2).map(|pair| Some(work_per_call(pair[0], whole_ms(pair)?)));
    // The edges cut a millisecond short, so they take their neighbours' rates.
    let mut rate = rates.clone().flatten().next().unwrap_or_default();
    for moment in &moments {
        rate.extend(rates.next().flatten().into_iter().flatten());
        for burst in bursts(moment).flat_map(|it| it.chunks(if is_long(it) { 2 } else { it.len() }))
        {
            let (calls, each_ns) =
                (calls_in(burst), rate.get(&burst[0].lane).copied().unwrap_or(0));
            let longest_ns = LONGEST_PAUSE_NS.max(calls * LONGEST_PAUSE_NS_PER_OP);
            pauses.insert(burst[0].planned.event, (calls * each_ns).min(longest_ns) as u32);
        }
    }
}

/// The game's own nanoseconds for each call, by lane, where the clock next moved after `ms`.
fn work_per_call(moment: &[LaneOp], ms: u64) -> FxHashMap<u16, u64> {
    let mut by_lane = FxHashMap::<u16, (u64, u64)>::default();
    for burst in bursts(moment) {
        let (calls, bursts) = by_lane.entry(burst[0].lane).or_default();
        (*calls, *bursts) = (*calls + calls_in(burst), *bursts + 1);
    }
    let ns = 1_000_000 * ms.min(moment.len() as u64 / BUSY_OPS_PER_MS).max(1);
    let work = |(calls, bursts): (u64, u64)| {
        ns.saturating_sub(calls * RECORDED_CALL_NS + bursts * RECORDED_BURST_NS) / calls.max(1)
    };
    by_lane.into_iter().map(|(lane, counts)| (lane, work(counts))).collect()
}

fn arrange(entries: &[LaneOp], epoch: &mut Epoch, window: &mut Window) {
    let (mut last_uses, mut since_catch_up) = (FxHashMap::<u32, Position>::default(), 0);
    for burst in bursts(entries) {
        let ran_alone = is_long(burst) && !window.header.concurrency.is_throughout;
        since_catch_up += burst.len();
        if since_catch_up >= SLICE {
            epoch.catch_up();
            since_catch_up = 0;
        }
        // An event's ops must stay in one run.
        for event in burst.chunk_by(|a, b| a.planned.event == b.planned.event) {
            let LaneOp { lane, planned: PlannedOp { op, .. }, .. } = event[event.len() - 1];
            let after = last_uses.get(&op.cell).copied().filter(|_| op.has_block());
            // The owner of a scope must not leave it until another thread is done with its block.
            let is_new = matches!(op.call, Some(Call::Alloc | Call::Calloc));
            let is_anothers = event.iter().any(|it| it.planned.op.lifetime == Op::SCOPE)
                && !is_new
                && after.is_none_or(|it| it.lane != lane);
            let alone = ran_alone || is_anothers || op.call == Some(Call::Frame);
            let growth = event.iter().map(|entry| growth(&entry.planned.op)).sum();
            let position = epoch.admit(lane, growth, after, alone, window);
            event.iter().for_each(|entry| epoch.push(lane, entry.packed));
            if op.has_block() {
                last_uses.insert(op.cell, position);
            }
        }
    }
    epoch.close(window);
}

fn growth(op: &Op) -> i64 {
    match op.call {
        Some(call) if call.writes() => op.size as i64,
        None | Some(Call::Free) => -(op.size as i64),
        Some(_) => 0,
    }
}
