//! Which allocator should the game ship?

mod field;
mod figures;
mod peaks;
mod profile;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use unheap_backends::Spec;
use unheap_replay::{Replayer, Script, Settings, available_memory};
use unheap_report::compare::{self as saved, Comparison, TraceResult};
use unheap_report::{Stat, units};

use crate::{Error, Progress, open, stat};
pub(crate) use field::Field;
pub(crate) use figures::failure_of;

/// The beginnings of the variables that tune well-known allocators.
const TUNING_VARIABLES: [&str; 7] =
    ["GLIBC_TUNABLES", "MALLOC_", "MIMALLOC_", "_RJEM_", "TCMALLOC_", "TBB_MALLOC_", "SCUDO_"];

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
}

impl Pass {
    /// Every pass, in the order in which they run.
    pub const ALL: [Self; 4] = [Self::Time, Self::Latency, Self::Memory, Self::Oom];

    /// Its name on the command line and in results.
    pub fn name(self) -> &'static str {
        ["time", "latency", "memory", "oom"][self as usize]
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
    /// Runs of the time pass. By default, as many as a few seconds allow.
    pub runs: Option<usize>,
    /// Whether the latency and memory passes keep to the recorded speed.
    pub pace: bool,
    /// The frames to measure, if not all.
    pub frames: Option<Range<u64>>,
    /// The footprint, or the fixed heap, that a back end must fit in.
    pub budget_bytes: Option<u64>,
    /// The allocator time that a frame may take.
    pub frame_budget: Option<Duration>,
    /// The cap in the oom pass.
    pub oom_cap_bytes: u64,
    /// How long a back end may make no progress.
    pub timeout: Duration,
    /// Whether back ends may have transparent huge pages.
    pub huge_pages: bool,
}

/// Replays each trace against each back end.
pub fn compare(options: &Options, progress: &Arc<dyn Progress>) -> Result<Comparison, Error> {
    if options.frame_budget.is_some() && !options.passes.contains(&Pass::Latency) {
        let reason = "frames are timed in the latency pass; add that to --pass".into();
        return Err(Error::Unsuitable { name: "--frame-budget".into(), reason });
    }
    if options.budget_bytes.is_some() && options.frames.is_some() {
        let reason = "a budget holds for the whole trace; leave out --frames".into();
        return Err(Error::Unsuitable { name: "--budget".into(), reason });
    }
    let watcher = Arc::clone(progress);
    let Options { huge_pages, timeout, pace, .. } = *options;
    let settings = Settings { huge_pages, timeout, pace, memory_cap: None };
    let replayer = Replayer::new(settings, move |share| watcher.within_step(share))?;
    if options.passes.contains(&Pass::Oom) {
        check_room("--oom-cap", options.oom_cap_bytes)?;
    }
    // Every trace is read, and every back end tried, before anything is measured at length.
    let scripts = options
        .traces
        .iter()
        .map(|name| load(name, options.frames.clone(), options.pace, progress));
    let scripts = scripts.collect::<Result<Vec<_>, _>>()?;
    let fields = scripts
        .iter()
        .map(|(script, stat)| Field::new(&replayer, script, stat, options, &**progress));
    let fields = fields.collect::<Result<Vec<_>, _>>()?;

    let mut comparison =
        Comparison { options: saved_options(options), machine: machine(), ..Comparison::default() };
    for (field, (script, stat)) in fields.into_iter().zip(&scripts) {
        let rows = field.measure()?;
        script.drop_plans();
        let verdict = saved::verdict(stat, &rows);
        let profile = Some(profile::profile(script, options.frames.clone(), &rows)?);
        comparison.traces.push(TraceResult { stat: stat.clone(), verdict, profile });
        comparison.results.extend(rows);
    }
    Ok(comparison)
}

/// Reads a trace that is to be replayed.
pub(crate) fn load(
    name: &str,
    frames: Option<Range<u64>>,
    pace: bool,
    progress: &Arc<dyn Progress>,
) -> Result<(Script, Stat), Error> {
    let mut trace = open(name, progress)?;
    let script = Script::new(&mut trace, frames.clone())?;
    let stat = stat::sum_up(name, &trace, &**progress);
    let reason = match (&frames, stat.frames) {
        _ if stat.allocations == 0 => {
            Some("it has no allocations to replay; check that the recording ran".into())
        }
        _ if pace && stat.duration_ns.is_none() => {
            Some("it has no times to keep to; leave out --pace".into())
        }
        (Some(_), 0) => Some("it has no frame marks; leave out --frames".into()),
        (Some(_), last) if script.measured().calls == 0 => {
            Some(format!("it has no calls in those frames; choose others, from 0 to {last}"))
        }
        _ => None,
    };
    if let Some(reason) = reason {
        return Err(Error::Unsuitable { name: name.to_owned(), reason });
    }
    check_room(name, stat.peak_touched_bytes)?;
    Ok((script, stat))
}

fn check_room(name: &str, needed: u64) -> Result<(), Error> {
    let Some(available) = available_memory().filter(|&available| available < needed) else {
        return Ok(());
    };
    let [needed, available] = [needed, available].map(units::bytes);
    let reason =
        format!("it needs {needed} of memory, and {available} is free; use a larger machine");
    Err(Error::Unsuitable { name: name.to_owned(), reason })
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn saved_options(options: &Options) -> saved::Options {
    let passes = Pass::ALL.into_iter().filter(|pass| options.passes.contains(pass));
    saved::Options {
        passes: passes.map(|pass| pass.name().to_owned()).collect(),
        pace: options.pace,
        first_frame: options.frames.as_ref().map(|frames| frames.start),
        end_frame: options.frames.as_ref().map(|frames| frames.end).filter(|&end| end != u64::MAX),
        budget_bytes: options.budget_bytes,
        frame_budget_ns: options.frame_budget.map(nanoseconds),
        oom_cap_bytes: options.oom_cap_bytes,
        timeout_ns: nanoseconds(options.timeout),
        huge_pages: options.huge_pages,
    }
}

pub(crate) fn machine() -> saved::Machine {
    let machine = unheap_replay::Machine::detect();
    let environment = std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .filter(|(name, _)| TUNING_VARIABLES.iter().any(|start| name.starts_with(start)));
    saved::Machine {
        cpu: machine.cpu,
        cores: machine.cores as u64,
        memory_bytes: machine.memory_bytes,
        kernel: machine.kernel,
        page_bytes: machine.page_bytes,
        transparent_huge_pages: machine.huge_pages,
        environment: environment.collect(),
        debug_build: cfg!(debug_assertions),
    }
}
