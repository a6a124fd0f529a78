//! Turns a back end's runs into its row.

use std::cmp::Reverse;

use unheap_backends::{Spec, Traits};
use unheap_replay::{
    self as replay, Census, Exhaustion, FailureKind, Latency, Measured, MemoryRun,
};
use unheap_report::Stat;
use unheap_report::compare::{
    FrameTime, Moment, Oom, Outcome, PageMap, Percentiles, Row, SlowCall, SlowFrame, Split,
};

use super::Options;
use super::peaks::Peaks;
use crate::saved::nanoseconds;
use crate::statistics::{median_with_spread, quantile};

const WORST_FRAMES_KEPT: usize = 10;

pub(super) fn facts(stat: &Stat, measured: Measured, spec: &Spec, traits: Option<&Traits>) -> Row {
    Row {
        trace: stat.trace.clone(),
        backend: spec.to_string(),
        version: traits.map(|traits| traits.version.clone()),
        is_floor: traits.is_some_and(|traits| !traits.has_memory),
        thread_safe: traits.map(|traits| traits.thread_safe),
        fixed_heap_bytes: traits.and_then(|traits| traits.fixed_heap).map(|bytes| bytes as u64),
        calls: measured.calls,
        peak_live_bytes: measured.peak_live_bytes,
        peak_touched_bytes: measured.peak_touched_bytes,
        ..Row::default()
    }
}

pub(super) fn add_time(row: &mut Row, [bare, touched]: &[Vec<f64>; 2]) {
    (row.ns_per_op, row.ns_per_op_spread) = median_with_spread(bare).unzip();
    (row.ns_per_op_touched, row.ns_per_op_touched_spread) = median_with_spread(touched).unzip();
}

/// The run with the median peak. All memory figures are that run's, so that they agree.
pub(super) fn middle_run(runs: &[MemoryRun]) -> Option<&MemoryRun> {
    let mut by_peak: Vec<_> = runs.iter().collect();
    by_peak.sort_by_key(|run| run.peak_bytes);
    by_peak.get(runs.len() / 2).copied()
}

pub(super) fn add_memory(row: &mut Row, runs: &[MemoryRun], census: Option<Census>) {
    let Some(run) = middle_run(runs) else { return };
    row.peak_footprint_bytes = Some(run.peak_bytes);
    row.peak_footprint_runs_bytes = Some(runs.iter().map(|run| run.peak_bytes).collect());
    row.end_footprint_bytes = Some(run.end_bytes);
    row.purged_footprint_bytes = run.purged_bytes;
    row.peak_committed_bytes = Some(run.peak_committed_bytes);
    row.uncounted_shared_bytes = Some(run.shared_bytes);
    row.page_faults = Some(run.page_faults);
    let moment = |&replay::Moment { event, touched_bytes, footprint_bytes }| Moment {
        event,
        touched_bytes,
        footprint_bytes,
    };
    row.timeline = Some(run.timeline.iter().map(moment).collect());
    if let Some(census) = census.filter(|_| row.peak_touched_bytes > 0) {
        let Census { touched_bytes, rounding_bytes, hole_bytes, cell_bytes, cells, .. } = census;
        let in_live_pages = touched_bytes + rounding_bytes.unwrap_or(0) + hole_bytes;
        let (event, rest_bytes) = (run.peak_event, run.peak_bytes.saturating_sub(in_live_pages));
        row.fragmentation = Some(run.peak_bytes as f64 / row.peak_touched_bytes as f64 - 1.0);
        row.fragmentation_split =
            Some(Split { event, touched_bytes, rounding_bytes, hole_bytes, rest_bytes });
        let bytes = census.page_bytes;
        row.page_map = Some(PageMap { bytes, cell_bytes, touched_bytes: cells });
    }
}

pub(super) fn add_latency(row: &mut Row, latency: Latency, options: &Options) {
    let budget_ns = options.frame_budget.map(nanoseconds);
    let slow_call = |slow: &replay::SlowCall| SlowCall {
        ns: slow.ns,
        touch_ns: slow.touch_ns,
        call: slow.call.name().to_owned(),
        size: slow.size,
        event: slow.event,
        frame: (!latency.frames.is_empty()).then_some(slow.frame),
    };
    let by_call =
        latency.by_call.iter().map(|&(call, times)| (call.name().into(), percentiles(times)));
    row.latency_ns = Some(percentiles(latency.calls));
    row.latency_touched_ns = Some(percentiles(latency.calls_touched));
    row.latency_by_call_ns = Some(by_call.collect());
    row.latency_runs_ns = Some(latency.raw.iter().copied().map(percentiles).collect());
    row.empty_call_max_runs_ns = Some(latency.empty_call_max_ns.clone());
    row.timer_ns = Some(latency.timer_ns);
    row.slowest_calls = Some(latency.slowest.iter().map(slow_call).collect());
    let frames = || latency.frames.iter();
    row.frame_time = frame_time(frames().map(|it| (it.calls_ns, it.frame)), budget_ns);
    row.frame_time_touched = frame_time(frames().map(|it| (it.touched_ns, it.frame)), budget_ns);
}

fn frame_time(
    times: impl Iterator<Item = (u64, u64)>,
    budget_ns: Option<u64>,
) -> Option<FrameTime> {
    let mut frames: Vec<_> = times.map(|(ns, frame)| SlowFrame { frame, ns }).collect();
    let mut peaks = Peaks::starting_at(frames.first()?.frame);
    frames.iter().for_each(|frame| peaks.push(frame.ns));
    frames.sort_by_key(|frame| (frame.ns, Reverse(frame.frame)));
    Some(FrameTime {
        p50_ns: quantile(&frames, 0.5).ns,
        p99_ns: quantile(&frames, 0.99).ns,
        over_budget: budget_ns.map(|ns| frames.iter().filter(|frame| frame.ns > ns).count() as u64),
        worst: frames.iter().rev().take(WORST_FRAMES_KEPT).copied().collect(),
        series_ns: Some(peaks.finish()),
    })
}

fn percentiles(measured: replay::Percentiles) -> Percentiles {
    let replay::Percentiles { p50, p99, p999, p9999, max } = measured;
    Percentiles { p50, p99, p999, p9999, max }
}

pub(super) fn oom(exhaustion: Exhaustion) -> Oom {
    let Exhaustion { cap_bytes, failure, delivered_bytes, recovered_bytes } = exhaustion;
    let share = |bytes: u64| (bytes as f64 / cap_bytes as f64).min(1.0);
    Oom {
        outcome: match failure.as_ref().map(|failure| failure.kind) {
            None => Outcome::Refused,
            Some(FailureKind::Hung) => Outcome::Hung,
            Some(_) => Outcome::Crashed,
        },
        delivered: share(delivered_bytes),
        recovered: recovered_bytes.map(share),
        cap_bytes,
        detail: failure.map(|failure| failure.detail),
    }
}
