//! Is this allocator correct?

mod confirm;
mod edges;
mod edits;
mod findings;
mod heaps;
mod options;
mod races;
mod result;
mod saving;
mod search;
mod session;
mod shrink;
mod step_log;
mod user_traces;
mod view;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;

use crate::shared::command::{Command, Host, Study};
use crate::shared::error::Error;
use crate::shared::options::with_libraries;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::Progress;
use options::Options;
pub(crate) use result::Check;
use session::CheckSession;
use user_traces::UserTrace;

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
fn check(
    options: &Options,
    progress: &Arc<dyn Progress>,
    save: &mut Save<'_>,
) -> Result<Check, Error> {
    // Every trace is read, and every back end opened, before any is tried at length.
    let traces = options.traces.iter().map(|name| UserTrace::read(name, options.frames, progress));
    let traces = traces.collect::<Result<Vec<_>, _>>()?;
    let sessions =
        options.backends.iter().map(|spec| CheckSession::new(spec, options, &**progress));
    let sessions = sessions.collect::<Result<Vec<_>, _>>()?;

    let mut result = Check { seed: traces.is_empty().then_some(options.seed), ..Check::default() };
    result.traces.clone_from(&options.traces);
    let (start, count) = (Instant::now(), sessions.len());
    for (index, mut session) in sessions.into_iter().enumerate() {
        progress.step(&format!("checking {}", session.spec), index, count);
        session.start = Instant::now();
        session.time = options.time.saturating_sub(start.elapsed()) / (count - index) as u32;
        heaps::find(&mut session)?;
        if traces.is_empty() {
            search::generated(&mut session)?;
        } else {
            user_traces::try_all(&traces, &mut session)?;
        }
        session.finish_examining()?;
        for found in session.take_findings() {
            result.findings.push(found.save(&session, save)?);
        }
        result.notes.extend(session.notes());
        result.results.push(session.summary());
    }
    Ok(result)
}
