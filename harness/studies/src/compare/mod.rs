//! Which allocator should the game ship?

mod field;
mod figures;
mod peaks;
mod profile;
mod timing;

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use unheap_backends::Spec;
use unheap_replay::{Replayer, Settings};
use unheap_report::compare::{self as saved, Comparison, Priority, TraceResult, Verdict};

use crate::load::{LoadOptions, Loaded, check_room, load};
use crate::saved::{machine, nanoseconds};
use crate::{Error, FrameChoice, Progress};
pub(crate) use field::Field;
use profile::Profiled;

const DEFAULT_OOM_CAP_BYTES: u64 = 256 << 20;

/// One way of measuring. Each has its own runs, since one's probes would spoil another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Time per call.
    Time,
    /// The time of each call and frame.
    Latency,
    /// Footprint and fragmentation.
    Memory,
    /// Behaviour under a hard cap.
    Oom,
    /// The oracle's cheap rules. It always runs.
    Check,
}

impl Pass {
    /// The passes that a user chooses from, in the order in which they run.
    pub const ALL: [Self; 4] = [Self::Time, Self::Latency, Self::Memory, Self::Oom];

    /// Its name on the command line and in results.
    pub fn name(self) -> &'static str {
        ["time", "latency", "memory", "oom", "check"][self as usize]
    }
}

/// What to compare, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// Files or workloads, as typed.
    pub traces: Vec<String>,
    /// The back ends.
    pub backends: Vec<Spec>,
    /// The passes to run.
    pub passes: Vec<Pass>,
    /// What matters most, if the user said.
    pub priority: Option<Priority>,
    /// Runs of the time pass. By default, as many as a few seconds allow.
    pub runs: Option<usize>,
    /// Whether the latency and memory passes keep to the recorded speed.
    pub pace: bool,
    /// The frames to time. A range also bounds the memory pass.
    pub frames: FrameChoice,
    /// The footprint, or the fixed heap, that a back end must fit in.
    pub budget_bytes: Option<u64>,
    /// The allocator time that a frame may take.
    pub frame_budget: Option<Duration>,
    /// The cap in the oom pass, if the user gave one.
    pub oom_cap_bytes: Option<u64>,
    /// How long a back end may make no progress.
    pub timeout: Duration,
    /// Whether to judge a partial trace by what was recorded.
    pub allow_partial: bool,
    /// Whether back ends may have transparent huge pages.
    pub huge_pages: bool,
}

impl Options {
    fn most_oom_cap_bytes(&self) -> u64 {
        self.oom_cap_bytes.unwrap_or(DEFAULT_OOM_CAP_BYTES)
    }

    /// The frames that the user gave by number.
    fn range(&self) -> Option<Range<u64>> {
        let FrameChoice::Range { first, end } = self.frames else { return None };
        Some(first..end.unwrap_or(u64::MAX))
    }
}

/// Replays each trace against each back end.
pub fn compare(options: &Options, progress: &Arc<dyn Progress>) -> Result<Comparison, Error> {
    if options.frame_budget.is_some() && !options.passes.contains(&Pass::Latency) {
        let reason = "frames are timed in the latency pass; add that to --pass".into();
        return Err(Error::Unsuitable { name: "--frame-budget".into(), reason });
    }
    if options.budget_bytes.is_some() && options.range().is_some() {
        let reason = "a budget holds for the whole trace; leave out --frames".into();
        return Err(Error::Unsuitable { name: "--budget".into(), reason });
    }
    let watcher = Arc::clone(progress);
    let Options { huge_pages, timeout, pace, allow_partial, .. } = *options;
    let settings = Settings { huge_pages, timeout, pace, memory_cap: None };
    let replayer = Replayer::new(settings, move |share| watcher.within_step(share))?;
    if options.passes.contains(&Pass::Oom) {
        check_room("--oom-cap", options.most_oom_cap_bytes())?;
    }
    // Every trace is read, and every back end tried, before anything is measured at length.
    let loading = || LoadOptions { frames: options.frames, pace, allow_partial };
    let scripts = options.traces.iter().map(|name| load(name, loading(), progress));
    let scripts = scripts.collect::<Result<Vec<_>, _>>()?;
    let fields = scripts.iter().map(|Loaded { script, stat, .. }| {
        Field::new(&replayer, script, stat, options, &**progress)
    });
    let fields = fields.collect::<Result<Vec<_>, _>>()?;

    let mut comparison =
        Comparison { options: saved_options(options), machine: machine(), ..Comparison::default() };
    for (mut field, Loaded { script, stat, .. }) in fields.into_iter().zip(&scripts) {
        let (planned, profiled) = std::thread::scope(|scope| {
            let profiling = scope.spawn(|| Profiled::of(script, options.range()));
            (field.plan_ahead(), profiling.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let profiled = planned.and(profiled)?;
        let rows = field.measure()?;
        script.drop_plans();
        let Verdict { recommendation, sentences } =
            saved::verdict(stat, &rows, &comparison.options);
        let profile = Some(profiled.with_slow_frames_of(&rows));
        comparison.traces.push(TraceResult {
            stat: stat.clone(),
            verdict: sentences,
            recommendation: Some(recommendation),
            profile,
        });
        comparison.results.extend(rows);
    }
    Ok(comparison)
}

fn saved_options(options: &Options) -> saved::Options {
    let passes = Pass::ALL.into_iter().filter(|pass| options.passes.contains(pass));
    saved::Options {
        passes: passes.map(|pass| pass.name().to_owned()).collect(),
        priority: options.priority,
        runs: options.runs.map(|runs| runs as u64),
        pace: options.pace,
        first_frame: options.range().map(|frames| frames.start),
        end_frame: options.range().map(|frames| frames.end).filter(|&end| end != u64::MAX),
        budget_bytes: options.budget_bytes,
        frame_budget_ns: options.frame_budget.map(nanoseconds),
        oom_cap_bytes: options.most_oom_cap_bytes(),
        timeout_ns: nanoseconds(options.timeout),
        huge_pages: options.huge_pages,
    }
}
