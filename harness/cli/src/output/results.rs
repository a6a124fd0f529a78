//! The flags that save a result, such as `--json`, and delivering results by them.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, ArgMatches, value_parser};
use unheap_report::Document;
use unheap_studies::{Format, Report};

use super::file::{check, check_distinct, write_bytes};
use super::stdout::{print, print_bytes, width};
use crate::console;
use crate::os::{is_stdout, is_stream};

const DETAILS: &str = "details";

struct Flag {
    format: Format,
    name: &'static str,
    help: &'static str,
}

const FLAGS: [Flag; 7] = [
    Flag {
        format: Format::Json,
        name: "json",
        help: "Save the result as JSON; - prints it in place of the tables",
    },
    Flag { format: Format::Markdown, name: "markdown", help: "Save the report as Markdown" },
    Flag {
        format: Format::Html,
        name: "html",
        help: "Save the report with its charts, as one HTML file",
    },
    Flag { format: Format::Csv, name: "csv", help: "Save a comparison's main figures as CSV" },
    Flag { format: Format::Junit, name: "junit", help: "Save the verdicts as JUnit XML" },
    Flag {
        format: Format::Folded,
        name: "folded",
        help: "Save the call stacks in folded form, for speedscope or inferno",
    },
    Flag { format: Format::Pprof, name: "pprof", help: "Save the call stacks as a pprof profile" },
];

/// The forms in which results are wanted. The path `-` is standard output.
pub(crate) struct Outputs {
    files: Vec<(&'static Flag, PathBuf)>,
    shows_details: bool,
}

impl Outputs {
    pub(crate) fn add_flags(
        command: clap::Command,
        formats: &[Format],
        has_details: bool,
    ) -> clap::Command {
        let details = Arg::new(DETAILS)
            .long(DETAILS)
            .action(ArgAction::SetTrue)
            .help("Print the tables of each pass too");
        let files = FLAGS.iter().filter(|flag| formats.contains(&flag.format)).map(|flag| {
            Arg::new(flag.name)
                .long(flag.name)
                .help(flag.help)
                .value_name("FILE")
                .value_parser(value_parser!(PathBuf))
        });
        command.args(has_details.then_some(details)).args(files)
    }

    pub(crate) fn of(flags: &ArgMatches) -> Self {
        let path = |flag: &Flag| flags.try_get_one::<PathBuf>(flag.name).ok()?.cloned();
        Self {
            files: FLAGS.iter().filter_map(|flag| Some((flag, path(flag)?))).collect(),
            shows_details: matches!(flags.try_get_one(DETAILS), Ok(Some(true))),
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(_, path)| path.as_path())
    }

    /// Checks every destination now, so that no long run is lost to a typo.
    pub(crate) fn check(&self, inputs: &[String]) -> Result<()> {
        self.paths().enumerate().try_for_each(|(index, path)| {
            self.paths().take(index).try_for_each(|earlier| check_distinct(earlier, path))?;
            if path == Path::new("-") { Ok(()) } else { check(path, inputs) }
        })
    }

    /// Prints the results, unless a form takes standard output, and writes each form.
    pub(crate) fn deliver(&self, results: &[&dyn Report]) -> Result<()> {
        let (printed, files): (Vec<_>, Vec<_>) =
            self.render(results)?.into_iter().partition(|(path, _)| is_stdout(path));
        let shown = results.iter().map(|result| {
            if self.shows_details {
                return result.document();
            }
            result.warnings().iter().for_each(|warning| console::warn(warning));
            result.brief()
        });
        let shown = Document::from_iter(shown).terminal(width());
        printed
            .first()
            .map_or_else(|| print(&shown), |(_, bytes)| print_bytes(bytes))
            .and(write_all(files))
    }

    /// Writes the forms that can be replaced by later ones.
    pub(crate) fn save_files(&self, results: &[&dyn Report]) -> Result<()> {
        let mut files = self.render(results)?;
        files.retain(|(path, _)| !is_stdout(path) && !is_stream(path));
        write_all(files)
    }

    fn render(&self, results: &[&dyn Report]) -> Result<Vec<(&Path, Vec<u8>)>> {
        let text = |flag: &Flag| {
            flag.format.render(results).map_err(|need| anyhow!("--{}: {need}", flag.name))
        };
        self.files.iter().map(|(flag, path)| Ok((path.as_path(), text(flag)?))).collect()
    }
}

/// A file that fails does not cost the others.
fn write_all(files: Vec<(&Path, Vec<u8>)>) -> Result<()> {
    let written = Vec::from_iter(files.iter().map(|(path, bytes)| write_bytes(path, bytes)));
    written.into_iter().collect()
}
