//! Is this allocator correct?

mod bench;
mod findings;
mod given;
mod proof;
mod reduce;
mod saving;
mod search;
mod survey;

use std::sync::Arc;
use std::time::{Duration, Instant};

use unheap_backends::Spec;
pub use unheap_check::Rule;
use unheap_report::check::Check;

use crate::{Error, FrameChoice, Progress};
use bench::Bench;
use findings::Findings;
use given::Given;

/// What to check, and for how long.
#[derive(Clone, Debug)]
pub struct Options {
    /// Files or workloads, as typed. With none, traces are generated.
    pub traces: Vec<String>,
    /// The frames of the given traces. Earlier ones are played too, and later ones are not.
    pub frames: FrameChoice,
    /// The back ends.
    pub backends: Vec<Spec>,
    /// The time for all of them together.
    pub time: Duration,
    /// Decides which traces are generated.
    pub seed: u64,
    /// How long a back end may make no progress.
    pub timeout: Duration,
    /// The rules that are not checked.
    pub waived: Vec<Rule>,
}

/// Saves a finding's CSV trace under a name, and returns its path if it could.
pub type Save<'a> = dyn FnMut(&str, &[u8]) -> Option<String> + 'a;

/// Tries each back end with the given traces, or else with generated ones.
pub fn check(
    options: &Options,
    progress: &Arc<dyn Progress>,
    save: &mut Save<'_>,
) -> Result<Check, Error> {
    // Every trace is read, and every back end opened, before any is tried at length.
    let traces = options.traces.iter().map(|name| Given::read(name, options.frames, progress));
    let traces = traces.collect::<Result<Vec<_>, _>>()?;
    let benches = options.backends.iter().map(|spec| Bench::new(spec, options, &**progress));
    let benches = benches.collect::<Result<Vec<_>, _>>()?;

    let mut result = Check { seed: traces.is_empty().then_some(options.seed), ..Check::default() };
    result.traces.clone_from(&options.traces);
    let (start, count) = (Instant::now(), benches.len());
    for (index, mut bench) in benches.into_iter().enumerate() {
        progress.step(&format!("checking {}", bench.spec), index, count);
        bench.allot(options.time.saturating_sub(start.elapsed()) / (count - index) as u32);
        let mut findings = Findings::default();
        survey::heaps(&mut bench, &mut findings)?;
        if traces.is_empty() {
            search::generated(&mut bench, &mut findings)?;
        } else {
            given::try_all(&traces, &mut bench, &mut findings)?;
        }
        findings.await_proof(&mut bench)?;
        findings.finish_shrinking(&mut bench)?;
        result.findings.extend(findings.save(&bench, save)?);
        result.notes.extend(bench.notes());
        result.results.push(bench.summary());
    }
    Ok(result)
}
