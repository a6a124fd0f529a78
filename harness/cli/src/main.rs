//! The `unheap` command.
#![forbid(unsafe_code)]

mod commands;
mod console;
mod output;
mod signals;
mod values;

use std::process::ExitCode;

use clap::Parser;

use commands::{
    advise, check, compare, completions, convert, diff, fit, hunt, list, man, record, report, soak,
    stat,
};

/// Replays a game's allocations against several allocators, and says which to ship.
#[derive(Parser)]
#[command(name = "unheap", version, after_help = AFTER_HELP, max_term_width = 100)]
enum Command {
    /// Say which back end to ship; the first -b is the one that the game has now
    Compare(compare::Arguments),
    /// Run a game, and save its allocations as a trace
    Record(record::Arguments),
    /// Rank call sites by cost, name the cure for each, and try it
    Advise(advise::Arguments),
    /// Look for bugs in allocators, and shrink each to a few calls
    Check(check::Arguments),
    /// Find the least memory that each back end needs, and hold a trace to its budgets
    Fit(fit::Arguments),
    /// Loop traces for a long time, and judge whether each back end stays stable
    Soak(soak::Arguments),
    /// Say whether a result or a recording is worse than an earlier one
    Diff(diff::Arguments),
    /// Show saved results again, merged or in other forms
    Report(report::Arguments),
    /// Sum up a trace
    Stat(stat::Arguments),
    /// Save a trace as .uht or .csv
    Convert(convert::Arguments),
    /// Search for the trace that makes a back end fragment or stall the most
    Hunt(hunt::Arguments),
    /// List the back ends and workloads, with their options
    List,
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
    /// Write the manual pages into a folder
    Man(man::Arguments),
}

const AFTER_HELP: &str = "\
Try: unheap compare spikes

Exit status: 0 all is well; 1 a finding, such as a crashed back end; 2 bad usage or input.";

/// How a command that ran to its end came out.
enum Outcome {
    AllWell,
    Finding,
    /// That of a recorded command, or of a signal.
    Status(u8),
}

impl Outcome {
    fn of_findings(has_any: bool) -> Self {
        if has_any { Self::Finding } else { Self::AllWell }
    }
}

fn main() -> ExitCode {
    signals::install();
    let outcome = match Command::parse() {
        Command::Compare(arguments) => compare::run(arguments),
        Command::Record(arguments) => record::run(arguments),
        Command::Advise(arguments) => advise::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Fit(arguments) => fit::run(arguments),
        Command::Soak(arguments) => soak::run(arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Stat(arguments) => stat::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Hunt(arguments) => hunt::run(&arguments),
        Command::List => list::run(),
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Man(arguments) => man::run(&arguments),
    };
    match outcome {
        Ok(Outcome::AllWell) => ExitCode::SUCCESS,
        Ok(Outcome::Finding) => ExitCode::from(1),
        Ok(Outcome::Status(status)) => ExitCode::from(status),
        Err(error) => {
            console::error(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
