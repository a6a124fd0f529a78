//! What is the worst that a program can do to this allocator?
//!
//! A `pattern` is expanded into steps, which a `scorer` replays. The `search` mutates the patterns
//! that score highest, the winner is shrunk, and `compare`'s own code measures what is left.

mod describe;
mod expand;
mod generate;
mod limits;
mod mutate;
mod options;
mod pattern;
mod random;
mod replay_scorer;
mod result;
mod schedule;
mod scorer;
mod search;
mod shrink;
mod simplify;
mod steps;
#[cfg(test)]
mod tests;
mod view;
mod work_budget;

use std::time::Instant;

use unheap_check::editable::StepAction;
use unheap_replay::{FailureKind, Interrupted, Replayer, Settings, StoredTrace, available_memory};
use unheap_report::units;
use unheap_trace::Trace;

use crate::compare;
use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::options::with_libraries;
use crate::shared::progress::Progress;
use crate::shared::result::Machine;
use crate::shared::summary::sum_up;
use crate::shared::text::nanoseconds;
use limits::{HuntLimits, LEAST_LIVE_BOUND};
use options::Options;
use replay_scorer::ReplayScorer;
pub(crate) use result::Hunt;
use schedule::Schedule;
use scorer::WorstCase;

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
        let (result, mut trace) = hunt(self, &*host.progress())?;
        host.save_trace(self.output.as_ref(), &mut trace);
        Ok(result)
    }
}

/// Searches for the worst trace, shrinks it, and measures it afresh.
fn hunt(options: &Options, progress: &dyn Progress) -> Result<(Hunt, Trace), Error> {
    let began = Instant::now();
    let Options { ref backend, goal, seed, .. } = *options;
    let (schedule, cap) = (Schedule::new(options.time), memory_cap(options.live_bound_bytes)?);
    let replayer = |timeout| {
        let settings = Settings { huge_pages: true, timeout, pace: false, memory_cap: Some(cap) };
        Replayer::new(settings, |_| {})
    };
    let (replayer, quick_replayer) =
        (replayer(schedule.hang_timeout())?, replayer(schedule.shrinking_timeout())?);
    let limits = limits(&replayer, options)?;
    let mut scorer = ReplayScorer {
        replayer: &replayer,
        backend,
        goal,
        // Well below the cap, so that the final measurement is not stopped if it takes more.
        most_footprint: cap / 8 * 5,
        began,
        schedule,
        progress,
        trials: 0,
        refusals: None,
    };

    progress.step(&format!("searching, with seed {seed}"), 0, 1);
    let Some(worst) = search::search(&mut scorer, &limits, seed, schedule)? else {
        let reason = "it ran out of memory or time on every trace; lower --live, or raise --time";
        return Err(options.unsuitable(reason));
    };
    progress.step("shrinking", 0, 1);
    let events_before_shrinking = worst.candidate.steps.len() as u64;
    let first_failure = worst.trial.score.failure().cloned();
    if first_failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Hung) {
        scorer.replayer = &quick_replayer;
    }
    let WorstCase { candidate, trial } = shrink::shrink(&mut scorer, &limits, worst, schedule)?;

    let mut trace = steps::to_trace(&candidate.steps, &options.output)?;
    let stored = StoredTrace::new(&mut trace)?;
    let stat = sum_up(&options.output, &trace, progress);
    let row = compare::measure_one(&replayer, &stored, &stat, backend, goal.pass(), progress)?;
    let finding = first_failure.as_ref().or(trial.score.failure());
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
        recipe: describe::describe(&candidate, &limits),
        refusals: scorer.refusals,
        finding: finding.map(|failure| failure.detail.clone()),
        row,
        machine: Machine::detect(),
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
fn limits(replayer: &Replayer, options: &Options) -> Result<HuntLimits, Error> {
    let probe = [StepAction::alloc(0, 1, None).on(0)];
    let stored = StoredTrace::new(&mut steps::to_trace(&probe, "a probe")?)?;
    let traits = match replayer.prepare(&stored, &options.backend) {
        Ok(replay) => Some(replay.traits().clone()),
        // The first candidate will meet the same failure, and make a finding of it.
        Err(Interrupted::Failed(_)) => None,
        Err(Interrupted::Error(error)) => return Err(error.into()),
    };
    if traits.as_ref().is_some_and(|traits| !traits.has_memory) {
        let reason = "it has no memory to fragment or stall on; name an allocator";
        return Err(options.unsuitable(reason));
    }
    // A heap that is simply full tells nothing.
    let heap_room = options.backend.heap_bytes().map_or(u64::MAX, |bytes| bytes as u64 / 2);
    if heap_room < LEAST_LIVE_BOUND {
        let least = units::bytes(2 * LEAST_LIVE_BOUND);
        return Err(options.unsuitable(format!("its heap is too small; give it {least} or more")));
    }
    let is_thread_safe = traits.is_some_and(|traits| traits.thread_safe);
    Ok(HuntLimits::new(options.goal, options.live_bound_bytes.min(heap_room), is_thread_safe))
}
