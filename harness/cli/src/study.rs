//! Runs a command of `unheap-studies`, and saves and prints its result.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ArgMatches;
use unheap_studies::{Command, Host, Progress, Report};
use unheap_trace::Trace;

use crate::output::{self, Outputs, TraceFile};
use crate::{console, signals};

pub(crate) fn definition(command: &Command) -> clap::Command {
    Outputs::add_flags((command.definition)(), command.formats, command.has_details)
}

pub(crate) fn run(command: &Command, flags: &ArgMatches) -> Result<ExitCode> {
    let mut host = CliHost {
        outputs: Outputs::of(flags),
        inputs: Vec::new(),
        progress: console::progress(),
        trace_saved: Ok(()),
        is_checkpoint_failing: false,
    };
    let result = (command.run)(flags, &mut host)?;
    // The bar goes with its last holder.
    drop(host.progress);
    host.trace_saved.and(host.outputs.deliver(&[&*result]))?;
    let errors = result.errors();
    errors.iter().for_each(|error| console::error(error));
    Ok(match signals::received() {
        Some(signal) => ExitCode::from(128 + signal as u8),
        None if !errors.is_empty() => ExitCode::from(2),
        None if result.has_findings() => ExitCode::from(1),
        None => ExitCode::SUCCESS,
    })
}

struct CliHost {
    outputs: Outputs,
    inputs: Vec<String>,
    progress: Arc<dyn Progress>,
    trace_saved: Result<()>,
    is_checkpoint_failing: bool,
}

impl Host for CliHost {
    fn progress(&self) -> Arc<dyn Progress> {
        Arc::clone(&self.progress)
    }

    fn check_outputs(&mut self, inputs: Vec<String>) -> Result<()> {
        self.inputs = inputs;
        self.outputs.check(&self.inputs)
    }

    fn check_trace_output(&self, path: &Path) -> Result<()> {
        TraceFile::new(path, &self.inputs)?;
        self.outputs.paths().try_for_each(|other| output::check_distinct(other, path))
    }

    fn saves_result(&self) -> bool {
        self.outputs.paths().next().is_some()
    }

    fn save_trace(&mut self, path: &Path, trace: &mut Trace) {
        self.trace_saved = TraceFile::new(path, &self.inputs).and_then(|file| file.write(trace));
    }

    fn save_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).with_context(|| output::failed(path))?;
        }
        // An input that is its own finding needs no saving.
        if fs::read(path).is_ok_and(|saved| saved == bytes) {
            return Ok(());
        }
        output::check(path, &self.inputs)?;
        output::write_bytes(path, bytes)
    }

    fn catch_interrupts(&self) {
        signals::defer_for_good();
    }

    /// A disk that is full for a while must not cost the night's run.
    fn checkpoint(&mut self, so_far: &dyn Report) {
        self.catch_interrupts();
        let saved = self.outputs.save_files(&[so_far]);
        if let (Err(error), false) = (&saved, self.is_checkpoint_failing) {
            self.progress.warn(&format!("{error:#}"));
        }
        self.is_checkpoint_failing = saved.is_err();
    }

    fn is_interrupted(&self) -> bool {
        signals::received().is_some()
    }
}
