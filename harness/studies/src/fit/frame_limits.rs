//! Holds each frame to its limits on allocations, bytes and time in the allocator.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replay, StoredTrace};
use unheap_report::Unit;
use unheap_trace::{Action, Event};

use super::budget_file::Size;
use super::result::{FrameLimit, WorstFrame};
use super::scope::LimitScope;
use super::threads::ThreadSelection;
use crate::shared::error::Error;
use crate::shared::holders::BlocksByClass;
use crate::shared::sites::Owners;
use crate::shared::statistics::least_of_runs;
use crate::shared::text::{TomlDuration, nanoseconds};
use crate::shared::walk::{made_by, walk};

const WORST_KEPT: usize = 5;

/// What one sum is of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct FrameKey {
    frame: u64,
    /// Unless several count together.
    thread: Option<u64>,
}

/// One figure of one limit.
struct FrameSums<'a> {
    scope: &'a LimitScope<'a>,
    unit: Unit,
    most: u64,
    sums: BTreeMap<FrameKey, f64>,
}

impl<'a> FrameSums<'a> {
    fn new(scope: &'a LimitScope<'a>, unit: Unit, most: Option<u64>) -> Option<Self> {
        Some(Self { scope, unit, most: most?, sums: BTreeMap::new() })
    }

    fn key(&self, event: &Event, frame: u64) -> Option<FrameKey> {
        let thread = event.thread.index() as u64;
        let thread = match &self.scope.threads {
            ThreadSelection::Together => None,
            ThreadSelection::Each => Some(thread),
            ThreadSelection::Only(only) if only.binary_search(&thread).is_err() => return None,
            ThreadSelection::Only(only) => (only.len() == 1).then_some(thread),
        };
        self.scope.has_frame(frame).then_some(FrameKey { frame, thread })
    }

    fn is_over(&self, key: &FrameKey) -> bool {
        self.sums.get(key).is_some_and(|&sum| sum as u64 > self.most)
    }

    fn judge(&self, backend: Option<String>) -> FrameLimit {
        let mut over: Vec<_> = self.sums.keys().filter(|key| self.is_over(key)).collect();
        over.dedup_by_key(|key| key.frame);
        let mut sums = Vec::from_iter(&self.sums);
        sums.sort_by_key(|&(_, &sum)| Reverse(sum as u64));
        let entry = |(&FrameKey { frame, thread }, &sum): (&FrameKey, &f64)| {
            let thread_name = thread.and_then(|it| self.scope.thread_names.get(it)).map(Into::into);
            WorstFrame { frame, thread, thread_name, value: sum as u64 }
        };
        FrameLimit {
            name: self.scope.name.clone(),
            frames: self.scope.frames.iter().map(|range| [range.start, range.end]).collect(),
            has_own_frames: self.scope.limit.frames().is_some(),
            unit: self.unit,
            backend,
            limit: self.most,
            fits: over.is_empty(),
            frames_over: over.len() as u64,
            worst: sums.into_iter().take(WORST_KEPT).map(entry).collect(),
            holders: Vec::new(),
        }
    }
}

/// The limits on allocations and bytes, which no back end changes.
pub(super) fn of_the_trace(
    stored: &StoredTrace,
    owners: &Owners,
    scopes: &[LimitScope<'_>],
) -> Result<Vec<FrameLimit>, Error> {
    let meters = scopes.iter().flat_map(|scope| {
        let (count, bytes) = (scope.limit.allocations, scope.limit.bytes.map(|Size(bytes)| bytes));
        [FrameSums::new(scope, Unit::Count, count), FrameSums::new(scope, Unit::Bytes, bytes)]
    });
    let mut meters: Vec<_> = meters.flatten().collect();
    if meters.is_empty() {
        return Ok(Vec::new());
    }
    walk(&mut stored.open()?, |event, state, _| {
        let Some(block) = made_by(event) else { return };
        for meter in &mut meters {
            if let Some(key) = meter.key(event, state.frame) {
                let amount = if meter.unit == Unit::Bytes { block.size as f64 } else { 1.0 };
                *meter.sums.entry(key).or_default() += amount;
            }
        }
    })?;
    let mut offenders: Vec<_> = meters.iter().map(|_| BlocksByClass::default()).collect();
    walk(&mut stored.open()?, |event, state, _| {
        let Some(block) = made_by(event) else { return };
        for (meter, offenders) in meters.iter().zip(&mut offenders) {
            if meter.key(event, state.frame).is_some_and(|key| meter.is_over(&key)) {
                offenders.add(&block);
            }
        }
    })?;
    let judge = |(meter, offenders): (&FrameSums<'_>, BlocksByClass)| {
        let mut holders = offenders.by_line(owners);
        if meter.unit == Unit::Count {
            holders.sort_by_key(|holder| Reverse(holder.blocks));
        }
        holders.truncate(WORST_KEPT);
        FrameLimit { holders, ..meter.judge(None) }
    };
    Ok(meters.iter().zip(offenders).map(judge).collect())
}

/// The limits on time, in calls and in the first touches of new blocks. A frame's time is its least
/// over several runs.
pub(super) fn of_a_backend(
    replay: &Replay<'_>,
    spec: &Spec,
    scopes: &[LimitScope<'_>],
) -> Result<Vec<FrameLimit>, Interrupted> {
    let most =
        |scope: &LimitScope<'_>| scope.limit.time.map(|TomlDuration(time)| nanoseconds(time));
    let mut meters = Vec::from_iter(
        scopes.iter().filter_map(|it| FrameSums::new(it, Unit::Nanoseconds, most(it))),
    );
    if meters.is_empty() {
        return Ok(Vec::new());
    }
    let least = least_of_runs(|_| {
        let (mut sums, mut frame) = (FxHashMap::default(), 0);
        replay.time_each_call(true, &mut |event, ns| {
            for (index, meter) in meters.iter().enumerate() {
                if let Some(key) = meter.key(event, frame) {
                    *sums.entry((index, key)).or_default() += ns;
                }
            }
            frame += u64::from(event.action == Action::Frame);
        })?;
        Ok::<_, Interrupted>(sums)
    })?;
    for ((index, key), ns) in least {
        meters[index].sums.insert(key, ns);
    }
    Ok(meters.iter().map(|meter| meter.judge(Some(spec.to_string()))).collect())
}
