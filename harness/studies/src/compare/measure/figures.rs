//! Turns a back end's runs into its row.

use crate::shared::statistics::Spread;
use std::cmp::Reverse;
use unheap_replay::{LatencyRuns, TotalTimes};

use unheap_backends::{Spec, Traits};
use unheap_replay::{
    FailureKind, FrameCost, Latency, MeasuredTotals, MemoryRun, OomResult, PageUsage, TimeRun,
};

use crate::compare::chart_data::PageMap;
use crate::compare::result::{
    FragmentationSplit, FrameTime, Oom, OomOutcome, Row, Settings, SlowFrame,
};
use crate::compare::verdict::{GameTime, HITCH_NS};
use crate::shared::result::Stat;
use crate::shared::series::Series;
use crate::shared::statistics::{median_with_spread, quantile};

const WORST_FRAMES_KEPT: usize = 10;

pub(super) fn base_row(
    stat: &Stat,
    measured: MeasuredTotals,
    spec: &Spec,
    traits: Option<&Traits>,
) -> Row {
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

/// One back end's runs of the time pass.
#[derive(Default)]
pub(super) struct Times {
    pub(super) bare: Vec<TimeRun>,
    pub(super) touched: Vec<TimeRun>,
    /// Lost in all of play, by each run that measured it.
    pub(super) contention_ns: Vec<u64>,
}

impl Times {
    fn median_contention_ns(&self) -> Option<f64> {
        Some(median_with_spread(&Vec::from_iter(self.contention_ns.iter().map(|&ns| ns as f64)))?.0)
    }
}

pub(super) fn add_time(
    row: &mut Row,
    times: &Times,
    latency: &LatencyRuns,
    game_time: GameTime,
    settings: &Settings,
) {
    // The latency pass of a long trace makes more such runs, which count unless --runs gave their number.
    let most_runs = settings.runs.map_or(usize::MAX, |runs| runs as usize);
    let per_call = |runs: &[TimeRun], totals: &TotalTimes| {
        let of_a_call = |ns: u64, lost_ns: f64| (ns as f64 + lost_ns) / row.calls as f64;
        // A run that has no contention of its own gets the median.
        let usual_ns = times.median_contention_ns().unwrap_or(0.0);
        let each_ns = &totals.each_ns[..most_runs.min(totals.each_ns.len())];
        let (own_ns, spare_ns) = match &times.contention_ns[..] {
            all if all.len() > each_ns.len() => (&[][..], all),
            all => (all, &[][..]),
        };
        let lost_ns = |run: usize| own_ns.get(run).map_or(usual_ns, |&ns| ns as f64);
        let each = each_ns.iter().enumerate().map(|(run, &ns)| of_a_call(ns, lost_ns(run)));
        let each = Vec::from_iter(each);
        let quiet = Some(of_a_call(totals.quiet_ns, usual_ns));
        let median = median_with_spread(&each).filter(|_| row.calls > 0 && !runs.is_empty());
        // Contention that is in no run still widens the interval.
        let margin = |ns: Option<&u64>| ns.map_or(0.0, |&ns| of_a_call(ns, -usual_ns));
        let widened = |it: Spread| {
            let (low, high) =
                (it.low + margin(spare_ns.iter().min()), it.high + margin(spare_ns.iter().max()));
            Spread { low, high, quiet, ..it }
        };
        median.map(|(ns, spread)| (ns, widened(spread))).unzip()
    };
    let (bare, touched) = (
        per_call(&times.bare, latency.totals(false)),
        per_call(&times.touched, latency.totals(true)),
    );
    (row.ns_per_op, row.ns_per_op_spread) = bare;
    (row.ns_per_op_touched, row.ns_per_op_touched_spread) = touched;
    row.contention_ns_per_op = times.median_contention_ns().map(|ns| ns / row.calls as f64);
    row.busy_threads = times.bare.first().map(TimeRun::busy_threads);
    let play_ns = row.ns_per_op_touched.map(|ns| ns * row.calls as f64);
    row.ns_per_frame = play_ns.and_then(|ns| game_time.per_frame(ns));
    row.share_of_game_time = play_ns.and_then(|ns| game_time.share(ns));
    let loading = Vec::from_iter(times.touched.iter().map(|run| run.loading_ns as f64));
    row.loading_ns = median_with_spread(&loading).map(|(ns, _)| ns as u64);
}

/// The run with the median peak. All memory figures are that run's, so that they agree.
fn middle_run(runs: &[MemoryRun]) -> Option<&MemoryRun> {
    let mut by_peak: Vec<_> = runs.iter().collect();
    by_peak.sort_by_key(|run| run.peak_bytes);
    by_peak.get(runs.len() / 2).copied()
}

pub(super) fn add_memory(row: &mut Row, runs: &[MemoryRun]) {
    let Some(run) = middle_run(runs) else { return };
    row.peak_footprint_bytes = Some(run.peak_bytes);
    row.peak_footprint_runs_bytes = Some(runs.iter().map(|run| run.peak_bytes).collect());
    row.end_footprint_bytes = Some(run.end_bytes);
    row.purged_footprint_bytes = run.purged_bytes;
    row.peak_committed_bytes = Some(run.peak_committed_bytes);
    row.uncounted_shared_bytes = Some(run.shared_bytes);
    row.has_background_thread = run.has_background_thread;
    row.page_faults = Some(run.page_faults);
    row.timeline = Some(run.timeline.clone());
    if let Some(page_usage) = run.page_usage.clone().filter(|_| row.peak_touched_bytes > 0) {
        let PageUsage {
            event,
            touched_bytes,
            rounding_bytes,
            hole_bytes,
            cell_bytes,
            cells,
            waste,
            ..
        } = page_usage;
        let in_live_pages = touched_bytes + rounding_bytes.unwrap_or(0) + hole_bytes;
        let rest_bytes = run.peak_bytes.saturating_sub(in_live_pages);
        row.fragmentation = Some(run.peak_bytes as f64 / row.peak_touched_bytes as f64 - 1.0);
        row.fragmentation_split = Some(FragmentationSplit {
            event,
            touched_bytes,
            rounding_bytes,
            hole_bytes,
            rest_bytes,
        });
        row.waste = waste;
        let bytes = page_usage.page_bytes;
        row.page_map = Some(PageMap { bytes, cell_bytes, touched_bytes: cells });
    }
}

pub(super) fn add_latency(row: &mut Row, latency: &Latency, times: &Times, settings: &Settings) {
    let budget_ns = settings.frame_budget_ns;
    let by_call = latency.by_call.iter().map(|&(call, times)| (call.name().into(), times));
    row.latency_ns = Some(latency.calls);
    row.latency_touched_ns = Some(latency.calls_touched);
    row.latency_by_call_ns = Some(by_call.collect());
    row.latency_runs_ns = Some(latency.raw.clone());
    row.empty_call_max_runs_ns = Some(latency.empty_call_max_ns.clone());
    row.timer_ns = Some(latency.timer_ns);
    row.slowest_calls = Some(latency.slowest.clone());
    let mixed_calls = times.bare.first().map_or(0, TimeRun::mixed_calls).max(1) as f64;
    let lost_per_call = times.median_contention_ns().unwrap_or(0.0) / mixed_calls;
    let frames = |ns: fn(&FrameCost) -> u64| {
        let ns =
            |it: &FrameCost| ns(it).saturating_add((it.uncontended_calls * lost_per_call) as u64);
        Vec::from_iter(latency.frames.iter().map(|it| SlowFrame { frame: it.frame, ns: ns(it) }))
    };
    // A frame pays for its page faults, so they count against the budget under either key.
    let touched = frames(|it| it.touched_ns);
    let over_budget = budget_ns.map(|ns| touched.iter().filter(|it| it.ns > ns).count() as u64);
    row.frame_time = frame_time(frames(|it| it.calls_ns), over_budget);
    row.frame_time_touched = frame_time(touched, over_budget);
}

fn frame_time(mut frames: Vec<SlowFrame>, over_budget: Option<u64>) -> Option<FrameTime> {
    let (first, last) = (frames.first()?.frame, frames.last()?.frame);
    // Loading between two stretches of play is not timed.
    let mut each_ns = vec![0; (last - first) as usize + 1];
    frames.iter().for_each(|it| each_ns[(it.frame - first) as usize] = it.ns);
    frames.sort_by_key(|frame| (frame.ns, Reverse(frame.frame)));
    let p50_ns = quantile(&frames, 0.5).ns;
    let hitch_ns = p50_ns.saturating_add(HITCH_NS);
    Some(FrameTime {
        p50_ns,
        p99_ns: quantile(&frames, 0.99).ns,
        over_budget,
        hitches: Some(frames.iter().filter(|frame| frame.ns > hitch_ns).count() as u64),
        worst: frames.iter().rev().take(WORST_FRAMES_KEPT).copied().collect(),
        series_ns: Some(Series::of_frames(first, &each_ns, [])),
    })
}

pub(super) fn oom(result: OomResult) -> Oom {
    let OomResult { cap_bytes, failure, delivered_bytes, can_play_on, recovered_bytes } = result;
    let share = |bytes: u64| (bytes as f64 / cap_bytes as f64).min(1.0);
    Oom {
        outcome: match failure.as_ref().map(|failure| failure.kind) {
            None => OomOutcome::Refused,
            Some(FailureKind::Hung) => OomOutcome::Hung,
            Some(_) => OomOutcome::Crashed,
        },
        delivered: share(delivered_bytes),
        can_play_on,
        recovered: recovered_bytes.map(share),
        cap_bytes,
        detail: failure.map(|failure| failure.detail),
    }
}
