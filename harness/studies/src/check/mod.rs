//! Is this allocator correct?

mod options;
mod findings;
mod given;
mod proof;
mod reduce;
mod result;
mod saving;
mod search;
mod session;
mod survey;
mod view;

use anyhow::ensure;
use std::path::Path;
use options::Options;
use crate::shared::command::{Command, Host, Study};
use crate::shared::options::with_libraries;
use std::time::{Duration, Instant};
use std::sync::{Arc};

use unheap_check::{Rule};
use unheap_backends::{Spec};

use given::{Given};
use crate::shared::error::{Error};
use crate::shared::progress::{Progress};
use findings::{Findings};
use session::{Bench};
use crate::shared::phases::{FrameChoice};
pub(crate) use result::{Check};


inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Check;


    fn inputs(&self) -> Vec<String> {
        with_libraries(&self.traces, &*self.backends)
    }

    fn run(&self, host: &mut dyn Host) -> anyhow::Result<Check> {
        ensure!(
            self.frames == FrameChoice::All || !self.traces.is_empty(),
            "--frames is for a given trace; name one, or leave it out"
        );
        // The folder is made only when there is something to put in it.
        let (folder, progress) = (Path::new(&self.save), host.progress());
        let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
        ensure!(nearest.is_dir(), "{}: is a file; give --save a folder", nearest.display());
        Ok(check(self, &progress, &mut |name, csv| {
            let path = folder.join(name);
            let saved = host.save_file(&path, csv).map(|()| path.display().to_string());
            saved.map_err(|error| progress.warn(&format!("{error:#}"))).ok()
        })?)
    }
}

/// Saves a finding's CSV trace under a name, and returns its path if it could.
type Save<'a> = dyn FnMut(&str, &[u8]) -> Option<String> + 'a;

/// Tries each back end with the given traces, or else with generated ones.
fn check(options: &Options, progress: &Arc<dyn Progress>, save: &mut Save<'_>) -> Result<Check, Error> {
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
