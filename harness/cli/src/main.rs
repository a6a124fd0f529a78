//! The `unheap` command. Those that study a trace are in `unheap-studies`, and the rest in `commands`.
#![forbid(unsafe_code)]

mod commands;
mod console;
mod os;
mod output;
mod signals;
mod study;

use std::error::Error;
use std::process::ExitCode;

use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use commands::{completions, convert, list, man, record, report, run, sdk};

/// Replays a game's allocations against several allocators, and says which to ship.
#[derive(Parser)]
#[command(name = "unheap", version, after_help = AFTER_HELP, max_term_width = 100)]
enum Command {
    /// Run a game, and save its allocations as a trace
    Record(record::Arguments),
    /// Run a game on a back end, in place of its malloc
    Run(run::Arguments),
    /// Show saved results again, merged or in other forms
    Report(report::Arguments),
    /// Save a trace as .uht or .csv
    Convert(convert::Arguments),
    /// List the back ends and workloads, with their options
    List,
    /// Write the headers and libraries for C and C++ into a folder
    Sdk(sdk::Arguments),
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
    /// Write the manual pages into a folder
    Man(man::Arguments),
}

const AFTER_HELP: &str = "\
Try: unheap compare spikes
Or on your game: unheap record -o game.uht -- ./game
                 unheap tune game.uht --json tuned.json
                 unheap confirm --from tuned.json -- ./game

Exit status: 0 all is well; 1 a finding, such as a crashed back end; 2 bad usage or input.";

/// Every command, listed by name.
fn command_line() -> clap::Command {
    let unheap = Command::command().mut_subcommand("report", report::with_output_flags);
    let studies = unheap_studies::Command::all().map(study::definition);
    unheap.subcommands(studies).mut_subcommands(|command| command.display_order(0))
}

/// A back end that is wrongly typed gets the same message as one that fails to load.
fn backend_error_or_exit(error: clap::Error) -> anyhow::Error {
    let cause = error.source().and_then(|it| it.downcast_ref::<unheap_backends::Error>());
    match (error.get(ContextKind::InvalidValue), error.get(ContextKind::InvalidArg), cause) {
        (Some(typed), Some(flag), Some(cause)) if flag.to_string().starts_with("--backend") => {
            anyhow::anyhow!("{typed}: {cause}")
        }
        _ => error.exit(),
    }
}

fn run() -> anyhow::Result<ExitCode> {
    let matches = command_line().try_get_matches().map_err(backend_error_or_exit)?;
    let (name, flags) = matches.subcommand().expect("a command is required");
    if let Some(command) = unheap_studies::Command::named(name) {
        return study::run(command, flags);
    }
    match Command::from_arg_matches(&matches)? {
        Command::Record(arguments) => return record::run(arguments).map(ExitCode::from),
        Command::Run(arguments) => return run::run(&arguments).map(ExitCode::from),
        Command::Report(arguments) => report::run(&arguments, flags)?,
        Command::Convert(arguments) => convert::run(&arguments)?,
        Command::List => list::run()?,
        Command::Sdk(arguments) => sdk::run(&arguments)?,
        Command::Completions(arguments) => completions::run(&arguments)?,
        Command::Man(arguments) => man::run(&arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    signals::install();
    run().unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::from(2)
    })
}
