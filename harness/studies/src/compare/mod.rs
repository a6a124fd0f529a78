//! Which allocator should the game ship?

mod chart_data;
mod labels;
mod measure;
mod options;
mod profile;
mod result;
mod stacks;
mod verdict;
mod view;

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::slice;

use anyhow::ensure;
pub(crate) use chart_data::HistogramBin;
pub(crate) use labels::short_names;
pub(crate) use measure::{Benchmark, Estimate};
use options::Options;
use profile::ProfileDraft;
pub(crate) use result::{
    Comparison, FrameTime, OomOutcome, Priority, Recommendation, Row, Settings, SlowCall,
    TraceResult,
};
use unheap_backends::Spec;
use unheap_replay::{Replayer, StoredTrace};
pub(crate) use verdict::{HITCH_NS, Verdict, felt_bytes, verdict};

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::filter::Filter;
use crate::shared::load::{Loaded, check_room, load};
use crate::shared::options::with_libraries;
use crate::shared::progress::Progress;
use crate::shared::report::Format;
use crate::shared::result::{Machine, Pass, Stat};
use crate::shared::text::nanoseconds;

const DEFAULT_OOM_CAP_BYTES: u64 = 256 << 20;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Comparison;

    const FORMATS: &[Format] = &[Format::Json, Format::Csv, Format::Markdown, Format::Html];
    const HAS_DETAILS: bool = true;

    fn inputs(&self) -> Vec<String> {
        with_libraries(&self.traces, &*self.backends)
    }

    /// Replays each trace against each back end.
    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Comparison> {
        ensure!(
            self.frame_budget.is_none() || self.passes.contains(&Pass::Latency),
            "--frame-budget: frames are timed in the latency pass; add that to --pass"
        );
        ensure!(
            self.budget_bytes.is_none() || self.judged.frames.range().is_none(),
            "--budget: a budget holds for the whole trace; leave out --frames"
        );
        let progress = &host.progress();
        let (replayer, settings) = (self.workers.replayer(self.pace, progress)?, settings(self));
        if self.passes.contains(&Pass::Oom) {
            check_room("--oom-cap", settings.oom_cap_bytes)?;
        }
        // Every trace is read, and every back end tried, before anything is measured at length.
        let traces = self.traces.iter().map(|it| {
            load(it, self.judged, &Filter::default(), self.pace, self.workers.api, progress)
        });
        let mut traces = traces.collect::<Result<Vec<_>, _>>()?;
        traces.iter_mut().for_each(|it| it.stored.finds_waste = it.has_sites);
        let benchmarks = traces.iter().map(|Loaded { stored, stat, .. }| {
            Benchmark::new(&replayer, stored, stat, &self.backends, &settings, &**progress)
        });
        let benchmarks = benchmarks.collect::<Result<Vec<_>, _>>()?;

        let mut comparison = Comparison {
            options: settings.clone(),
            machine: Machine::detect(),
            ..Comparison::default()
        };
        for (mut benchmark, loaded @ Loaded { stored, stat, .. }) in
            benchmarks.into_iter().zip(&traces)
        {
            let frames = self.judged.frames.range();
            let (planned, profiled) = std::thread::scope(|scope| {
                let profiling = scope.spawn(|| ProfileDraft::of(stored, frames));
                (benchmark.plan_ahead(), profiling.join())
            });
            let profile = planned.and(profiled.unwrap_or_else(|panic| resume_unwind(panic)))?;
            let mut rows = benchmark.measure()?;
            stored.drop_plans();
            let Verdict { recommendation, sentences } = verdict(stat, &rows, &settings);
            let worst_frames = stacks::worst_frames(stat, &rows, &settings);
            comparison.traces.push(TraceResult {
                stat: stat.clone(),
                verdict: sentences,
                recommendation: Some(recommendation),
                profile: Some(profile.with_slow_frames_of(&rows, &worst_frames)),
                call_trees: stacks::find(loaded, &mut rows, &worst_frames, &settings)?,
            });
            comparison.results.extend(rows);
        }
        Ok(comparison)
    }
}

/// The row that `compare` would give for one back end in one pass.
pub(crate) fn measure_one(
    replayer: &Replayer,
    stored: &StoredTrace,
    stat: &Stat,
    backend: &Spec,
    pass: Pass,
    progress: &dyn Progress,
) -> Result<Row, Error> {
    let settings = Settings { passes: vec![pass], ..Settings::default() };
    let benchmark =
        Benchmark::new(replayer, stored, stat, slice::from_ref(backend), &settings, progress)?;
    Ok(benchmark.measure()?.remove(0))
}

fn settings(options: &Options) -> Settings {
    let frames = options.judged.frames.range();
    Settings {
        passes: BTreeSet::from_iter(options.passes.iter().copied()).into_iter().collect(),
        priority: options.priority,
        runs: options.runs,
        pace: options.pace,
        first_frame: frames.as_ref().map(|frames| frames.start),
        end_frame: frames.map(|frames| frames.end).filter(|&end| end != u64::MAX),
        budget_bytes: options.budget_bytes,
        frame_budget_ns: options.frame_budget.map(nanoseconds),
        oom_cap_bytes: options.oom_cap_bytes.unwrap_or(DEFAULT_OOM_CAP_BYTES),
        may_lower_oom_cap: options.oom_cap_bytes.is_none(),
        keeps_heap_lengths: false,
        timeout_ns: nanoseconds(options.workers.timeout),
        huge_pages: options.workers.huge_pages,
    }
}
