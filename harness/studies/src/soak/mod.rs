//! Will it last?

mod backend_soak;
mod looped_trace;
mod looper;
mod options;
mod result;
mod trend;
mod view;

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::ensure;
use backend_soak::BackendSoak;
use looped_trace::LoopedTrace;
use options::Options;
pub(crate) use result::{Soak, SoakRow, SoakVerdict};
use unheap_backends::{Api, Spec};
use unheap_replay::{Replayer, Settings};

use crate::shared::command::{Command, Host, Study};
use crate::shared::leaks;
use crate::shared::options::{Workers, with_libraries};
use crate::shared::report::Format;
use crate::shared::result::{Machine, Shard};
use crate::shared::text::nanoseconds;

/// How long one back end runs before the next has its turn.
const TURN: Duration = Duration::from_millis(100);
/// A result is given a hundred times in a soak, within these bounds on the time between.
const INTERVALS: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(30);
const HOUR_NS: f64 = 3.6e12;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Soak;

    const FORMATS: &[Format] = &[Format::Json, Format::Junit, Format::Markdown, Format::Html];

    fn inputs(&self) -> Vec<String> {
        with_libraries(&self.traces, &*self.backends)
    }

    /// Loops the traces in one long-lived worker for each back end.
    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Soak> {
        let progress = &host.progress();
        let traces = self.traces.iter().map(|name| LoopedTrace::load(name, self, progress));
        let traces = traces.collect::<Result<Vec<_>, _>>()?;
        ensure!(
            self.judged.frames.range().is_none() || !traces.iter().all(LoopedTrace::is_generated),
            "--frames: it is for recordings; give a workload frames=N"
        );
        let found = traces.iter().map(|looped| &looped.leaks);
        leaks::check_accepted(&self.accepted_leaks.patterns, found)?;
        let Workers { huge_pages, timeout, .. } = self.workers;
        let replayer =
            Replayer::new(Settings { huge_pages, timeout, pace: false, memory_cap: None }, |_| {})?;
        let (backends, seed) = share_of_shard(self);
        // One worker plays them all, and only Rust games always give a size.
        let is_rust = traces.iter().all(|looped| looped.stored.api == Api::Rust);
        let api = if is_rust { Api::Rust } else { Api::Malloc };
        let soaks = backends
            .into_iter()
            .map(|spec| BackendSoak::new(&replayer, &spec.with_api(api), &traces, seed, self));
        let mut soaks = soaks.collect::<Result<Vec<_>, _>>()?;

        let mut soak = Soak {
            traces: traces.iter().map(LoopedTrace::describe).collect(),
            api: Some(api.name().to_owned()),
            time_ns: nanoseconds(self.time),
            shards: Vec::from_iter(self.shard),
            machine: Machine::detect(),
            ..Soak::default()
        };
        traces.iter().for_each(|looped| soak.coverage.include(&looped.name, &looped.coverage));
        let interval = (self.time / 100).clamp(INTERVALS.start, INTERVALS.end);
        let (start, mut next_checkpoint) = (Instant::now(), Duration::ZERO);
        progress.step("soaking", 0, 1);
        while !host.is_interrupted() {
            let left = self.time.saturating_sub(start.elapsed());
            // The turn goes to whichever has been charged the least time.
            let running = soaks.iter_mut().filter(|it| it.is_running() && !left.is_zero());
            let Some(backend) = running.min_by_key(|it| it.charged) else {
                soak.is_complete = true;
                break;
            };
            backend.run_for(TURN.min(left))?;
            progress.within_step(start.elapsed().div_duration_f64(self.time).min(1.0));
            if start.elapsed() >= next_checkpoint {
                soak.results = soaks.iter().map(BackendSoak::result).collect();
                host.checkpoint(&soak);
                next_checkpoint = start.elapsed() + interval;
            }
        }
        soak.results = soaks.iter().map(BackendSoak::result).collect();
        Ok(soak)
    }
}

/// Shards divide the back ends. Those beyond their count take them again, with other seeds.
fn share_of_shard(options: &Options) -> (Vec<&Spec>, u64) {
    let Shard { number, count } = options.shard.unwrap_or(Shard { number: 1, count: 1 });
    let (index, backends) = (number - 1, options.backends.len());
    let share = options.backends.iter().skip(index % backends).step_by(count);
    (share.collect(), options.seed.wrapping_add((index / backends) as u64 * 1_000_000))
}
