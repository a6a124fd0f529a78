//! Will it last?

mod contestant;
mod looper;
mod reel;
mod trend;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use unheap_backends::Spec;
use unheap_replay::{Replayer, Settings};
use unheap_report::soak::Soak;

use crate::saved::{machine, nanoseconds};
use crate::{Error, FrameChoice, Progress, leaks};
use contestant::Contestant;
use reel::Reel;

/// How long one back end runs before the next has its turn.
const TURN: Duration = Duration::from_millis(100);
/// A result is given a hundred times in a soak, within these bounds on the time between.
const INTERVALS: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(30);

/// What to soak, and for how long.
#[derive(Clone, Debug)]
pub struct Options {
    /// Files or workloads, as typed.
    pub traces: Vec<String>,
    /// The back ends.
    pub backends: Vec<Spec>,
    /// The time for all of them together.
    pub time: Duration,
    /// The seed of the first lap of each workload that names none.
    pub seed: u64,
    /// The frames of each file to loop.
    pub frames: FrameChoice,
    /// Patterns for the sites whose growth is known to be bounded.
    pub accepted_leaks: Vec<String>,
    /// The footprint that fails, and the length of any fixed heap.
    pub budget_bytes: Option<u64>,
    /// After every so many laps, the back end is run out of memory.
    pub oom_every: Option<u64>,
    /// Which part of the work to do, from 1, and of how many.
    pub shard: Option<(usize, usize)>,
    /// Whether to judge a partial trace by what was recorded.
    pub allow_partial: bool,
    /// Whether back ends may have transparent huge pages.
    pub huge_pages: bool,
    /// How long a back end may make no progress.
    pub timeout: Duration,
}

/// Hears from a soak as it goes.
pub trait Keeper {
    /// Takes the result so far, at intervals.
    fn keep(&mut self, so_far: &Soak);

    /// Whether to end the soak now.
    fn is_impatient(&self) -> bool;
}

/// Loops the traces in one long-lived worker for each back end.
pub fn soak(
    options: &Options,
    progress: &Arc<dyn Progress>,
    keeper: &mut dyn Keeper,
) -> Result<Soak, Error> {
    let reels = options.traces.iter().map(|name| Reel::load(name, options, progress));
    let reels = reels.collect::<Result<Vec<_>, _>>()?;
    if matches!(options.frames, FrameChoice::Range { .. }) && reels.iter().all(Reel::is_generated) {
        let reason = "it is for recordings; give a workload frames=N".into();
        return Err(Error::Unsuitable { name: "--frames".into(), reason });
    }
    leaks::check_accepted(&options.accepted_leaks, reels.iter().map(|reel| &reel.leaks))?;
    let Options { huge_pages, timeout, .. } = *options;
    let replayer =
        Replayer::new(Settings { huge_pages, timeout, pace: false, memory_cap: None }, |_| {})?;
    let (backends, seed) = share_of_shard(options);
    let contestants =
        backends.into_iter().map(|spec| Contestant::new(&replayer, spec, &reels, seed, options));
    let mut contestants = contestants.collect::<Result<Vec<_>, _>>()?;

    let mut soak = Soak {
        traces: reels.iter().map(Reel::describe).collect(),
        time_ns: nanoseconds(options.time),
        shards: options
            .shard
            .iter()
            .map(|&(number, count)| [number as u64, count as u64])
            .collect(),
        machine: machine(),
        ..Soak::default()
    };
    reels.iter().for_each(|reel| soak.coverage.include(&reel.name, &reel.coverage));
    let interval = (options.time / 100).clamp(INTERVALS.start, INTERVALS.end);
    let (start, mut next_keep) = (Instant::now(), Duration::ZERO);
    progress.step("soaking", 0, 1);
    while !keeper.is_impatient() {
        let left = options.time.saturating_sub(start.elapsed());
        if take_turn(&mut contestants, left)?.is_break() {
            soak.is_complete = true;
            break;
        }
        progress.within_step(start.elapsed().div_duration_f64(options.time).min(1.0));
        if start.elapsed() >= next_keep {
            soak.results = contestants.iter().map(Contestant::result).collect();
            keeper.keep(&soak);
            next_keep = start.elapsed() + interval;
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
    let (number, count) = options.shard.unwrap_or((1, 1));
    let (index, backends) = (number - 1, options.backends.len());
    let share = options.backends.iter().skip(index % backends).step_by(count);
    (share.collect(), options.seed.wrapping_add((index / backends) as u64 * 1_000_000))
}
