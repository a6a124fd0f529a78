//! Holds each frame to its limits on allocations, bytes and time in the allocator.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replay, Script};
use unheap_report::Unit;
use unheap_report::fit::{FrameLimit, WorstFrame};
use unheap_trace::{Action, Block, Event};

use super::budget_file::{BudgetFile, Limit, Size, Threads, Time};
use crate::Error;
use crate::holders::Holdings;
use crate::saved::nanoseconds;
use crate::sites::Owners;
use crate::walk::{made_by, walk};

const WORST_KEPT: usize = 5;
/// Noise seldom strikes the same frame three times.
const TIMED_RUNS: usize = 3;

/// A frame, and a thread unless they count together.
type Key = (u64, Option<u64>);

/// One figure of one limit.
struct Meter<'a> {
    limit: &'a Limit,
    unit: Unit,
    most: u64,
    sums: BTreeMap<Key, f64>,
}

impl<'a> Meter<'a> {
    fn new(limit: &'a Limit, unit: Unit, most: Option<u64>) -> Option<Self> {
        Some(Self { limit, unit, most: most?, sums: BTreeMap::new() })
    }

    fn key(&self, event: &Event, frame: u64) -> Option<Key> {
        let thread = event.thread.index() as u64;
        let thread = match self.limit.thread {
            Threads::Together => None,
            Threads::One(only) if only != thread => return None,
            _ => Some(thread),
        };
        self.limit.frames().contains(&frame).then_some((frame, thread))
    }

    fn add(&mut self, event: &Event, frame: u64, amount: f64) {
        if let Some(key) = self.key(event, frame) {
            *self.sums.entry(key).or_default() += amount;
        }
    }

    fn is_over(&self, key: &Key) -> bool {
        self.sums.get(key).is_some_and(|&sum| sum as u64 > self.most)
    }

    fn judge(&self, backend: Option<String>) -> FrameLimit {
        let mut over: Vec<_> = self.sums.keys().filter(|key| self.is_over(key)).collect();
        over.dedup_by_key(|(frame, _)| *frame);
        let entry = |(&(frame, thread), &sum): (&Key, &f64)| WorstFrame {
            frame,
            thread,
            value: sum as u64,
        };
        let mut worst: Vec<_> = self.sums.iter().map(entry).collect();
        worst.sort_by_key(|frame| Reverse(frame.value));
        worst.truncate(WORST_KEPT);
        FrameLimit {
            name: self.limit.name(),
            unit: self.unit,
            backend,
            limit: self.most,
            fits: over.is_empty(),
            frames_over: over.len() as u64,
            worst,
            holders: Vec::new(),
        }
    }
}

/// The limits on allocations and bytes, which no back end changes.
pub(super) fn of_the_trace(script: &Script, file: &BudgetFile) -> Result<Vec<FrameLimit>, Error> {
    let meters = file.limits.iter().flat_map(|limit| {
        let bytes = limit.bytes.map(|Size(bytes)| bytes);
        [Meter::new(limit, Unit::Count, limit.allocations), Meter::new(limit, Unit::Bytes, bytes)]
    });
    let mut meters: Vec<_> = meters.flatten().collect();
    if meters.is_empty() {
        return Ok(Vec::new());
    }
    each_allocation(script, |event, frame, block| {
        for meter in &mut meters {
            meter.add(
                event,
                frame,
                if meter.unit == Unit::Bytes { block.size as f64 } else { 1.0 },
            );
        }
    })?;
    let mut offenders: Vec<_> = meters.iter().map(|_| Holdings::default()).collect();
    each_allocation(script, |event, frame, block| {
        for (meter, offenders) in meters.iter().zip(&mut offenders) {
            if meter.key(event, frame).is_some_and(|key| meter.is_over(&key)) {
                offenders.add(block);
            }
        }
    })?;
    let owners = Owners::of_script(script)?;
    let judge = |(meter, offenders): (&Meter<'_>, Holdings)| {
        let mut holders = offenders.by_site(&owners);
        if meter.unit == Unit::Count {
            holders.sort_by_key(|holder| Reverse(holder.blocks));
        }
        holders.truncate(WORST_KEPT);
        FrameLimit { holders, ..meter.judge(None) }
    };
    Ok(meters.iter().zip(offenders).map(judge).collect())
}

fn each_allocation(
    script: &Script,
    mut visit: impl FnMut(&Event, u64, &Block),
) -> Result<(), Error> {
    walk(&mut script.open()?, |event, place, _| {
        made_by(event).inspect(|block| visit(event, place.frame, block));
        ControlFlow::Continue(())
    })?;
    Ok(())
}

/// The limits on time. A frame's is its least over several runs.
pub(super) fn of_a_backend(
    replay: &Replay<'_>,
    spec: &Spec,
    file: &BudgetFile,
) -> Result<Vec<FrameLimit>, Interrupted> {
    let new_meters = || -> Vec<_> {
        let most = |limit: &Limit| limit.time.map(|Time(time)| nanoseconds(time));
        file.limits.iter().filter_map(|l| Meter::new(l, Unit::Nanoseconds, most(l))).collect()
    };
    let mut least = new_meters();
    for _ in 0..if least.is_empty() { 0 } else { TIMED_RUNS } {
        let (mut meters, mut frame) = (new_meters(), 0);
        replay.time_each_call(&mut |event, ns| {
            meters.iter_mut().for_each(|meter| meter.add(event, frame, ns));
            frame += u64::from(event.action == Action::Frame);
        })?;
        for (least, run) in least.iter_mut().zip(meters) {
            for (key, ns) in run.sums {
                least.sums.entry(key).and_modify(|least| *least = least.min(ns)).or_insert(ns);
            }
        }
    }
    Ok(least.iter().map(|meter| meter.judge(Some(spec.to_string()))).collect())
}
