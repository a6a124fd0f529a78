//! What a command is, and what it may ask of the program that runs it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::ArgMatches;
use serde::de::DeserializeOwned;
use unheap_trace::Trace;

use crate::shared::progress::Progress;
use crate::shared::report::{Format, Report};

/// Implemented by a command's options, whose doc comments are its `--help`.
pub(crate) trait Study: clap::Parser {
    type Result: Report + DeserializeOwned;

    /// The forms in which the result can be saved. Each becomes a flag.
    const FORMATS: &[Format] = &[Format::Json, Format::Markdown, Format::Html];
    /// Whether the terminal shows only [`Report::brief`] unless `--details` is given.
    const HAS_DETAILS: bool = false;

    /// The files that it may read, which no output may replace.
    fn inputs(&self) -> Vec<String>;

    fn run(&self, host: &mut dyn Host) -> Result<Self::Result>;
}

/// A command as the program sees it. Each registers one with `inventory::submit!`.
pub struct Command {
    /// Its name, its help and its own flags.
    pub definition: fn() -> clap::Command,
    /// The forms in which its result can be saved.
    pub formats: &'static [Format],
    /// Whether it takes `--details`.
    pub has_details: bool,
    /// Runs it.
    pub run: fn(&ArgMatches, &mut dyn Host) -> Result<Box<dyn Report>>,
    pub(crate) parse_result: fn(&str) -> serde_json::Result<Box<dyn Report>>,
}

inventory::collect!(Command);

impl Command {
    pub(crate) const fn of<S: Study>() -> Self {
        Self {
            definition: S::command,
            formats: S::FORMATS,
            has_details: S::HAS_DETAILS,
            run: |matches, host| {
                let options = S::from_arg_matches(matches)?;
                host.check_outputs(options.inputs())?;
                Ok(Box::new(options.run(host)?))
            },
            parse_result: |json| Ok(Box::new(serde_json::from_str::<S::Result>(json)?)),
        }
    }

    /// In no order.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }

    /// The one with this name, if any.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|command| (command.definition)().get_name() == name)
    }
}

/// The program that runs a command. It owns the terminal, the signals and the output files.
pub trait Host {
    /// Shows progress and warnings.
    fn progress(&self) -> Arc<dyn Progress>;

    /// Fails now, and not after a long run, if a result could not be saved or would replace an input.
    fn check_outputs(&mut self, inputs: Vec<String>) -> Result<()>;

    /// The same for a trace that will be saved.
    fn check_trace_output(&self, path: &Path) -> Result<()>;

    /// If not, the result needs only what the terminal shows.
    fn saves_result(&self) -> bool;

    /// Saves a trace. If that fails, the error is reported after the result.
    fn save_trace(&mut self, path: &Path, trace: &mut Trace);

    /// Saves any other file, and makes its folder if need be.
    fn save_file(&self, path: &Path, bytes: &[u8]) -> Result<()>;

    /// From now on, the command must stop by itself once it is interrupted.
    fn catch_interrupts(&self);

    /// Saves an unfinished result, and catches interrupts.
    fn checkpoint(&mut self, so_far: &dyn Report);

    /// Whether the user has asked to stop, as with Ctrl-C.
    fn is_interrupted(&self) -> bool;
}
