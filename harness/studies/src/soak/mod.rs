//! Will it last?

mod backend_soak;
mod looped_trace;
mod looper;
mod options;
mod result;
mod trend;
mod view;

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use backend_soak::BackendSoak;
use looped_trace::LoopedTrace;
use options::Options;
use result::Shard;
pub(crate) use result::{Soak, SoakRow};
use unheap_backends::Spec;
use unheap_replay::{Replayer, Settings};

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::leaks;
use crate::shared::options::{Workers, with_libraries};
use crate::shared::phases::FrameChoice;
use crate::shared::report::Format;
use crate::shared::result::Machine;
use crate::shared::text::nanoseconds;

/// How long one back end runs before the next has its turn.
const TURN: Duration = Duration::from_millis(100);
/// A result is given a hundred times in a soak, within these bounds on the time between.
const INTERVALS: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(30);

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Soak;

    const FORMATS: &[Format] = &[Format::Json, Format::Junit, Format::Markdown, Format::Html];

    fn inputs(&self) -> Vec<String> {
        with_libraries(&self.traces, &*self.backends)
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Soak> {
        Ok(soak(self, host)?)
    }
}

/// Loops the traces in one long-lived worker for each back end.
fn soak(options: &Options, host: &mut dyn Host) -> Result<Soak, Error> {
    let progress = &host.progress();
    let looped_traces =
        options.traces.iter().map(|name| LoopedTrace::load(name, options, progress));
    let looped_traces = looped_traces.collect::<Result<Vec<_>, _>>()?;
    if matches!(options.judged.frames, FrameChoice::Range { .. })
        && looped_traces.iter().all(LoopedTrace::is_generated)
    {
        let reason = "it is for recordings; give a workload frames=N".into();
        return Err(Error::Unsuitable { name: "--frames".into(), reason });
    }
    leaks::check_accepted(
        &options.accepted_leaks.patterns,
        looped_traces.iter().map(|looped| &looped.leaks),
    )?;
    let Workers { huge_pages, timeout } = options.workers;
    let replayer =
        Replayer::new(Settings { huge_pages, timeout, pace: false, memory_cap: None }, |_| {})?;
    let (backends, seed) = share_of_shard(options);
    let backend_soaks = backends
        .into_iter()
        .map(|spec| BackendSoak::new(&replayer, spec, &looped_traces, seed, options));
    let mut backend_soaks = backend_soaks.collect::<Result<Vec<_>, _>>()?;

    let mut soak = Soak {
        traces: looped_traces.iter().map(LoopedTrace::describe).collect(),
        time_ns: nanoseconds(options.time),
        shards: Vec::from_iter(options.shard),
        machine: Machine::detect(),
        ..Soak::default()
    };
    looped_traces.iter().for_each(|looped| soak.coverage.include(&looped.name, &looped.coverage));
    let interval = (options.time / 100).clamp(INTERVALS.start, INTERVALS.end);
    let (start, mut next_checkpoint) = (Instant::now(), Duration::ZERO);
    progress.step("soaking", 0, 1);
    while !host.is_interrupted() {
        let left = options.time.saturating_sub(start.elapsed());
        if take_turn(&mut backend_soaks, left)?.is_break() {
            soak.is_complete = true;
            break;
        }
        progress.within_step(start.elapsed().div_duration_f64(options.time).min(1.0));
        if start.elapsed() >= next_checkpoint {
            soak.results = backend_soaks.iter().map(BackendSoak::result).collect();
            host.checkpoint(&soak);
            next_checkpoint = start.elapsed() + interval;
        }
    }
    soak.results = backend_soaks.iter().map(BackendSoak::result).collect();
    Ok(soak)
}

/// The turn goes to whichever has been charged the least time.
fn take_turn(
    backend_soaks: &mut [BackendSoak<'_>],
    left: Duration,
) -> Result<ControlFlow<()>, Error> {
    let running = backend_soaks.iter_mut().filter(|backend| backend.is_running());
    match running.min_by_key(|backend| backend.charged).filter(|_| !left.is_zero()) {
        Some(backend) => backend.run_for(TURN.min(left)).map(ControlFlow::Continue),
        None => Ok(ControlFlow::Break(())),
    }
}

/// Shards divide the back ends. Those beyond their count take them again, with other seeds.
fn share_of_shard(options: &Options) -> (Vec<&Spec>, u64) {
    let Shard { number, count } = options.shard.unwrap_or(Shard { number: 1, count: 1 });
    let (index, backends) = (number - 1, options.backends.len());
    let share = options.backends.iter().skip(index % backends).step_by(count);
    (share.collect(), options.seed.wrapping_add((index / backends) as u64 * 1_000_000))
}
