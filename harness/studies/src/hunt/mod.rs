//! What is the worst that a program can do to this allocator?
//!
//! A `recipe` is expanded into `steps`, which a `judge` replays. The `search` breeds recipes by
//! their figures, the winner is shrunk, and `compare`'s own code measures what is left.

mod options;
mod allowance;
mod dice;
mod expand;
mod invent;
mod judge;
mod limits;
mod mutate;
mod recipe;
mod result;
mod schedule;
mod score;
mod search;
mod shrink;
mod simplify;
mod steps;
#[cfg(test)]
mod tests;
mod view;
mod words;

use crate::shared::summary::sum_up;
use options::Options;
use crate::shared::command::{Command, Host, Study};
use crate::shared::options::with_libraries;
use std::time::{Duration, Instant};
use std::sync::{Arc};

use unheap_replay::{FailureKind, Interrupted, Replayer, StoredTrace, Settings, available_memory};
use unheap_trace::{Trace};
use unheap_report::{units};
use unheap_backends::{Spec};

use schedule::{Schedule};
use crate::shared::result::{Stat, machine};
use crate::compare::{Row};
use limits::{LEAST_LIVE_BOUND, Limits};
use result::{Goal};
use steps::{Op, Step};
use crate::shared::error::{Error};
use crate::{compare, };
use crate::shared::progress::{Progress};
use score::{Scorer};
use crate::shared::text::{nanoseconds};
use judge::{Catch};
pub(crate) use result::{Hunt};

/// Where workers are stopped, unless the bound on live bytes needs more, or the machine has less.
const USUAL_MEMORY_CAP: u64 = 2 << 30;


impl Options {
    fn unsuitable(&self, reason: impl Into<String>) -> Error {
        Error::Unsuitable { name: self.backend.to_string(), reason: reason.into() }
    }
}

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Hunt;


    fn inputs(&self) -> Vec<String> {
        with_libraries([], [&self.backend])
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Hunt> {
        host.check_trace_output(self.output.as_ref())?;
        let (result, mut trace) = hunt(self, &host.progress())?;
        host.save_trace(self.output.as_ref(), &mut trace);
        Ok(result)
    }
}

/// Searches for the worst trace, shrinks it, and measures it afresh.
fn hunt(options: &Options, progress: &Arc<dyn Progress>) -> Result<(Hunt, Trace), Error> {
    let began = Instant::now();
    let Options { ref backend, goal, seed, .. } = *options;
    let (schedule, cap) = (Schedule::new(options.time), memory_cap(options.live_bound_bytes)?);
    let replayer = |timeout| {
        let settings = Settings { huge_pages: true, timeout, pace: false, memory_cap: Some(cap) };
        Replayer::new(settings, |_| {})
    };
    let (patient, hasty) =
        (replayer(schedule.hang_timeout())?, replayer(schedule.hasty_timeout())?);
    let limits = limits(&patient, options)?;
    let mut scorer = Scorer {
        replayer: &patient,
        backend,
        goal,
        // Well below the cap, so that the final measurement is not stopped if it takes more.
        most_footprint: cap / 8 * 5,
        began,
        schedule,
        progress: &**progress,
        trials: 0,
        refusals: None,
    };

    progress.step(&format!("searching, with seed {seed}"), 0, 1);
    let Some(catch) = search::search(&mut scorer, &limits, seed, schedule)? else {
        let reason = "it ran out of memory or time on every trace; lower --live, or raise --time";
        return Err(options.unsuitable(reason));
    };
    progress.step("shrinking", 0, 1);
    let events_before_shrinking = catch.candidate.steps.len() as u64;
    let first_failure = catch.trial.outcome.failure().cloned();
    if first_failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Hung) {
        scorer.replayer = &hasty;
    }
    let Catch { candidate, trial } = shrink::shrink(&mut scorer, &limits, catch, schedule)?;

    let (row, stat) = measure(&patient, &candidate.steps, options, &**progress)?;
    let finding = first_failure.as_ref().or(trial.outcome.failure());
    let hunt = Hunt {
        goal,
        seed,
        time_ns: nanoseconds(schedule.time),
        timeout_ns: nanoseconds(schedule.hang_timeout()),
        live_bound_bytes: limits.most_live,
        candidates: scorer.trials,
        events: stat.events,
        events_before_shrinking,
        threads: stat.threads,
        recipe: words::describe(&candidate, &limits),
        refusals: scorer.refusals,
        finding: finding.map(|failure| failure.detail.clone()),
        row,
        machine: machine(),
    };
    Ok((hunt, steps::to_trace(&candidate.steps, &options.output)?))
}

fn memory_cap(live_bound: u64) -> Result<u64, Error> {
    let spare = available_memory().map_or(u64::MAX, |bytes| bytes / 2);
    if live_bound > spare / 2 {
        let most = units::bytes(spare / 2);
        let reason = format!("it is over a quarter of this machine's free memory; keep to {most}");
        return Err(Error::Unsuitable { name: "--live".into(), reason });
    }
    Ok(USUAL_MEMORY_CAP.max(live_bound.saturating_mul(4)).min(spare))
}

/// Starts the back end once, to learn what may be asked of it.
fn limits(replayer: &Replayer, options: &Options) -> Result<Limits, Error> {
    let op = Op::Alloc { block: 0, size: 1, align: None, zeroed: false };
    let script = StoredTrace::new(&mut steps::to_trace(&[Step { lane: 0, op }], "a probe")?)?;
    let traits = match replayer.prepare(&script, &options.backend) {
        Ok(replay) => Some(replay.traits().clone()),
        // The first candidate will meet the same failure, and make a finding of it.
        Err(Interrupted::Failed(_)) => None,
        Err(Interrupted::Error(error)) => return Err(error.into()),
    };
    if traits.as_ref().is_some_and(|traits| !traits.has_memory) {
        return Err(
            options.unsuitable("it has no memory to fragment or stall on; name an allocator")
        );
    }
    // A heap that is simply full tells nothing.
    let heap_room = options.backend.heap_bytes().map_or(u64::MAX, |bytes| bytes as u64 / 2);
    if heap_room < LEAST_LIVE_BOUND {
        let least = units::bytes(2 * LEAST_LIVE_BOUND);
        return Err(options.unsuitable(format!("its heap is too small; give it {least} or more")));
    }
    let is_thread_safe = traits.is_some_and(|traits| traits.thread_safe);
    Ok(Limits::new(options.goal, options.live_bound_bytes.min(heap_room), is_thread_safe))
}

/// What `compare` makes of the trace in the goal's pass.
fn measure(
    replayer: &Replayer,
    steps: &[Step],
    options: &Options,
progress: &dyn Progress,
) -> Result<(Row, Stat), Error> {
    let mut trace = steps::to_trace(steps, &options.output)?;
    let script = StoredTrace::new(&mut trace)?;
    let stat = sum_up(&options.output, &trace, progress);
    let row = compare::measure_one(replayer, &script, &stat, &options.backend, options.goal.pass(), progress)?;
Ok((row, stat))
}
