//! Will it last?

mod options;
mod backend_soak;
mod looped_trace;
mod looper;
mod result;
mod trend;
mod view;

use crate::shared::options::Workers;
use crate::shared::report::Format;
use result::Shard;
use options::Options;
use crate::shared::command::{Command, Host, Study};
use crate::shared::options::with_libraries;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};
use std::sync::{Arc};

use unheap_replay::{Replayer, Settings};
use unheap_backends::{Spec};

use crate::shared::error::{Error};
use crate::shared::result::{machine};
use crate::shared::progress::{Progress};
use looped_trace::{Reel};
use crate::shared::{leaks};
use backend_soak::{Contestant};
use crate::shared::text::{nanoseconds};
use crate::shared::phases::{FrameChoice};
pub(crate) use result::{Soak, Soaked};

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
    let reels = options.traces.iter().map(|name| Reel::load(name, options, progress));
    let reels = reels.collect::<Result<Vec<_>, _>>()?;
    if matches!(options.judged.frames, FrameChoice::Range { .. }) && reels.iter().all(Reel::is_generated) {
        let reason = "it is for recordings; give a workload frames=N".into();
        return Err(Error::Unsuitable { name: "--frames".into(), reason });
    }
    leaks::check_accepted(&options.accepted_leaks.patterns, reels.iter().map(|reel| &reel.leaks))?;
    let Workers { huge_pages, timeout } = options.workers;
    let replayer =
        Replayer::new(Settings { huge_pages, timeout, pace: false, memory_cap: None }, |_| {})?;
    let (backends, seed) = share_of_shard(options);
    let contestants =
        backends.into_iter().map(|spec| Contestant::new(&replayer, spec, &reels, seed, options));
    let mut contestants = contestants.collect::<Result<Vec<_>, _>>()?;

    let mut soak = Soak {
        traces: reels.iter().map(Reel::describe).collect(),
        time_ns: nanoseconds(options.time),
shards: Vec::from_iter(options.shard),
        machine: machine(),
        ..Soak::default()
    };
    reels.iter().for_each(|reel| soak.coverage.include(&reel.name, &reel.coverage));
    let interval = (options.time / 100).clamp(INTERVALS.start, INTERVALS.end);
    let (start, mut next_checkpoint) = (Instant::now(), Duration::ZERO);
    progress.step("soaking", 0, 1);
    while !host.is_interrupted() {
        let left = options.time.saturating_sub(start.elapsed());
        if take_turn(&mut contestants, left)?.is_break() {
            soak.is_complete = true;
            break;
        }
        progress.within_step(start.elapsed().div_duration_f64(options.time).min(1.0));
        if start.elapsed() >= next_checkpoint {
            soak.results = contestants.iter().map(Contestant::result).collect();
            host.checkpoint(&soak);
            next_checkpoint = start.elapsed() + interval;
        }
    }
    soak.results = contestants.iter().map(Contestant::result).collect();
    Ok(soak)
}

/// The turn goes to whichever has been charged the least time.
fn take_turn(contestants: &mut [Contestant<'_>], left: Duration) -> Result<ControlFlow<()>, Error> {
    let running = contestants.iter_mut().filter(|contestant| contestant.is_running());
    match running.min_by_key(|contestant| contestant.charged).filter(|_| !left.is_zero()) {
        Some(contestant) => contestant.run_for(TURN.min(left)).map(ControlFlow::Continue),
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
